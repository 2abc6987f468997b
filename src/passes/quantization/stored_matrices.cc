// Products and look-ups that read quantized weights as they are stored.
#include "graph/block_matrix.h"
#include "ops/convert/convert.h"
#include "ops/lookup/embedding.h"
#include "ops/nn/matmul.h"
#include "ops/tensor/gather.h"
#include "passes/passes.h"
#include "passes/quantization/editor.h"

namespace neurun::core {
namespace quantization {
namespace {

/// A smaller matrix of bytes stays in the cache as floats too, and a float layer fuses more.
constexpr std::int64_t kLeastByteWeights = std::int64_t{1} << 16U;

/// What decodes a value, past the nodes that only say what its integers stand for.
std::optional<Node> decoder_of(const Editor& editor, ValueId id) {
  std::optional<Node> node = editor.maker(id);
  if (node && node->op.is<ops::Dequantize>()) node = editor.maker(node->inputs[0]);
  if (node && node->op.is<ops::Cast>()) node = editor.maker(node->inputs[0]);
  return node;
}

bool is_worth_keeping(const Editor& editor, ValueId weights) {
  if (decoder_of(editor, weights)) return true;
  const ValueId steps = editor.steps_of(weights);
  const Shape shape = editor.type(steps != kOmitted ? steps : weights).shape;
  return shape.is_concrete() && shape.elements() >= kLeastByteWeights;
}

ValueId emit_reader(Editor& editor, const Node& old, Node reader) {
  return editor.emit(std::move(reader.op), std::move(reader.inputs), editor.type(old.outputs[0]));
}

ValueId multiply_stored(Editor& editor, const Node& node) {
  const auto* matmul = node.op.as<ops::BatchMatMul>();
  const auto* layer = node.op.as<ops::FullyConnected>();
  if (layer == nullptr && (matmul == nullptr || matmul->transpose_a)) return kOmitted;
  const ops::FullyConnected dense =
      layer != nullptr ? *layer : ops::FullyConnected{.keep_dims = true, .hybrid = matmul->hybrid};
  const ValueId input = node.inputs[0];
  const ValueId weights = node.inputs[1];
  const ValueId bias =
      node.inputs.size() > ops::kBiasInput ? node.inputs[ops::kBiasInput] : kOmitted;
  const auto is_float32 = [&](ValueId id) {
    return id == kOmitted || editor.type(id).dtype == DType::kFloat32;
  };
  if (!is_float32(input) || !is_float32(bias) || !is_float32(node.outputs[0]) ||
      node.inputs.size() > (layer != nullptr ? 3 : 2) || !is_worth_keeping(editor, weights)) {
    return kOmitted;
  }
  // The 8-bit layers multiply these as they are.
  const bool is_hybrid = dense.hybrid != ops::InputQuantization::kNone;
  if (is_hybrid && (is_float32(weights) || editor.is_constant(weights))) return kOmitted;
  if (editor.steps_of(weights) != kOmitted && comes_from_steps(editor, input)) return kOmitted;

  const auto matrix = BlockMatrix::of(editor.graph(), weights,
                                      matmul != nullptr && !matmul->transpose_b, node.origin);
  return matrix ? emit_reader(editor, node, matrix->product(dense, input, bias)) : kOmitted;
}

ValueId gather_stored(Editor& editor, const Node& node) {
  const auto* gather = node.op.as<ops::Gather>();
  if (gather == nullptr || gather->axis != 0 || gather->batch_dims != 0 ||
      node.inputs.size() != 2 || node.inputs[1] == kOmitted ||
      editor.type(node.inputs[0]).dtype != DType::kFloat32 ||
      editor.type(node.outputs[0]).dtype != DType::kFloat32) {
    return kOmitted;
  }
  if (const std::optional<Node> widen = editor.maker(node.inputs[0]);
      widen && widen->op.is<ops::Dequantize>() && editor.is_constant(widen->inputs[0]) &&
      editor.type(widen->inputs[0]).dtype == DType::kFloat16) {
    const TensorType out = editor.type(node.outputs[0]);
    const ValueId halves =
        editor.emit(node.op, {widen->inputs[0], node.inputs[1]}, {DType::kFloat16, out.shape});
    return editor.emit(widen->op, {halves}, out);
  }
  // With one scale the steps themselves are gathered, and may never become floats.
  const ValueId steps = editor.steps_of(node.inputs[0]);
  if (steps != kOmitted && !editor.type(steps).quant.per_axis) return kOmitted;
  const auto matrix = BlockMatrix::of(editor.graph(), node.inputs[0], false, node.origin);
  return matrix ? emit_reader(editor, node, matrix->gather(node.inputs[1], gather->counts_back))
                : kOmitted;
}

/// Those that it becomes read only the rows that are asked for.
ValueId look_up_stored(Editor& editor, const Node& node) {
  if (!node.op.is<ops::Embedding>() || node.inputs.size() != 2 || node.inputs[1] == kOmitted) {
    return kOmitted;
  }
  const ValueId ids = node.inputs[0];
  const TensorType table = editor.type(node.inputs[1]);
  const TensorType out = editor.type(node.outputs[0]);
  const TensorType reals{DType::kFloat32, out.shape};
  const auto gather = [&](ValueId from, const TensorType& like) {
    return editor.emit(ops::Gather{}, {from, ids}, like.with_shape(out.shape));
  };
  if (table.same_encoding(out) && !table.quant.per_axis) return gather(node.inputs[1], table);
  if (out.dtype != DType::kFloat32 && out.dtype != DType::kFloat16) return kOmitted;
  ValueId rows = kOmitted;
  if (const auto matrix = BlockMatrix::of(editor.graph(), node.inputs[1], false, node.origin)) {
    Node reader = matrix->gather(ids, false);
    rows = editor.emit(std::move(reader.op), std::move(reader.inputs), reals);
  } else if (is_float(table.dtype)) {
    rows = gather(node.inputs[1], table);
  }
  if (rows == kOmitted || editor.type(rows).dtype == out.dtype) return rows;
  return editor.emit(ops::Cast{}, {rows}, out);
}

}  // namespace
}  // namespace quantization

void keep_weights_compressed(Graph& graph, const std::shared_ptr<MemoryBudget>& budget) {
  using namespace quantization;
  Editor editor(graph, budget);
  for (const NodeId id : graph.node_ids()) {
    const Op& op = graph.node(id).op;
    if (!has_operands(graph.node(id))) continue;
    if (op.is<ops::Embedding>()) {
      editor.apply(look_up_stored, id);
    } else if (op.is<ops::FullyConnected>() || op.is<ops::BatchMatMul>()) {
      editor.apply(multiply_stored, id);
    }
    // An embedding may just have become one.
    if (graph.is_live(id) && graph.node(id).op.is<ops::Gather>()) editor.apply(gather_stored, id);
  }
  editor.finish();
}

}  // namespace neurun::core
