#include <algorithm>

#include "ops/convert/convert.h"
#include "ops/math/binary.h"
#include "ops/math/reduce.h"
#include "ops/math/unary.h"
#include "ops/nn/pooling.h"
#include "ops/nn/softmax.h"
#include "passes/passes.h"
#include "passes/quantization/editor.h"

namespace neurun::core {
namespace quantization {
namespace {

/// How far up a Quantize moves.
constexpr int kMostMoves = 16;

/// Only such a one rounds as the 8-bit operations do.
bool quantizes_to_even(const Graph& graph, const Node& node) {
  const auto* quantize = node.op.as<ops::Quantize>();
  if (quantize == nullptr || !quantize->to_even) return false;
  const TensorType& out = graph.type(node.outputs[0]);
  return graph.type(node.inputs[0]).dtype == DType::kFloat32 && is_8_bit(out.dtype) &&
         !out.quant.per_axis;
}

/// How many of its first inputs an operation has an 8-bit rule for.
std::size_t count_real_inputs(const Op& op) {
  if (const auto* binary = op.as<ops::Binary>()) {
    using enum ops::BinaryKind;
    return binary->kind == kAdd || binary->kind == kSub || binary->kind == kMul ? 2 : 0;
  }
  const auto* pool = op.as<ops::Pool2D>();
  const auto* reduce = op.as<ops::Reduce>();
  const auto* softmax = op.as<ops::Softmax>();
  const bool has_rule = op.is<ops::Unary>() ||
                        (pool != nullptr && pool->kind == ops::PoolKind::kAverage) ||
                        (reduce != nullptr && reduce->kind == ops::ReduceKind::kMean) ||
                        (softmax != nullptr && !softmax->log && softmax->axis == -1);
  return has_rule ? 1 : 0;
}

ValueId compute_on_steps(Editor& editor, const Node& node, const TensorType& like) {
  const std::size_t count = count_real_inputs(node.op);
  if (count == 0) return quantize_layer(editor, node, like);
  std::vector<ValueId> inputs = node.inputs;
  for (ValueId& input : std::span(inputs).first(count)) {
    input = editor.steps_of(input);
    if (input == kOmitted || editor.type(input).dtype != like.dtype ||
        editor.type(input).quant.per_axis) {
      return kOmitted;
    }
  }
  return editor.emit_twin(node, node.op, std::move(inputs), like)[0];
}

/// A float value in the encoding of `like`, or kOmitted if nothing is better than quantizing it.
ValueId find_steps(Editor& editor, ValueId real, const TensorType& like, int moves) {
  if (const ValueId steps = editor.steps_of(real); steps != kOmitted) {
    return editor.type(steps).same_encoding(like) ? steps : kOmitted;
  }
  const std::optional<Node> node = editor.maker(real);
  if (!node || node->outputs.size() != 1 || !editor.is_read_once(real) || moves == kMostMoves) {
    return kOmitted;
  }
  if (const std::size_t count = count_inputs_to_quantize(*node)) {
    std::vector<ValueId> inputs = node->inputs;
    for (ValueId& input : std::span(inputs).first(count)) {
      const ValueId steps = find_steps(editor, input, like, moves + 1);
      input = steps != kOmitted ? steps
                                : editor.emit(ops::Quantize{.to_even = true}, {input},
                                              like.with_shape(editor.type(input).shape));
    }
    return editor.emit_twin(*node, node->op, std::move(inputs), like)[0];
  }
  if (const ValueId steps = compute_on_steps(editor, *node, like); steps != kOmitted) return steps;
  const auto* unary = node->op.as<ops::Unary>();
  if (unary == nullptr || unary->kind != ops::UnaryKind::kClamp) return kOmitted;
  const ValueId unclamped = find_steps(editor, node->inputs[0], like, moves + 1);
  return unclamped != kOmitted ? editor.emit_twin(*node, node->op, {unclamped}, like)[0] : kOmitted;
}

ValueId fold_quantize(Editor& editor, const Node& node) {
  return find_steps(editor, node.inputs[0], editor.type(node.outputs[0]), 0);
}

/// Some tools give each reader of a tensor a Quantize of its own.
void merge_with_siblings(Graph& graph, NodeId id) {
  constexpr std::size_t kMostSiblings = 32;
  if (graph.users(graph.node(id).inputs[0]).size() > kMostSiblings) return;
  const ValueId output = graph.node(id).outputs[0];
  const std::vector<NodeId> siblings = graph.users(graph.node(id).inputs[0]);
  for (const NodeId sibling : siblings) {
    if (sibling <= id || !quantizes_to_even(graph, graph.node(sibling))) continue;
    const ValueId twin = graph.node(sibling).outputs[0];
    if (graph.is_output(twin) || !graph.type(twin).same_encoding(graph.type(output))) continue;
    graph.remove_node(sibling);
    graph.replace_uses(twin, output);
  }
}

}  // namespace
}  // namespace quantization

bool dequantizes_bytes(const Graph& graph, const Node& node) {
  if (!node.op.is<ops::Dequantize>() || !quantization::has_operands(node)) return false;
  const TensorType& steps = graph.type(node.inputs[0]);
  return is_8_bit(steps.dtype) && steps.is_quantized() &&
         graph.type(node.outputs[0]).dtype == DType::kFloat32;
}

void fold_quantization(Graph& graph, const std::shared_ptr<MemoryBudget>& budget) {
  using namespace quantization;
  const std::vector<NodeId> ids = graph.node_ids();
  const auto converts = [&](NodeId id) {
    return dequantizes_bytes(graph, graph.node(id)) || relabels(graph, graph.node(id));
  };
  if (std::ranges::none_of(ids, converts)) return;
  fold_constants(graph, budget, Dequantizing::kLeft);

  Editor editor(graph, budget);
  for (const NodeId id : ids) {
    if (!graph.is_live(id) || !has_operands(graph.node(id))) continue;
    if (quantizes_to_even(graph, graph.node(id))) {
      merge_with_siblings(graph, id);
      editor.apply(fold_quantize, id);
    } else if (!sink_conversion(editor, id)) {
      for (const Editor::Rule rule : {merge_relabellings, multiply_steps, absorb_into_layer}) {
        if (editor.apply(rule, id)) break;
      }
    }
    if (graph.is_live(id) && converts(id)) {
      editor.pass_on_shape_readers(graph.node(id).outputs[0], graph.node(id).inputs[0]);
    }
  }
  editor.finish();
}

}  // namespace neurun::core
