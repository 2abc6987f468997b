#include "backends/cpu/matmul_kernel.h"

#include <algorithm>

#include "backends/cpu/copy_runs.h"
#include "backends/cpu/layers/panels.h"
#include "base/checked.h"
#include "base/rounding.h"
#include "base/thread_pool.h"
#include "ops/matmul.h"

namespace neurun::core::cpu {
namespace {

constexpr Index kFloatBytes = sizeof(float);

/// Which of an operand's matrices a matrix of the output is made from.
Index matrix_index(const Shape& operand, const Shape& output, Index batch) {
  Index index = 0;
  Index stride = 1;
  for (int back = 3; back <= operand.rank(); ++back) {
    const Index extent = operand[operand.rank() - back];
    const Index along = output[output.rank() - back];
    index += extent == 1 ? 0 : batch % along * stride;
    batch /= along;
    stride *= extent;
  }
  return index;
}

class MatMulKernel final : public Kernel {
 public:
  MatMulKernel(const Lowering& lowering, const Node& node)
      : op_(*node.op.as<ops::BatchMatMul>()),
        a_(lowering.type(node.inputs[0]).shape),
        b_(lowering.type(node.inputs[1]).shape),
        out_(lowering.type(node.outputs[0]).shape),
        rows_(out_[out_.rank() - 2]),
        columns_(out_.last()),
        depth_(a_[a_.rank() - (op_.transpose_a ? 2 : 1)]),
        batches_(out_.product(0, out_.rank() - 2)),
        kernels_(lowering.kernels.for_products(columns_)),
        panels_(cut_into_panels(kernels_, columns_)),
        panel_size_(
            round_up(kernels_.most_panel_vectors * kernels_.lanes * depth_ * kFloatBytes, 64)),
        thread_scratch_(panel_size_ +
                        (op_.transpose_a ? round_up(rows_ * depth_ * kFloatBytes, 64) : 0)),
        threads_(lowering.request.threads),
        parts_(lowering.threads_for(static_cast<double>(batches_ * columns_) *
                                    static_cast<double>(depth_) * static_cast<double>(rows_ + 8) /
                                    static_cast<double>(2 * kernels_.lanes))) {}

  [[nodiscard]] std::string name() const override { return "matmul"; }
  [[nodiscard]] std::size_t scratch_bytes() const override {
    return checked_mul(thread_scratch_, threads_);
  }

  void run(const RunContext& context) const override {
    const Index count = std::ssize(panels_);
    context.pool.for_each(parts_, [&](std::size_t part, int thread) {
      const Range share = share_of(batches_ * count, static_cast<Index>(part), parts_);
      for (Index unit = share.begin; unit < share.end; unit = (unit / count + 1) * count) {
        const Index first = unit % count;
        multiply(context, unit / count, {first, std::min(count, first + share.end - unit)},
                 context.scratch + thread * thread_scratch_);
      }
    });
  }

 private:
  void multiply(const RunContext& context, Index batch, Range panels, std::byte* scratch) const {
    const std::byte* a =
        context.addresses[0] + matrix_index(a_, out_, batch) * rows_ * depth_ * kFloatBytes;
    const std::byte* b =
        context.addresses[1] + matrix_index(b_, out_, batch) * columns_ * depth_ * kFloatBytes;
    if (op_.transpose_a) {
      kernels_.transpose(a, rows_ * kFloatBytes, depth_, rows_, scratch + panel_size_,
                         depth_ * kFloatBytes);
      a = scratch + panel_size_;
    }
    const Index start_of_row = 0;
    for (Index i = panels.begin; i < panels.end; ++i) {
      const Panel& panel = panels_[i];
      pack(panel, b, scratch);
      kernels_.gemm(
          {.rows = {.data = a,
                    .count = rows_,
                    .row_stride = depth_ * kFloatBytes,
                    .segments = &start_of_row,
                    .segment_count = 1,
                    .run = depth_},
           .panel = {scratch, panel.width, nullptr},
           .bias = nullptr,
           .out = context.addresses[2] + (batch * rows_ * columns_ + panel.first) * kFloatBytes,
           .out_stride = columns_ * kFloatBytes,
           .finish = {.min = Clamp{}.min, .max = Clamp{}.max}});
    }
  }

  void pack(const Panel& panel, const std::byte* b, std::byte* packed) const {
    if (op_.transpose_b)
      return pack_float_columns(kernels_, panel, b, depth_ * kFloatBytes, depth_, packed);
    const Index vector_size = kernels_.lanes * kFloatBytes;
    if (panel.width < kernels_.lanes) std::fill_n(packed, depth_ * vector_size, std::byte{0});
    for (Index vector = 0; vector < panel.vectors; ++vector) {
      copy_runs({b + panel.column_of(vector, kernels_.lanes) * kFloatBytes, columns_ * kFloatBytes},
                {packed + vector * vector_size, panel.vectors * vector_size}, depth_,
                std::min(vector_size, panel.width * kFloatBytes));
    }
  }

  ops::BatchMatMul op_;
  const Shape& a_;
  const Shape& b_;
  const Shape& out_;
  Index rows_;
  Index columns_;
  Index depth_;
  Index batches_;
  const simd::Kernels& kernels_;
  std::vector<Panel> panels_;
  Index panel_size_;
  Index thread_scratch_;
  Index threads_;
  Index parts_;
};

}  // namespace

Refusal matmul_refusal(const Graph& graph, const Node& node) {
  const auto is_float32 = [&](ValueId id) { return graph.type(id).dtype == DType::kFloat32; };
  if (!is_float32(node.inputs[0]) || !is_float32(node.inputs[1]))
    return "it has a kernel only for float32";
  if (graph.type(node.outputs[0]).shape.last() > 1 << 24) return "its matrices are too large";
  return std::nullopt;
}

std::unique_ptr<const Kernel> make_matmul_kernel(const Lowering& lowering) {
  return std::make_unique<MatMulKernel>(
      lowering, lowering.graph().node(lowering.request.group.nodes.front()));
}

}  // namespace neurun::core::cpu
