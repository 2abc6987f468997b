#include "ops/nn/attention.h"

#include "ops/math/binary.h"
#include "ops/math/compare.h"
#include "ops/nn/matmul.h"
#include "ops/nn/softmax.h"
#include "ops/tensor/rearrange.h"
#include "passes/rules.h"

namespace neurun::core {

bool decompose_attention(Rewriter& rewriter, const Node& node) {
  using ops::HeadAxes;
  const auto* op = node.op.as<ops::Attention>();
  if (op == nullptr || !rewriter.is_refused()) return false;
  const TensorType out = rewriter.type(node.outputs[0]);
  const auto by_head = [&](ValueId id, HeadAxes axes) {
    if (axes != HeadAxes::kTokensFirst) return id;
    return rewriter.move_with(ops::Transpose{}, id, ops::head_order(axes, out.shape.rank()));
  };
  const ValueId query = by_head(node.inputs[0], op->query);
  const ValueId key = by_head(node.inputs[1], op->key);
  const ValueId value = by_head(node.inputs[2], op->value);
  ValueId scores = rewriter.emit(ops::BatchMatMul{.transpose_a = op->query == HeadAxes::kDepthFirst,
                                                  .transpose_b = op->key != HeadAxes::kDepthFirst},
                                 {query, key}, out);
  ops::Softmax softmax{.beta = op->scale};
  if (node.inputs.size() > 3 && node.inputs[3] != kOmitted) {
    if (std::exchange(softmax.beta, 1) != 1) {
      const ValueId scale =
          rewriter.graph().add_constant({DType::kFloat32, {}}, std::span(&op->scale, 1));
      scores = rewriter.emit(ops::Binary{ops::BinaryKind::kMul}, {scores, scale}, out);
    }
    scores = rewriter.emit(ops::Binary{ops::BinaryKind::kAdd}, {scores, node.inputs[3]}, out);
  }
  ValueId weights = rewriter.emit(softmax, {scores}, out);
  if (op->zeroes_nan) {
    const ValueId is_nan = rewriter.emit(ops::Compare{ops::CompareKind::kNotEqual},
                                         {weights, weights}, {DType::kBool});
    const ValueId zero = rewriter.graph().add_constant<float>({DType::kFloat32}, std::array{0.0F});
    weights = rewriter.emit(ops::Select{}, {is_nan, zero, weights}, out);
  }
  by_head(rewriter.emit(ops::BatchMatMul{.transpose_b = op->value == HeadAxes::kDepthFirst},
                        {weights, value}, out),
          op->output);
  return true;
}

}  // namespace neurun::core
