// Attention, and the other layers of language models.
#include <array>

#include "base/checked.h"
#include "import/onnx/mappings/heads.h"
#include "import/onnx/mappings/mappings.h"
#include "ops/nn/convolution.h"
#include "ops/nn/linear_attention.h"
#include "ops/tensor/gather.h"

namespace neurun::core::onnx {
namespace {

void map_attention(Operator& op) {
  const bool is_joined = op.input(0).rank() == 3;
  const auto by_head = [&](std::size_t index, std::string_view count) {
    op.pass_over(count);
    return is_joined ? split_heads(op.input(index), op.integer(count)) : op.input(index);
  };
  const Tensor query = by_head(0, "q_num_heads");
  Attending attending(query, by_head(1, "kv_num_heads"), by_head(2, "kv_num_heads"));
  attending.scale = op.optional_number("scale");
  attending.cap = op.number("softcap", 0);
  op.pass_over("softmax_precision");  // Nothing is computed in less than float32.

  if (op.has(4) || op.has(5)) {
    require(!op.has(6), "it has both a past and the lengths of a cache");
    attending.recall(op.input(4), op.input(5));
  }
  if (op.has(6)) {
    const Tensor lengths = op.input(6).with_rank(1);
    const Tensor count = op.builder().list({query.extent(2)});
    attending.lengths = lengths;
    attending.starts =
        op.builder().once("starts of queries", {lengths, count}, [&] { return lengths - count; });
  }
  if (op.has(3)) attending.add_mask(op.input(3));
  const std::int64_t before = op.integer("left_window_size", -1);
  const std::int64_t after = op.integer("right_window_size", -1);
  require(before >= -1 && after >= -1, "a window's size is below -1");
  if (before >= 0) attending.before = before;
  if (after >= 0) attending.after = after;
  if (op.flag("is_causal")) attending.after = 0;

  const bool may_hide_all = op.has(3) || op.has(6) || before >= 0;
  const Tensor result = attending.result(may_hide_all);
  op.give(is_joined ? join_heads(result) : result);
  op.give(1, attending.key());
  op.give(2, attending.value());
  const std::int64_t step = op.integer("qk_matmul_output_mode", 0);
  require(step >= 0 && step <= 3, "there is no qk_matmul_output_mode {}", step);
  if (!op.wants(3)) return;
  if (step == 0) op.give(3, attending.scores());
  if (step == 1) op.give(3, attending.capped_scores());
  if (step == 2) op.give(3, attending.biased_scores());
  if (step == 3) op.give(3, attending.weights(may_hide_all));
}

void map_rotary_embedding(Operator& op) {
  const Tensor x = op.input();
  const auto table = [&](std::size_t index) {
    return op.has(3) ? table_rows(op.input(index), op.input(3).with_rank(2)) : op.input(index);
  };
  op.pass_over("num_heads");
  const bool is_joined = x.rank() == 3;
  const Tensor turned =
      rotate_heads(is_joined ? split_heads(x, op.integer("num_heads")) : x.with_rank(4), table(1),
                   table(2), op.integer("rotary_embedding_dim", 0), op.flag("interleaved"));
  op.give(is_joined ? join_heads(turned) : turned);
}

void map_linear_attention(Operator& op) {
  const auto [decays, corrects] =
      op.choice<std::pair<bool, bool>>("update_rule", {{"gated_delta", {true, true}},
                                                       {"linear", {false, false}},
                                                       {"gated", {true, false}},
                                                       {"delta", {false, true}}});
  require(decays == op.has(4) && corrects == op.has(5), "its inputs do not fit its update_rule");
  op.pass_over("chunk_size");
  const std::int64_t query_heads = op.integer("q_num_heads");
  const std::int64_t key_heads = op.integer("kv_num_heads");
  const std::int64_t listed = op.integer("v_num_heads", 0);
  const std::int64_t value_heads = listed == 0 ? key_heads : listed;
  const auto by_head = [&](std::size_t index, std::int64_t heads) {
    return op.has(index) ? swap_axes(split_heads(op.input(index), heads), 1, 2) : Tensor();
  };
  const Tensor query = by_head(0, query_heads);
  const Tensor value = by_head(2, value_heads);
  require(query && value, "it needs queries and values");
  const Extents q = query.extents();
  const Extent width = value.extent(3);
  std::vector<Result> results{
      {Extents{q[0], q[1], std::max(query_heads, value_heads), width}, query.encoding()},
      {Extents{q[0], value_heads, q[3], width}, query.encoding()}};
  if (op.wants(2))
    results.push_back({Extents{q[0], q[1], value_heads, q[3], width}, query.encoding()});
  Tensors outputs = op.builder().emit_all(ops::LinearAttention{op.number("scale", 0)},
                                          {query, by_head(1, key_heads), value, op.optional(3),
                                           by_head(4, value_heads), op.optional(5)},
                                          std::move(results));
  op.give(merge_axes(outputs[0], {1, 1, 2}));
  for (std::size_t i = 1; i < outputs.size(); ++i) {
    outputs[i].nominal = op.input(op.has(3) ? 3 : 0).nominal;
    op.give(i, outputs[i]);
  }
}

void map_causal_convolution(Operator& op) {
  Builder& builder = op.builder();
  const Tensor x = op.input().with_rank(3);
  const Tensor weights = op.input(1).with_rank(3);
  const auto dilation = checked_cast<std::int32_t>(op.integer("dilation", 1));
  const Tensor amounts = builder.from_integers({shape_of(weights)}, 2, [dilation](auto of) {
    require(dilation > 0 && of[0][2] > 0, "it has {} taps, {} apart", of[0][2], dilation);
    return Integers{checked_mul(of[0][2] - 1, dilation), 0};
  });
  const Tensor time = builder.integers({2});
  const Tensor whole = op.has(3) ? concat({op.input(3), x}, 2) : pad(x, amounts, time);
  const AxisOrder order = image_order(3);
  const Tensor sums =
      builder.emit(ops::DepthwiseConv2D{{.x = {.dilation = dilation}}},
                   {whole.stored_in(order), weights.stored_in({1, kExtra, 2, 0}), op.optional(2)},
                   {open_extents(4), x.encoding()});
  // The reshape checks the length of the past, and the channels of the weights.
  const Tensor y =
      builder.reshaped(sums, {x.extent(0), 1, x.extent(2), x.extent(1)}).seen_in(order);
  const bool is_gated =
      op.choice<bool>("activation", {{"none", false}, {"silu", true}, {"swish", true}});
  op.give(is_gated ? y * unary(UnaryKind::kLogistic, y) : y);
  op.give(1, slice(whole, builder.list({x.extent(2)}), builder.integers({INT64_MAX}), time));
}

/// Every group's product, and then a choice. Gathering weights would take far more memory.
void map_grouped_matmul(Operator& op) {
  const Tensor weights = op.input(1).with_rank(3);
  const Tensor choices = op.input(2).with_rank(2);
  const Tensor columns =
      op.flag("transB") ? transpose(weights, {2, 0, 1}) : swap_axes(weights, 0, 1);
  Tensor all = split_axis(matmul(op.input(0).with_rank(2), merge_axes(columns, {1, 2})), 1,
                          {columns.extent(1), columns.extent(2)});
  if (op.has(3)) all = all + op.input(3);
  op.give(op.builder().emit(
      ops::Gather{.axis = 1, .batch_dims = 1}, {all, choices},
      {Extents{choices.extent(0), choices.extent(1), all.extent(2)}, all.encoding()}));
}

constexpr std::array kAttentionMappings{
    Mapping{"Attention", map_attention},
    Mapping{"CausalConvWithState", map_causal_convolution},
    Mapping{"GeGLU",
            [](Operator& op) {
              const auto kind = op.choice<UnaryKind>(
                  "approximate", {{"none", UnaryKind::kGelu}, {"tanh", UnaryKind::kGeluTanh}});
              op.give(unary(kind, op.input(0)) * op.input(1));
            }},
    Mapping{"GroupedMatMul", map_grouped_matmul},
    Mapping{"LinearAttention", map_linear_attention},
    Mapping{"RotaryEmbedding", map_rotary_embedding},
    Mapping{"SwiGLU",
            [](Operator& op) {
              const Tensor gate = op.input(0);
              op.give(gate * unary(UnaryKind::kLogistic, gate * op.number("alpha", 1)) *
                      op.input(1));
            }},
};

}  // namespace

std::span<const Mapping> attention_mappings() { return kAttentionMappings; }

}  // namespace neurun::core::onnx
