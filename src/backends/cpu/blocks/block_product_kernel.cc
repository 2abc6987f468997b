#include <algorithm>
#include <cstring>

#include "backends/cpu/blocks/block_group.h"
#include "backends/cpu/blocks/block_kernels.h"
#include "backends/cpu/blocks/block_multiplier.h"
#include "backends/cpu/elementwise/chain.h"
#include "backends/cpu/elementwise/short_rows.h"
#include "base/error.h"
#include "base/thread_pool.h"

namespace neurun::core::cpu {
namespace {

/// The rows are prepared once. Then each task takes some of them and some panels, and finishes a
/// piece of those at a time, with all the steps of the group.
class BlockProductKernel final : public Kernel {
 public:
  BlockProductKernel(const Lowering& lowering, const BlockGroup& group, const Node& product)
      : kernels_(lowering.kernels.widest()),
        rows_(lowering.type(product.inputs[0]).shape.elements() /
              lowering.type(product.inputs[0]).shape.last()),
        product_(lowering, product, rows_),
        in_port_(lowering.request.port_of(product.inputs[0])),
        in_stride_(lowering.pitch(product.inputs[0])),
        out_stride_(lowering.pitch(lowering.request.ports.back().value)) {
    const Graph& graph = lowering.graph();
    const int column_axis = graph.type(product.outputs[0]).shape.rank() - 1;
    steps_ = ElementwiseChain(lowering, group.steps, column_axis, product.outputs[0]);
    if (group.factor != kNoNode) {
      factor_.emplace(lowering, graph.node(group.factor), rows_);
      later_steps_ = ElementwiseChain(lowering, group.later_steps, column_axis,
                                      graph.node(group.gating).outputs[0]);
    }
    divide_work(lowering);
  }

  [[nodiscard]] std::string name() const override {
    return fmt::format("blocks{} {}{}{}{}", product_.matrix().format.bits,
                       product_.quantizes() ? "int8" : "f32", steps_.name(), factor_ ? "+gate" : "",
                       later_steps_.name());
  }

  [[nodiscard]] std::size_t scratch_bytes() const override {
    return rows_ * product_.row_size() + threads_ * (expanded_bytes_ + piece_bytes_);
  }

  void run(const RunContext& context) const override {
    context.pool.for_each(preparers_, [&](std::size_t index, int /*thread*/) {
      const Range rows = share_of(rows_, static_cast<Index>(index), preparers_);
      for (Index row = rows.begin; row < rows.end; ++row) {
        const std::byte* values = context.addresses[in_port_] + row * in_stride_;
        product_.prepare(reinterpret_cast<const float*>(values),
                         context.scratch + row * product_.row_size());
      }
    });
    context.pool.for_each(row_parts_ * column_parts_, [&](std::size_t index, int thread) {
      const auto task = static_cast<Index>(index);
      const Range rows = share_of(rows_, task / column_parts_, row_parts_);
      const Range panels = share_of(product_.matrix().panels, task % column_parts_, column_parts_);
      std::byte* scratch =
          context.scratch + rows_ * product_.row_size() + thread * (expanded_bytes_ + piece_bytes_);
      for (Index first = panels.begin; first < panels.end; first += piece_panels_) {
        run_piece(context, rows, {first, std::min(first + piece_panels_, panels.end)}, scratch);
      }
    });
  }

 private:
  static constexpr Index kSize = sizeof(float);

  void divide_work(const Lowering& lowering) {
    const PackedBlocks& matrix = product_.matrix();
    const auto rows = static_cast<double>(rows_);
    const auto weights = static_cast<double>(matrix.columns * matrix.layout.depth);
    const double cycles = (factor_ ? 2 : 1) * weights * (matrix.format.bits / 64.0 + rows / 64.0);
    const Index threads = lowering.threads_for(cycles);
    threads_ = lowering.request.threads;
    preparers_ =
        std::min(lowering.threads_for(rows * static_cast<double>(matrix.layout.depth)), rows_);

    // A task's rows stay in the second-level cache, and are enough to pay for expanding the
    // weights.
    constexpr Index kLeastRows = 96;
    constexpr Index kMostRows = 512;
    const Index fitting = static_cast<Index>(l2_cache_bytes()) / 2 / product_.row_size();
    row_parts_ = ceil_div(rows_, std::clamp(fitting, kLeastRows, kMostRows));
    if (matrix.panels < 2 * threads) row_parts_ = std::min(round_up(row_parts_, threads), rows_);
    // Several tasks for each thread let one that is ahead take over from another.
    constexpr Index kTasksEach = 4;
    const Index tasks_each = std::clamp<Index>(matrix.panels / threads / 4, 1, kTasksEach);
    column_parts_ = threads == 1 ? 1 : std::min(threads * tasks_each, matrix.panels);

    piece_panels_ = (product_.goes_by_row() ? 1024 : 64) / matrix.width;
    expanded_bytes_ = std::max(product_.scratch_bytes(), factor_ ? factor_->scratch_bytes() : 0);
    expanded_bytes_ = round_up(expanded_bytes_, Index{Buffer::kAlignment});
    const bool needs_room = factor_ || matrix.columns % matrix.width != 0;
    piece_bytes_ =
        needs_room ? ceil_div(rows_, row_parts_) * piece_panels_ * matrix.width * kSize : 0;
  }

  void run_piece(const RunContext& context, Range rows, Range panels, std::byte* scratch) const {
    const PackedBlocks& matrix = product_.matrix();
    const Range columns{panels.begin * matrix.width,
                        std::min(panels.end * matrix.width, matrix.columns)};
    const ElementwiseChain::Block block{context.addresses.back() + rows.begin * out_stride_,
                                        out_stride_, rows, columns};
    std::byte* out = block.data + columns.begin * kSize;
    const BlockMultiplier::Work aside{.rows = context.scratch + rows.begin * product_.row_size(),
                                      .row_count = rows.size(),
                                      .panels = panels,
                                      .out = scratch + expanded_bytes_,
                                      .out_stride = panels.size() * matrix.width * kSize,
                                      .scratch = scratch};
    if (columns.size() * kSize == aside.out_stride) {
      product_.multiply({aside.rows, aside.row_count, panels, out, out_stride_, scratch});
    } else {
      product_.multiply(aside);
      for (Index row = 0; row < rows.size(); ++row) {
        std::memcpy(out + row * out_stride_, aside.out + row * aside.out_stride,
                    columns.size() * kSize);
      }
    }
    steps_.run(context.addresses, block);
    if (!factor_) return;
    factor_->multiply(aside);
    simd::ElementwiseParams params;
    params.finish = kNoClamp;
    run_on_any_rows({kernels_.binary.mul, params, kSize, kSize, kernels_.lanes},
                    {{out, out_stride_},
                     {aside.out, aside.out_stride},
                     out,
                     out_stride_,
                     rows.size(),
                     columns.size()});
    later_steps_.run(context.addresses, block);
  }

  const simd::Kernels& kernels_;
  Index rows_;
  BlockMultiplier product_;
  std::size_t in_port_;
  Index in_stride_;
  Index out_stride_;
  ElementwiseChain steps_;
  std::optional<BlockMultiplier> factor_;
  ElementwiseChain later_steps_;

  Index threads_ = 1;
  Index preparers_ = 1;
  Index row_parts_ = 1;
  Index column_parts_ = 1;
  Index piece_panels_ = 1;
  /// Each thread's scratch.
  Index expanded_bytes_ = 0;
  Index piece_bytes_ = 0;
};

}  // namespace

Refusal block_product_refusal(const Graph& graph, const Node& node) {
  const ops::BlockFormat& format = node.op.as<ops::BlockMatMul>()->format;
  constexpr Index kShortestBlock = simd::BlockLayout::kStep / 2;
  if (format.block < std::min(kShortestBlock, format.depth)) return "its blocks are very short";
  return unless_constant_blocks(graph, node);
}

std::unique_ptr<const Kernel> make_block_product_kernel(const Lowering& lowering) {
  const std::vector<NodeId>& nodes = lowering.request.group.nodes;
  const BlockGroup group = BlockGroup::around(lowering.graph(), nodes.front(), [&](NodeId id) {
    return std::ranges::binary_search(nodes, id);
  });
  return std::make_unique<BlockProductKernel>(lowering, group,
                                              lowering.graph().node(group.product));
}

}  // namespace neurun::core::cpu
