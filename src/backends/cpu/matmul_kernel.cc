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

/// Both operands are computed, so each panel of the right one is packed just before it is used.
class MatMulKernel : public Kernel {
 public:
  /// A 4-byte step along the rows holds `group` elements.
  MatMulKernel(const Lowering& lowering, const Node& node, Index group)
      : op(*node.op.as<ops::BatchMatMul>()),
        a(lowering.type(node.inputs[0])),
        b(lowering.type(node.inputs[1])),
        out(lowering.type(node.outputs[0])),
        rows(out.shape[out.shape.rank() - 2]),
        columns(out.shape.last()),
        depth(a.shape[a.shape.rank() - (op.transpose_a ? 2 : 1)]),
        steps(ceil_div(depth, group)),
        kernels(lowering.kernels.for_products(columns)),
        panel_size(round_up(kernels.most_panel_vectors * kernels.lanes * steps * kFloatBytes, 64)),
        batches_(out.shape.product(0, out.shape.rank() - 2)),
        panels_(cut_into_panels(kernels, columns)),
        threads_(lowering.request.threads),
        parts_(lowering.threads_for(static_cast<double>(batches_ * columns) *
                                    static_cast<double>(steps) * static_cast<double>(rows + 8) /
                                    static_cast<double>(2 * kernels.lanes))) {}

  [[nodiscard]] std::string name() const override { return "matmul"; }
  [[nodiscard]] std::size_t scratch_bytes() const override {
    return checked_mul(thread_scratch(), threads_);
  }

  void run(const RunContext& context) const override {
    const Index count = std::ssize(panels_);
    const Index size = element_size(out);
    context.pool.for_each(parts_, [&](std::size_t part, int thread) {
      const Range share = share_of(batches_ * count, static_cast<Index>(part), parts_);
      for (Index unit = share.begin; unit < share.end; unit = (unit / count + 1) * count) {
        const Index batch = unit / count;
        const Index first = unit % count;
        multiply(
            {context.addresses[0] + matrix_index(a.shape, out.shape, batch) * rows * depth * size,
             context.addresses[1] +
                 matrix_index(b.shape, out.shape, batch) * columns * depth * size,
             context.addresses[2] + batch * rows * columns * size,
             context.scratch + thread * thread_scratch()},
            std::span(panels_).subspan(first, std::min(count - first, share.end - unit)));
      }
    });
  }

 protected:
  struct Matrices {
    const std::byte* left;
    const std::byte* right;
    std::byte* product;
    std::byte* scratch;
  };

  [[nodiscard]] virtual Index thread_scratch() const = 0;
  virtual void multiply(const Matrices& matrices, std::span<const Panel> panels) const = 0;

  [[nodiscard]] Index left_size() const { return round_up(rows * steps * kFloatBytes, 64); }

  ops::BatchMatMul op;
  const TensorType& a;
  const TensorType& b;
  const TensorType& out;
  Index rows;
  Index columns;
  Index depth;
  Index steps;
  const simd::Kernels& kernels;
  Index panel_size;

 private:
  Index batches_;
  std::vector<Panel> panels_;
  Index threads_;
  Index parts_;
};

class FloatMatMul final : public MatMulKernel {
 public:
  FloatMatMul(const Lowering& lowering, const Node& node) : MatMulKernel(lowering, node, 1) {}

 private:
  [[nodiscard]] Index thread_scratch() const override {
    return panel_size + (op.transpose_a ? left_size() : 0);
  }

  void multiply(const Matrices& matrices, std::span<const Panel> panels) const override {
    const std::byte* left = matrices.left;
    if (op.transpose_a) {
      std::byte* transposed = matrices.scratch + panel_size;
      kernels.transpose(left, rows * kFloatBytes, depth, rows, transposed, depth * kFloatBytes);
      left = transposed;
    }
    for (const Panel& panel : panels) {
      pack(panel, matrices.right, matrices.scratch);
      kernels.gemm({.rows = plain_rows(left, rows, depth * kFloatBytes, depth),
                    .panel = {matrices.scratch, panel.width, nullptr},
                    .bias = nullptr,
                    .out = matrices.product + panel.first * kFloatBytes,
                    .out_stride = columns * kFloatBytes,
                    .finish = kNoClamp});
    }
  }

  void pack(const Panel& panel, const std::byte* right, std::byte* packed) const {
    if (op.transpose_b)
      return pack_float_columns(kernels, panel, right, depth * kFloatBytes, depth, packed);
    const Index vector_size = kernels.lanes * kFloatBytes;
    if (panel.width < kernels.lanes) std::fill_n(packed, depth * vector_size, std::byte{0});
    for (Index vector = 0; vector < panel.vectors; ++vector) {
      copy_runs(
          {right + panel.column_of(vector, kernels.lanes) * kFloatBytes, columns * kFloatBytes},
          {packed + vector * vector_size, panel.vectors * vector_size}, depth,
          std::min(vector_size, panel.width * kFloatBytes));
    }
  }
};

/// On both operands less their zero points, as int16.
class IntegerMatMul final : public MatMulKernel {
 public:
  IntegerMatMul(const Lowering& lowering, const Node& node)
      : MatMulKernel(lowering, node, 2),
        scale_(rescale_factor(double{a.quant.scale} * b.quant.scale, out.quant.scale)),
        finish_(finish_for(out)) {}

 private:
  [[nodiscard]] Index sums_stride() const { return kernels.most_panel_vectors * kernels.lanes; }
  [[nodiscard]] Index thread_scratch() const override {
    return 2 * panel_size + left_size() + rows * sums_stride() * kFloatBytes;
  }

  void multiply(const Matrices& matrices, std::span<const Panel> panels) const override {
    std::byte* packed = matrices.scratch;
    std::byte* centred = packed + panel_size;
    std::byte* left = centred + panel_size;
    std::byte* sums = left + left_size();
    centre_lines(a, matrices.left, op.transpose_a ? rows : 0, {0, rows}, left);
    for (const Panel& panel : panels) {
      centre_lines(b, matrices.right, op.transpose_b ? 0 : columns,
                   {panel.first, panel.first + panel.width}, centred);
      pack_float_columns(kernels, panel.alone(), centred, steps * kFloatBytes, steps, packed);
      kernels.multiply_shorts({plain_rows(left, rows, steps * kFloatBytes, steps),
                               {packed, panel.width, nullptr},
                               nullptr,
                               nullptr,
                               nullptr,
                               sums,
                               sums_stride() * kFloatBytes,
                               {}});
      for (Index row = 0; row < rows; ++row) {
        kernels.hybrid.requantize_sums(
            reinterpret_cast<const std::int32_t*>(sums) + row * sums_stride(), panel.width, scale_,
            finish_, matrices.product + row * columns + panel.first);
      }
    }
  }

  /// Lines of `depth` elements, padded to whole steps. They are the matrix's rows, or if `across`
  /// is not zero, its so many columns.
  void centre_lines(const TensorType& type, const std::byte* matrix, Index across, Range lines,
                    std::byte* to) const {
    const std::uint8_t flip = flip_to_unsigned(type.dtype);
    const std::int32_t zero = type.quant.zero_point + flip;
    auto* line = reinterpret_cast<std::int16_t*>(to);
    for (Index i = lines.begin; i < lines.end; ++i, line += 2 * steps) {
      line[2 * steps - 1] = 0;
      if (across == 0) centre_bytes(type, matrix + i * depth, depth, line);
      for (Index k = 0; across != 0 && k < depth; ++k) {
        line[k] = static_cast<std::int16_t>(
            (static_cast<std::uint8_t>(matrix[k * across + i]) ^ flip) - zero);
      }
    }
  }

  float scale_;
  simd::Finish finish_;
};

}  // namespace

Refusal matmul_refusal(const Graph& graph, const Node& node) {
  if (Refusal refusal = unless_same_element(graph, node)) return refusal;
  const TensorType& a = graph.type(node.inputs[0]);
  const TensorType& b = graph.type(node.inputs[1]);
  const TensorType& out = graph.type(node.outputs[0]);
  if (element_of(b) != element_of(a)) return "its operands' types differ";
  if (out.shape.last() > 1 << 24) return "its matrices are too large";
  if (!out.is_quantized()) return std::nullopt;
  const Index depth = b.shape.product(b.shape.rank() - 2, b.shape.rank()) / out.shape.last();
  return unless_roundable(255.0 * 255 * static_cast<double>(depth) * a.quant.scale * b.quant.scale /
                          out.quant.scale);
}

std::unique_ptr<const Kernel> make_matmul_kernel(const Lowering& lowering) {
  const Node& node = lowering.first_node();
  if (lowering.type(node.outputs[0]).is_quantized())
    return std::make_unique<IntegerMatMul>(lowering, node);
  return std::make_unique<FloatMatMul>(lowering, node);
}

}  // namespace neurun::core::cpu
