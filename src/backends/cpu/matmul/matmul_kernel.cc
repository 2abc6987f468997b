#include "backends/cpu/matmul/matmul_kernel.h"

#include <algorithm>

#include "backends/cpu/matmul/products.h"
#include "backends/cpu/simd/exact.h"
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
        panels_(cut_into_panels(m_.kernels, m_.a.dtype == DType::kFloat32, m_.columns)),
        panel_size_(round_up(m_.panel_size(), 64)),
        thread_scratch_(2 * panel_size_ + round_up(product_->scratch_bytes(), 64)),
        threads_(lowering.request.threads),
        parts_(lowering.parts_for(static_cast<double>(batches_ * m_.columns) *
                                  static_cast<double>(m_.steps) * static_cast<double>(m_.rows + 8) /
                                  static_cast<double>(2 * m_.kernels.lanes))) {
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

bool multiplies_wide_integers(const Graph& graph, const Node& node) {
  const TensorType& out = graph.type(node.outputs[0]);
  const auto is_alike = [&](ValueId id) { return graph.type(id).same_encoding(out); };
  return (out.dtype == DType::kInt32 || out.dtype == DType::kInt64) && !out.is_quantized() &&
         std::ranges::all_of(node.inputs, is_alike);
}

/// For plain integers of 32 or 64 bits.
class WrappingMatMulKernel final : public Kernel {
 public:
  WrappingMatMulKernel(const Lowering& lowering, const Node& node)
      : kernels_(lowering.kernels.widest()),
        op_(*node.op.as<ops::BatchMatMul>()),
        a_(lowering.type(node.inputs[0]).shape),
        b_(lowering.type(node.inputs[1]).shape),
        out_(lowering.type(node.outputs[0]).shape),
        size_(element_size(lowering.type(node.outputs[0]))),
        rows_(out_[out_.rank() - 2]),
        depth_(a_[a_.rank() - (op_.transpose_a ? 2 : 1)]),
        right_size_(depth_ * out_.last() * size_),
        parts_(std::min(rows_, lowering.parts_for(0.2 * static_cast<double>(depth_) *
                                                  static_cast<double>(rows_ * out_.last())))) {
    if (const Value* right = constant_input(lowering.graph(), node, 1)) {
      held_ = *right->constant;
      constant_ = held_.data();
    }
  }

  [[nodiscard]] std::string name() const override { return "matmul wrapping"; }
  [[nodiscard]] std::size_t scratch_bytes() const override {
    return op_.transpose_b ? right_size_ : 0;
  }

  void run(const RunContext& context) const override {
    const Index columns = out_.last();
    const Index row_stride = op_.transpose_a ? size_ : depth_ * size_;
    for (Index batch = 0; batch < out_.product(0, out_.rank() - 2); ++batch) {
      const std::byte* left =
          context.addresses[0] + matrix_index(a_, out_, batch) * rows_ * depth_ * size_;
      const std::byte* right = (constant_ != nullptr ? constant_ : context.addresses[1]) +
                               matrix_index(b_, out_, batch) * right_size_;
      if (op_.transpose_b) {
        transpose_loop(kernels_, size_)(right, depth_ * size_, columns, depth_, context.scratch,
                                        columns * size_);
        right = context.scratch;
      }
      context.pool.for_each(parts_, [&](std::size_t part, int /*thread*/) {
        const Range rows = share_of(rows_, static_cast<Index>(part), parts_);
        kernels_.exact->multiply.at(size_ / 8)(
            {left + rows.begin * row_stride, row_stride, op_.transpose_a ? rows_ * size_ : size_,
             right, context.addresses[2] + (batch * rows_ + rows.begin) * columns * size_,
             rows.size(), depth_, columns});
      });
    }
  }

 private:
  const simd::Kernels& kernels_;
  ops::BatchMatMul op_;
  Shape a_;
  Shape b_;
  Shape out_;
  Index size_;
  Index rows_;
  Index depth_;
  Index right_size_;
  Index parts_;
  SharedBytes held_;
  const std::byte* constant_ = nullptr;
};

}  // namespace

Refusal matmul_refusal(const Graph& graph, const Node& node) {
  const TensorType& a = graph.type(node.inputs[0]);
  const TensorType& b = graph.type(node.inputs[1]);
  const TensorType& out = graph.type(node.outputs[0]);
  if (out.shape.last() > 1 << 24) return "its matrices are too large";
  if (multiplies_wide_integers(graph, node)) return std::nullopt;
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
  if (multiplies_wide_integers(lowering.graph(), lowering.first_node()))
    return std::make_unique<WrappingMatMulKernel>(lowering, lowering.first_node());
  return std::make_unique<MatMulKernel>(lowering, lowering.first_node());
}

}  // namespace neurun::core::cpu
