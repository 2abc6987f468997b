// ONNX Runtime's GroupQueryAttention: the attention of a decoder, with its cache and its rotary
// embeddings. The cache has room for more tokens than it holds, and their number is data.
#include <array>

#include "base/checked.h"
#include "import/onnx/mappings/heads.h"
#include "import/onnx/mappings/mappings.h"
#include "import/onnx/mappings/norms.h"
#include "ops/nn/token_cache.h"

namespace neurun::core::onnx {
namespace {

constexpr std::size_t kPastKey = 3;
constexpr std::size_t kLastPlaces = 5;
constexpr std::size_t kTotalLength = 6;
constexpr std::size_t kCosines = 7;
constexpr std::size_t kPositions = 9;
constexpr std::size_t kBias = 10;
constexpr std::size_t kHeadSinks = 11;
constexpr std::size_t kQueryNorm = 14;
constexpr std::size_t kNewCounts = 16;

/// Every layer has the same inputs for these, so they are computed once for all.
class TokenPlaces {
 public:
  TokenPlaces(Operator& op, const Tensor& query)
      : op_(op), builder_(op.builder()), count_(builder_.list({query.extent(2)})) {
    const Tensor last = op.input(kLastPlaces);
    const Tensor counts = op.optional(kNewCounts);
    const auto as_list = [](const Tensor& given) {
      return cast(reshape(given, {Extent::open()}), DType::kInt64);
    };
    lengths_ = builder_.once("lengths", {last}, [&] { return as_list(last) + 1; });
    // With fewer in use than there are new tokens, those end in padding.
    starts_ = builder_.once("starts", {lengths_, count_, counts}, [&] {
      return counts ? lengths_ - as_list(counts)
                    : binary(BinaryKind::kMaximum, lengths_ - count_, 0);
    });
  }

  /// [batch]: how many tokens are in the cache with the new ones, and without.
  [[nodiscard]] const Tensor& lengths() const { return lengths_; }
  [[nodiscard]] const Tensor& starts() const { return starts_; }

  /// [batch,tokens]: the rows of the rotary tables.
  [[nodiscard]] Tensor positions() const {
    const Tensor given = op_.optional(kPositions);
    const Tensor total = op_.input(kTotalLength);
    return builder_.once("positions", {starts_, count_, given, total}, [&] {
      const Tensor steps = range(reshape(count_, Extents{}));
      if (!given) return unsqueeze(starts_, {1}) + steps;
      if (op_.has(kNewCounts)) return given.with_rank(2);
      // Of a whole prompt, only the first position counts.
      const Tensor is_prompt = compare(CompareKind::kEqual, cast(total, DType::kInt64), count_);
      return select(is_prompt, slice(slice(given.with_rank(2), 0, 0, 1), 1, 0, 1) + steps, given);
    });
  }

 private:
  Operator& op_;
  Builder& builder_;
  Tensor count_;
  Tensor lengths_;
  Tensor starts_;
};

/// Queries, keys and values, by head.
Tensors new_heads(Operator& op) {
  const std::int64_t heads = op.integer("num_heads");
  const std::int64_t shared = op.integer("kv_num_heads");
  require(heads > 0 && shared > 0 && heads % shared == 0, "{} heads cannot share {}", heads,
          shared);
  if (op.has(1) || op.has(2)) {
    return {split_heads(op.input(0), heads), split_heads(op.input(1), shared),
            split_heads(op.input(2), shared)};
  }
  return split(split_heads(op.input(0), checked_add(heads, checked_mul(shared, 2))), 1, 3,
               op.builder().integers({heads, shared, shared}));
}

void normalize_heads(Operator& op, Tensors& parts) {
  const float common = op.number("qk_norm_epsilon", 1e-6F);
  const std::array epsilons{op.number("q_norm_epsilon", common),
                            op.number("k_norm_epsilon", common)};
  if (!op.has(kQueryNorm) && !op.has(kQueryNorm + 1)) return;
  for (std::size_t i = 0; i < epsilons.size(); ++i) {
    const RowNorm norm{false, epsilons.at(i)};
    parts[i] = swap_axes(norm.of(swap_axes(parts[i], 1, 2), op.input(kQueryNorm + i), {}), 1, 2);
  }
}

void rotate_by_position(Operator& op, const TokenPlaces& places, Tensors& parts) {
  const bool is_interleaved = op.flag("rotary_interleaved");
  if (!op.flag("do_rotary")) {
    for (const std::size_t unused : {kCosines, kCosines + 1, kPositions}) op.optional(unused);
    return;
  }
  const Extent pairs = op.input(kCosines).with_rank(2).extent(1);
  const Tensor cosines = table_rows(op.input(kCosines), places.positions());
  const Tensor sines = table_rows(op.input(kCosines + 1), places.positions());
  // Tables whose width is open are for whole heads.
  const std::int64_t width = pairs.is_known() ? checked_mul(pairs.number, 2) : 0;
  for (Tensor& part : std::span(parts).first(2)) {
    part = rotate_heads(part, cosines, sines, width, is_interleaved);
  }
}

Tensor write_cache(Operator& op, std::size_t past_input, const Tensor& tokens,
                   const Tensor& starts) {
  const Tensor past = op.has(past_input) ? op.input(past_input) : slice(tokens, 2, 0, 0);
  const Extents fresh = tokens.extents();
  // A windowed cache never grows. Until it is full, it holds what any other would.
  const Tensor total = op.input(kTotalLength);
  const Tensor least = op.flag("sliding_window_cache") ? op.builder().integer(0) : total;
  return op.builder().emit(
      ops::WriteTokens{}, {past, swap_axes(tokens, 1, 2), starts, least},
      {Extents{fresh[0], fresh[1], Extent::open(), fresh[3]}, tokens.encoding()});
}

void refuse_quantized_cache(Operator& op) {
  if (op.text("k_quant_type", "NONE") != "NONE" || op.text("v_quant_type", "NONE") != "NONE") {
    fail(ErrorCode::kUnsupported, "a quantized cache is not supported");
  }
  op.pass_over("kv_cache_bit_width");
}

void map_group_query_attention(Operator& op) {
  refuse_quantized_cache(op);
  Tensors parts = new_heads(op);
  const TokenPlaces places(op, parts[0]);
  normalize_heads(op, parts);
  rotate_by_position(op, places, parts);
  require(op.has(kPastKey) == op.has(kPastKey + 1), "it has a past of only keys or values");
  Attending attending(parts[0], write_cache(op, kPastKey, parts[1], places.starts()),
                      write_cache(op, kPastKey + 1, parts[2], places.starts()));
  if (const float scale = op.number("scale", 0); scale != 0) attending.scale = scale;
  attending.cap = op.number("softcap", 0);
  attending.starts = places.starts();
  attending.lengths = places.lengths();
  if (op.flag("causal", true)) attending.after = 0;
  const std::int64_t window = op.integer("local_window_size", -1);
  require(window == -1 || (window > 0 && attending.after), "it cannot have a window of {}", window);
  if (window > 0) attending.before = window - 1;
  if (op.has(kBias)) attending.add_mask(op.input(kBias));
  if (op.integer("smooth_softmax", 0) == 1) attending.sinks = number_like(0, parts[0]);
  if (op.has(kHeadSinks)) attending.sinks = op.input(kHeadSinks).with_rank(1);
  op.pass_over("qk_output");  // A model that reads that output is refused.
  op.give(join_heads(attending.result(true)));
  op.give(1, attending.key());
  op.give(2, attending.value());
}

constexpr std::array kGroupQueryMappings{
    Mapping{"GroupQueryAttention", map_group_query_attention, kMicrosoft}};

}  // namespace

std::span<const Mapping> group_query_mappings() { return kGroupQueryMappings; }

}  // namespace neurun::core::onnx
