// The float operators that ONNX Runtime's optimizers leave in the files that they save. Most are
// taken apart again, since backends fuse what suits them.
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/checked.h"
#include "import/onnx/mappings/heads.h"
#include "import/onnx/mappings/mappings.h"
#include "import/onnx/mappings/norms.h"
#include "import/onnx/mappings/scaling.h"
#include "import/onnx/mappings/windows.h"

namespace neurun::core::onnx {
namespace {

Tensor plus_optional(const Tensor& x, const Tensor& addend) { return addend ? x + addend : x; }

Tensor activate(std::string_view name, const Tensor& x, std::span<const float> parameters) {
  const auto parameter = [&](std::size_t index) {
    require(index < parameters.size() && !std::isnan(parameters[index]),
            "the activation {} lacks a parameter", quote(name));
    return parameters[index];
  };
  if (name.empty()) return x;
  if (name == "Relu") return clamp(x, Clamp::relu());
  if (name == "Clip") return clamp(x, {parameter(0), parameter(1)});
  if (name == "Tanh") return unary(UnaryKind::kTanh, x);
  if (name == "Sigmoid") return unary(UnaryKind::kLogistic, x);
  if (name == "Softplus") return unary(UnaryKind::kSoftplus, x);
  if (name == "HardSwish") return unary(UnaryKind::kHardSwish, x);
  if (name == "LeakyRelu") return unary(UnaryKind::kLeakyRelu, x, parameter(0));
  if (name == "Elu") return unary(UnaryKind::kElu, x, parameter(0));
  if (name == "Selu") return unary(UnaryKind::kElu, x, parameter(0)) * parameter(2);
  if (name == "HardSigmoid") return clamp(x * parameter(0) + parameter(1), {0, 1});
  if (name == "Softsign") return x / (unary(UnaryKind::kAbs, x) + 1);
  if (name == "ThresholdedRelu") {
    return select(compare(CompareKind::kGreater, x, parameter(0)), x, number_like(0, x));
  }
  fail(ErrorCode::kUnsupported, "the activation {} is not supported", quote(name));
}

void map_fused_conv(Operator& op) {
  const Tensor x = op.input();
  const Tensor sums = convolve(op, x, op.input(1), op.optional(2), x.encoding());
  op.give(activate(op.text("activation", ""), plus_optional(sums, op.optional(3)),
                   op.numbers("activation_params").value_or(std::vector<float>())));
}

void map_fused_gemm(Operator& op) {
  const std::array parameters{op.number("activation_alpha", NAN), op.number("activation_beta", NAN),
                              op.number("activation_gamma", NAN)};
  op.give(activate(op.text("activation", ""), gemm(op), parameters));
}

void map_fused_matmul(Operator& op) {
  const auto operand = [&](std::size_t index, std::string_view batch, std::string_view matrix) {
    Tensor x = op.input(index);
    if (op.flag(batch) && x.rank() > 2) {
      Integers order(x.rank());
      std::iota(order.begin(), order.end(), 0);
      std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
      x = transpose(x, order);
    }
    return op.flag(matrix) && x.rank() > 1 ? swap_axes(x, -1, -2) : x;
  };
  const Tensor a = operand(0, "transBatchA", "transA");
  op.give(matmul(a, operand(1, "transBatchB", "transB")) * op.number("alpha", 1));
}

template <UnaryKind kKind>
void map_bias_gelu(Operator& op) {
  op.give(unary(kKind, plus_optional(op.input(), op.optional(1))));
}

template <bool kCentres>
void map_skip_norm(Operator& op) {
  const RowNorm norm{kCentres, op.number("epsilon", 1e-12F)};
  // The bias first, as it belongs to the layer before.
  const Tensor sum = plus_optional(op.input(), op.optional(kCentres ? 4 : 3)) + op.input(1);
  op.give(norm.of(sum, op.input(2), kCentres ? op.optional(3) : Tensor()));
  norm.give_statistics(op, sum, 2);
  op.give(3, sum);
}

void map_embed_norm(Operator& op) {
  const Tensor ids = op.input(0).with_rank(2);
  const Tensor places = op.has(8) ? op.input(8) : range(extent_of(ids, 1));
  Tensor sum = gather(op.input(2), ids, 0) + gather(op.input(3), places, 0);
  if (op.has(1) || op.has(4)) sum = sum + gather(op.input(4), op.input(1), 0);
  op.give(RowNorm{true, op.number("epsilon", 1e-12F)}.of(sum, op.input(5), op.input(6)));
  op.pass_over("mask_index_type");
  const Tensor marks = op.has(7) ? op.input(7) : ids * 0;
  op.give(1, reduce(ReduceKind::kSum, cast(compare(CompareKind::kEqual, marks, 1), DType::kInt32),
                    {1}, false));
  op.give(2, sum);
}

void map_microsoft_group_norm(Operator& op) {
  const Tensor x = op.input().with_rank(4);
  const bool is_last = op.flag("channels_last", true);
  const Tensor y = normalize_groups(is_last ? transpose(x, {0, 3, 1, 2}) : x, op.integer("groups"),
                                    op.number("epsilon", 1e-5F), op.input(1), op.input(2));
  const Tensor result = op.flag("activation") ? y * unary(UnaryKind::kLogistic, y) : y;
  op.give(is_last ? transpose(result, {0, 2, 3, 1}) : result);
}

/// [batch,keys] or [batch,queries,keys] marks the keys that count. A list has the end of each
/// batch's keys, and then perhaps their starts.
void mask_padding(Operator& op, Attending& attending, const Tensor& mask) {
  Builder& builder = op.builder();
  const float penalty = op.number("mask_filter_value", -10000);
  if (!mask) return;
  if (mask.rank() == 2 || mask.rank() == 3) {
    const Tensor marks = mask.rank() == 2 ? unsqueeze(mask, {1, 2}) : unsqueeze(mask, {1});
    attending.allow(compare(CompareKind::kGreater, marks, 0), penalty);
    return;
  }
  if (mask.rank() != 1) fail(ErrorCode::kUnsupported, "its mask has rank {}", mask.rank());
  const Extent batches = attending.key().extent(0);
  const Tensor lack =
      builder.from_integers({builder.list({mask.extent(0), batches})}, 2, [](auto of) {
        const std::int64_t rest = 2 * of[0][1] - of[0][0];
        require(rest == 0 || rest == of[0][1], "a mask of {} is not for {} batches", of[0][0],
                of[0][1]);
        return Integers{0, rest};
      });
  const Tensors bounds =
      split(reshape(pad(cast(mask, DType::kInt64), lack), {2, batches, 1, 1}), 0, 2);
  const Tensor places = attending.key_places();
  const Tensor is_inside =
      binary(BinaryKind::kLogicalAnd, compare(CompareKind::kLess, places, bounds[0]),
             compare(CompareKind::kGreaterEqual, places, bounds[1]));
  attending.allow(swap_axes(is_inside, 0, 1), penalty);
}

/// Input `masks` is the padding, and any other in place 5 is a bias.
void give_attended(Operator& op, Attending& attending, std::size_t masks, const Tensor& past_key,
                   const Tensor& past_value) {
  if (const float scale = op.number("scale", 0); scale != 0) attending.scale = scale;
  if (past_key) attending.recall(past_key, past_value);
  mask_padding(op, attending, op.optional(masks));
  if (masks != 5 && op.has(5)) attending.add_bias(op.input(5));
  if (op.flag("unidirectional")) attending.after = 0;
  op.give(join_heads(attending.result(false)));
}

/// Part `index` of the last axis, if parts have these widths.
Tensor packed_part(const Tensor& packed, const Integers& widths, std::size_t index) {
  std::int64_t start = 0;
  for (std::size_t i = 0; i < index; ++i) start = checked_add(start, widths[i]);
  return slice(packed, -1, start, index == 2 ? INT64_MAX : checked_add(start, widths[index]));
}

/// QAttention has 8-bit operands, and its later inputs in other places.
template <bool kQuantized>
void map_packed_attention(Operator& op) {
  if (op.flag("do_rotary") || op.flag("past_present_share_buffer")) {
    fail(ErrorCode::kUnsupported, "do_rotary and past_present_share_buffer are not supported");
  }
  op.pass_over("rotary_embedding_dim");
  const Tensor weights = op.input(1).with_rank(2);
  Integers widths = op.integers("qkv_hidden_sizes").value_or(Integers());
  if (widths.empty()) {
    if (!weights.extent(1).is_known()) fail(ErrorCode::kUnsupported, "its weights' shape is open");
    widths.assign(3, weights.extent(1).number / 3);
  }
  require(widths.size() == 3 && std::ranges::min(widths) > 0,
          "it needs three positive hidden sizes");
  const auto projected = [&](std::size_t index) {
    const auto part = [&](const Tensor& all) {
      return all && !is_single(all) ? packed_part(all, widths, index) : all;
    };
    const Tensor product =
        kQuantized ? scaled_product(op.input(0), {op.input(3), op.optional(6)}, part(weights),
                                    {part(op.input(4)), part(op.optional(7))})
                   : matmul(op.input(0), part(weights));
    return split_heads(op.has(2) ? product + packed_part(op.input(2), widths, index) : product,
                       op.integer("num_heads"));
  };
  Attending attending{projected(0), projected(1), projected(2)};
  const auto past = [&](std::int64_t index) {
    const Tensor both = op.optional(kQuantized ? 8 : 4);
    return both ? gather(both.with_rank(5), op.builder().integer(index), 0) : Tensor();
  };
  give_attended(op, attending, kQuantized ? 5 : 3, past(0), past(1));
  if (op.wants(1)) {
    op.give(1, concat({unsqueeze(attending.key(), {0}), unsqueeze(attending.value(), {0})}, 0));
  }
}

void map_multi_head_attention(Operator& op) {
  if (op.input(0).rank() != 3 || !op.has(2)) {
    fail(ErrorCode::kUnsupported, "packed queries, keys and values are not supported");
  }
  const auto by_head = [&](std::size_t index) {
    Tensor x = op.input(index);
    // Keys and values that come by head have had their bias.
    if (x.rank() == 4) return x;
    if (!op.has(3)) return split_heads(x, op.integer("num_heads"));
    const Tensor start = op.builder().list({op.input(0).extent(2)}) * static_cast<double>(index);
    const Tensor bias = slice(op.input(3), start, start + op.builder().list({x.extent(2)}), {});
    return split_heads(x + bias, op.integer("num_heads"));
  };
  Attending attending{by_head(0), by_head(1), by_head(2)};
  give_attended(op, attending, 4, op.optional(6), op.has(6) ? op.input(7) : Tensor());
  op.give(1, attending.key());
  op.give(2, attending.value());
}

void map_microsoft_rotary_embedding(Operator& op) {
  if (op.flag("is_packed_batching") || op.number("scale", 1) != 1) {
    fail(ErrorCode::kUnsupported, "is_packed_batching and a scale are not supported");
  }
  const Tensor x = op.input();
  const Tensor cosines = op.input(2).with_rank(2);
  const std::int64_t heads = op.integer("num_heads", 0);
  const std::int64_t width = op.integer("rotary_embedding_dim", 0);
  Tensor by_head = x;
  if (x.rank() == 3 && heads != 0) by_head = split_heads(x, heads);
  if (x.rank() == 3 && heads == 0) {
    const Tensor halves = split_axis(x, 2, {Extent::open(), 2, cosines.extent(1)});
    by_head = swap_axes(merge_axes(halves, {1, 1, 1, 2}), 1, 2);
  }
  // A single number is the place of the first token.
  const Tensor given = op.input(1);
  const Tensor count = op.builder().list({by_head.extent(2)});
  const Tensor places =
      given.rank() == 2 ? given : op.builder().once("places from the first", {given, count}, [&] {
        return unsqueeze(range(extent_of(by_head, 2)), {0}) + reshape(given, Extents{});
      });
  const Tensor turned =
      rotate_heads(by_head.with_rank(4), table_rows(cosines, places),
                   table_rows(op.input(3), places), width, op.flag("interleaved"));
  op.give(x.rank() == 3 ? join_heads(turned) : turned);
}

constexpr std::array kMicrosoftMappings{
    Mapping{"Attention", map_packed_attention<false>, kMicrosoft},
    Mapping{"BiasGelu", map_bias_gelu<UnaryKind::kGelu>, kMicrosoft},
    Mapping{"EmbedLayerNormalization", map_embed_norm, kMicrosoft},
    Mapping{"FastGelu", map_bias_gelu<UnaryKind::kGeluTanh>, kMicrosoft},
    Mapping{"FusedConv", map_fused_conv, kMicrosoft},
    Mapping{"FusedGemm", map_fused_gemm, kMicrosoft},
    Mapping{"FusedMatMul", map_fused_matmul, kMicrosoft},
    Mapping{"Gelu", [](Operator& op) { op.give(unary(UnaryKind::kGelu, op.input())); }, kMicrosoft},
    Mapping{"GroupNorm", map_microsoft_group_norm, kMicrosoft},
    Mapping{"MultiHeadAttention", map_multi_head_attention, kMicrosoft},
    Mapping{"QAttention", map_packed_attention<true>, kMicrosoft},
    Mapping{"QuickGelu",
            [](Operator& op) {
              const Tensor x = op.input();
              op.give(x * unary(UnaryKind::kLogistic, x * op.number("alpha", 1.702F)));
            },
            kMicrosoft},
    Mapping{"RotaryEmbedding", map_microsoft_rotary_embedding, kMicrosoft},
    Mapping{"SkipLayerNormalization", map_skip_norm<true>, kMicrosoft},
    Mapping{"SkipSimplifiedLayerNormalization", map_skip_norm<false>, kMicrosoft},
};

}  // namespace

std::span<const Mapping> microsoft_mappings() { return kMicrosoftMappings; }

}  // namespace neurun::core::onnx
