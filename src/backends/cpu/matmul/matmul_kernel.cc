#include "backends/cpu/matmul/matmul_kernel.h"

#include <algorithm>

#include "backends/cpu/matmul/products.h"
#include "base/checked.h"
#include "base/error.h"
#include "base/lazy_storage.h"
#include "base/rounding.h"
#include "base/thread_pool.h"
#include "weights/weight_store.h"

namespace neurun::core::cpu {
namespace {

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

/// Unless the right side is constant, each of its panels is packed just before it is used.
class MatMulKernel final : public Kernel {
 public:
  MatMulKernel(const Lowering& lowering, const Node& node)
      : m_(lowering, node),
        product_(make_matrix_product(m_)),
        batches_(m_.out.shape.product(0, m_.out.shape.rank() - 2)),
        panels_(cut_into_panels(m_.kernels, m_.columns)),
        panel_size_(round_up(m_.panel_size(), 64)),
        thread_scratch_(2 * panel_size_ + round_up(product_->scratch_bytes(), 64)),
        threads_(lowering.request.threads),
        parts_(lowering.threads_for(
            static_cast<double>(batches_ * m_.columns) * static_cast<double>(m_.steps) *
            static_cast<double>(m_.rows + 8) / static_cast<double>(2 * m_.kernels.lanes))) {
    if (const Value* right = constant_input(lowering.graph(), node, 1))
      pack_constant(lowering, *right);
  }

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
        multiply(context, unit / count,
                 std::span(panels_).subspan(first, std::min(count - first, share.end - unit)),
                 context.scratch + thread * thread_scratch_);
      }
    });
  }

 private:
  [[nodiscard]] Index right_size() const { return m_.depth * m_.columns * element_size(m_.b); }
  [[nodiscard]] Index packed_offset(Index matrix, const Panel& panel) const {
    return (matrix * total_vectors(panels_) + panel.vectors_before) * m_.vector_size();
  }

  void pack_constant(const Lowering& lowering, const Value& right) {
    const Index matrices = m_.b.shape.product(0, m_.b.shape.rank() - 2);
    packed_ = lowering.request.weights.pack(
        *right.constant,
        fmt::format("matmul {} {} {} {} {}", m_.kernels.isa, digest_of(m_.b), m_.op.transpose_b,
                    m_.a.dtype, m_.a.quant.zero_point),
        packed_offset(matrices, panels_.front()), [&](std::byte* packed) {
          const Buffer spare = lowering.request.weights.allocate(panel_size_);
          // A panel of bytes leaves some of its room unused.
          if (is_8_bit(m_.b.dtype))
            std::fill_n(packed, packed_offset(matrices, panels_.front()), std::byte{0});
          ByteReader source(*right.constant);
          for (Index matrix = 0; matrix < matrices; ++matrix) {
            for (const Panel& panel : panels_) {
              product_->pack(panel, source.at(matrix * right_size(), right_size()),
                             packed + packed_offset(matrix, panel), spare.data());
            }
          }
        });
  }

  void multiply(const RunContext& context, Index batch, std::span<const Panel> panels,
                std::byte* scratch) const {
    const Index size = element_size(m_.out);
    std::byte* shared = scratch + 2 * panel_size_;
    const std::byte* left = product_->prepare_left(
        context.addresses[0] +
            matrix_index(m_.a.shape, m_.out.shape, batch) * m_.rows * m_.depth * element_size(m_.a),
        shared);
    const Index matrix = matrix_index(m_.b.shape, m_.out.shape, batch);
    for (const Panel& panel : panels) {
      const std::byte* packed =
          packed_ ? packed_->data() + packed_offset(matrix, panel)
                  : product_->pack(panel, context.addresses[1] + matrix * right_size(), scratch,
                                   scratch + panel_size_);
      product_->multiply(left, panel, packed,
                         context.addresses[2] + batch * m_.rows * m_.columns * size, shared);
    }
  }

  MatrixSizes m_;
  std::unique_ptr<const MatrixProduct> product_;
  Index batches_;
  std::vector<Panel> panels_;
  Index panel_size_;
  Index thread_scratch_;
  Index threads_;
  Index parts_;
  /// Of a constant right side.
  std::shared_ptr<const Packed> packed_;
};

}  // namespace

Refusal matmul_refusal(const Graph& graph, const Node& node) {
  const TensorType& a = graph.type(node.inputs[0]);
  const TensorType& b = graph.type(node.inputs[1]);
  const TensorType& out = graph.type(node.outputs[0]);
  if (out.shape.last() > 1 << 24) return "its matrices are too large";
  if (is_symmetric_int16(a) && is_symmetric_int16(b) && is_symmetric_int16(out))
    return std::nullopt;
  const bool gives_floats = element_of(a) && out.dtype == DType::kFloat32;
  if (Refusal refusal = gives_floats ? Refusal() : unless_same_element(graph, node)) return refusal;
  if (!element_of(b) || is_8_bit(b.dtype) != is_8_bit(a.dtype)) return "its operands' types differ";
  if (!out.is_quantized()) return std::nullopt;
  const Index depth = b.shape.product(b.shape.rank() - 2, b.shape.rank()) / out.shape.last();
  return unless_roundable(255.0 * 255 * static_cast<double>(depth) * a.quant.scale * b.quant.scale /
                          out.quant.scale);
}

std::unique_ptr<const Kernel> make_matmul_kernel(const Lowering& lowering) {
  return std::make_unique<MatMulKernel>(lowering, lowering.first_node());
}

}  // namespace neurun::core::cpu
