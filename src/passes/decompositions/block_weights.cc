#include "ops/nn/block_weights.h"

#include "ops/tensor/gather.h"
#include "passes/rules.h"

namespace neurun::core {

bool decompose_block_weights(Rewriter& rewriter, const Node& node) {
  const auto* product = node.op.as<ops::BlockMatMul>();
  const auto* gather = node.op.as<ops::BlockGather>();
  if ((product == nullptr && gather == nullptr) || !rewriter.is_refused()) return false;
  std::vector<ValueId> in = node.inputs;
  in.resize(ops::kBlockBiasInput + 1, kOmitted);
  const TensorType out = rewriter.type(node.outputs[0]);
  const ValueId weights = rewriter.emit_weights(
      ops::BlockDecode{product != nullptr ? product->format : gather->format},
      {in[ops::kCodesInput], in[ops::kBlockScalesInput], in[ops::kBlockZeroPointsInput]}, out);
  if (product != nullptr) {
    // The input stays float, which a file that lets it be quantized also allows.
    rewriter.emit(ops::FullyConnected{.keep_dims = true, .clamp = product->clamp},
                  {in[0], weights, in[ops::kBlockBiasInput]}, out);
  } else {
    rewriter.emit(ops::Gather{.counts_back = gather->counts_back}, {weights, in[0]}, out);
  }
  return true;
}

}  // namespace neurun::core
