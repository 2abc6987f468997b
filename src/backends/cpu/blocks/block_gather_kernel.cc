#include <algorithm>

#include "backends/cpu/blocks/block_kernels.h"
#include "backends/cpu/blocks/block_packing.h"
#include "base/error.h"
#include "base/lazy_storage.h"
#include "ops/support/addresses.h"

namespace neurun::core::cpu {
namespace {

bool have_same_constant(const Graph& graph, const Node& a, const Node& b, std::size_t input) {
  const Value* first = constant_input(graph, a, input);
  const Value* second = constant_input(graph, b, input);
  if (first == nullptr || second == nullptr) return first == second;
  return first->type.dtype == second->type.dtype && first->type.shape == second->type.shape &&
         first->constant->identity().digest == second->constant->identity().digest;
}

/// Null unless a product that this backend packs has the table as its weights.
const Node* tied_product(const Graph& graph, const Node& gather) {
  for (NodeId id = graph.node_limit(); id-- > 0;) {
    const Node& node = graph.node(id);
    const auto* product = graph.is_live(id) ? node.op.as<ops::BlockMatMul>() : nullptr;
    if (product != nullptr && product->format == gather.op.as<ops::BlockGather>()->format &&
        have_same_constant(graph, gather, node, ops::kCodesInput) &&
        have_same_constant(graph, gather, node, ops::kBlockScalesInput) &&
        have_same_constant(graph, gather, node, ops::kBlockZeroPointsInput) &&
        !block_product_refusal(graph, node)) {
      return &node;
    }
  }
  return nullptr;
}

/// A constant matrix, of which only the rows that are asked for are ever read.
class StoredRows {
 public:
  StoredRows(const Graph& graph, const Node& node, std::size_t input) {
    if (const Value* value = constant_input(graph, node, input)) {
      bytes_ = *value->constant;
      dtype_ = value->type.dtype;
      count_ = value->type.shape[1];
      size_ = count_ * element_size(value->type);
    }
  }

  [[nodiscard]] Index row_size() const { return size_; }
  /// It may be read into `spare`.
  [[nodiscard]] const std::byte* row(Index index, std::byte* spare) const {
    return ByteReader::look_up(bytes_, index * size_, {spare, static_cast<std::size_t>(size_)});
  }
  /// If the matrix is omitted, all are `otherwise`.
  void read_terms(Index index, float otherwise, std::span<float> terms, std::byte* spare) const {
    if (count_ == 0) {
      std::ranges::fill(terms, otherwise);
    } else {
      read_block_terms(dtype_, row(index, spare), count_, terms.data());
    }
  }

 private:
  SharedBytes bytes_;
  DType dtype_ = DType::kUInt8;
  Index count_ = 0;
  Index size_ = 0;
};

class BlockGatherKernel final : public Kernel {
 public:
  BlockGatherKernel(const Lowering& lowering, const Node& node)
      : op_(*node.op.as<ops::BlockGather>()),
        indexes_(lowering.type(node.inputs[0])),
        extent_(lowering.type(node.inputs[ops::kCodesInput]).shape[0]),
        codes_(lowering.graph(), node, ops::kCodesInput),
        scales_(lowering.graph(), node, ops::kBlockScalesInput),
        zero_points_(lowering.graph(), node, ops::kBlockZeroPointsInput) {
    if (const Node* product = tied_product(lowering.graph(), node)) {
      tied_ = PackedBlocks::of(lowering, *product);
    }
  }

  [[nodiscard]] std::string name() const override {
    return tied_ ? "gather of tied blocks" : "gather of blocks";
  }
  [[nodiscard]] std::size_t scratch_bytes() const override {
    return tied_ ? 0 : 3 * op_.format.blocks() * sizeof(float) + codes_.row_size();
  }

  void run(const RunContext& context) const override {
    auto* out = reinterpret_cast<float*>(context.addresses.back());
    for (Index i = 0; i < indexes_.shape.elements(); ++i, out += op_.format.depth) {
      const Index given = indexes_.dtype == DType::kInt32 ? context.at<std::int32_t>(0)[i]
                                                          : context.at<std::int64_t>(0)[i];
      const Index row = ops::index_within(given, extent_, op_.counts_back);
      if (tied_) {
        tied_->decode_column(row, out);
      } else {
        decode_stored(row, reinterpret_cast<float*>(context.scratch), out);
      }
    }
  }

 private:
  void decode_stored(Index row, float* scratch, float* out) const {
    const ops::BlockFormat format = op_.format;
    const std::span scales(scratch, format.blocks());
    const std::span zeros(scratch + format.blocks(), format.blocks());
    auto* spare = reinterpret_cast<std::byte*>(scratch + 2 * format.blocks());
    scales_.read_terms(row, 1, scales, spare);
    zero_points_.read_terms(row, static_cast<float>(format.middle_code()), zeros, spare);
    const auto* codes = reinterpret_cast<const std::uint8_t*>(codes_.row(row, spare));
    const int sign = format.is_signed ? 1 << (format.bits - 1) : 0;
    for (Index block = 0, i = 0; i < format.depth; ++block) {
      const float scale = scales[block];
      const float zero = zeros[block];
      for (const Index end = std::min(i + format.block, format.depth); i < end; ++i) {
        const Index bit = i * format.bits;
        const int code = (codes[bit >> 3] >> (bit & 7)) & ((1 << format.bits) - 1);
        out[i] = (static_cast<float>((code ^ sign) - sign) - zero) * scale;
      }
    }
  }

  ops::BlockGather op_;
  TensorType indexes_;
  Index extent_;
  StoredRows codes_;
  StoredRows scales_;
  StoredRows zero_points_;
  std::shared_ptr<const PackedBlocks> tied_;
};

}  // namespace

Refusal block_gather_refusal(const Graph& graph, const Node& node) {
  const DType indexes = graph.type(node.inputs[0]).dtype;
  if (indexes != DType::kInt32 && indexes != DType::kInt64) {
    return fmt::format("it has no kernel for {} indexes", indexes);
  }
  return unless_constant_blocks(graph, node);
}

std::unique_ptr<const Kernel> make_block_gather_kernel(const Lowering& lowering) {
  return std::make_unique<BlockGatherKernel>(lowering, lowering.first_node());
}

}  // namespace neurun::core::cpu
