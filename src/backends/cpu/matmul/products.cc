#include "backends/cpu/matmul/products.h"

#include <algorithm>
#include <array>

#include "backends/cpu/int16_sums.h"
#include "backends/cpu/layers/integer_matrix.h"
#include "base/rounding.h"
#include "tensor/int16_factor.h"

namespace neurun::core::cpu {
namespace {

constexpr Index kStepBytes = 4;

class FloatProduct final : public MatrixProduct {
 public:
  explicit FloatProduct(const MatrixSizes& sizes) : m_(sizes) {}

  [[nodiscard]] Index scratch_bytes() const override {
    return m_.op.transpose_a ? m_.rows * m_.depth * kStepBytes : 0;
  }

  const std::byte* prepare_left(const std::byte* left, std::byte* scratch) const override {
    if (!m_.op.transpose_a) return left;
    m_.kernels.transpose(left, m_.rows * kStepBytes, m_.depth, m_.rows, scratch,
                         m_.depth * kStepBytes);
    return scratch;
  }

  const std::byte* pack(const Panel& panel, const std::byte* right, std::byte* packed,
                        std::byte* /*spare*/) const override {
    if (m_.op.transpose_b) {
      pack_columns(m_.kernels, panel, right, m_.depth * kStepBytes, m_.depth, packed);
    } else {
      pack_float_rows(m_.kernels, panel, right, m_.columns * kStepBytes, m_.depth, packed);
    }
    return packed;
  }

  void multiply(const std::byte* left, const Panel& panel, const std::byte* packed,
                std::byte* product, std::byte* /*scratch*/) const override {
    m_.kernels.gemm({.rows = plain_rows(left, m_.rows, m_.depth * kStepBytes, m_.depth),
                     .panel = {packed, panel.width, nullptr},
                     .bias = nullptr,
                     .out = product + panel.first * kStepBytes,
                     .out_stride = m_.columns * kStepBytes,
                     .finish = kNoClamp});
  }

 private:
  const MatrixSizes& m_;
};

/// Too few rows to pay for packing the columns, so those are read in place, as dot products.
class DotProducts final : public MatrixProduct {
 public:
  explicit DotProducts(const MatrixSizes& sizes)
      : m_(sizes), padded_(round_up(m_.depth, m_.kernels.lanes)) {}

  static bool suit(const MatrixSizes& m) {
    return m.rows <= 4 && m.op.transpose_b && !m.op.transpose_a && !m.is_right_constant &&
           m.depth >= m.kernels.lanes;
  }

  [[nodiscard]] Index scratch_bytes() const override { return m_.rows * padded_ * kStepBytes; }

  const std::byte* prepare_left(const std::byte* left, std::byte* scratch) const override {
    pack_narrow_runs(m_.kernels, left, m_.rows, m_.depth, scratch);
    return scratch;
  }

  const std::byte* pack(const Panel& panel, const std::byte* right, std::byte* /*packed*/,
                        std::byte* /*spare*/) const override {
    return right + panel.first * m_.depth * kStepBytes;
  }

  void multiply(const std::byte* left, const Panel& panel, const std::byte* packed,
                std::byte* product, std::byte* /*scratch*/) const override {
    for (Index row = 0; row < m_.rows; ++row) {
      m_.kernels.narrow_gemm(
          {.rows = plain_rows(packed, panel.width, m_.depth * kStepBytes, m_.depth),
           .panel = {left + row * padded_ * kStepBytes, 1, nullptr},
           .bias = nullptr,
           .out = product + (row * m_.columns + panel.first) * kStepBytes,
           .out_stride = kStepBytes,
           .finish = kNoClamp});
    }
  }

 private:
  const MatrixSizes& m_;
  Index padded_;
};

/// As the integer convolution, on the elements as they are stored. The scratch holds the left rows,
/// their biases and a transposed copy. A packed panel is followed by its columns' biases.
class ByteProduct final : public MatrixProduct {
 public:
  explicit ByteProduct(const MatrixSizes& sizes)
      : m_(sizes),
        loops_(m_.kernels.integer),
        groups_(ceil_div(m_.depth, loops_.group)),
        column_size_(round_up(m_.depth, std::max(loops_.group, kStepBytes))),
        right_flip_(flip_to_unsigned(m_.b.dtype) ^ 0x80U),
        right_zero_(m_.b.quant.zero_point - right_flip_),
        left_size_(round_up(m_.rows * m_.depth * loops_.element_size + 64, 64)),
        row_biases_size_((m_.rows + 2 * m_.kernels.lanes) * kStepBytes),
        finish_(finish_for(m_.out)) {
    const float a = m_.a.quant.scale;
    const float b = m_.b.quant.scale;
    scales_.fill(m_.out.is_quantized() ? rescale_factor(double{a} * b, m_.out.quant.scale) : a * b);
  }

  [[nodiscard]] Index scratch_bytes() const override {
    return left_size_ + row_biases_size_ + (m_.op.transpose_a ? m_.rows * m_.depth : 0);
  }

  const std::byte* prepare_left(const std::byte* left, std::byte* scratch) const override {
    if (m_.op.transpose_a) {
      std::byte* turned = scratch + left_size_ + row_biases_size_;
      m_.kernels.transpose_bytes(left, m_.rows, m_.depth, m_.rows, turned, m_.depth);
      left = turned;
    }
    loops_.convert(left, m_.rows * m_.depth, flip_for(m_.a.dtype, loops_), scratch);
    if (right_zero_ != 0)
      loops_.sum_rows(rows_at(scratch, m_.depth), -right_zero_, row_biases(scratch));
    return scratch;
  }

  const std::byte* pack(const Panel& panel, const std::byte* right, std::byte* packed,
                        std::byte* spare) const override {
    std::byte* second_half = spare + m_.panel_size() / 2;
    const std::byte* columns = right + panel.first * m_.depth;
    if (!m_.op.transpose_b) {
      m_.kernels.transpose_bytes(right + panel.first, m_.columns, m_.depth, panel.width,
                                 second_half, m_.depth);
      columns = second_half;
    }
    auto* biases = reinterpret_cast<std::int32_t*>(packed + weights_size(panel));
    std::fill_n(biases, panel.vectors * m_.kernels.lanes, 0);
    const Index left_zero = converted(m_.a.quant.zero_point, m_.a.dtype, loops_);
    for (Index i = 0; i < panel.width; ++i) {
      std::byte* to = spare + i * column_size_;
      std::fill(to + m_.depth, to + column_size_, std::byte{0});
      const Index sum = copy_as_signed(columns + i * m_.depth, m_.depth, right_flip_, to);
      biases[i] = static_cast<std::int32_t>(left_zero * (m_.depth * right_zero_ - sum));
    }
    const std::byte* signed_columns = spare;
    pack_integer_columns(m_.kernels, loops_.group, panel, signed_columns, groups_, second_half,
                         packed);
    return packed;
  }

  void multiply(const std::byte* left, const Panel& panel, const std::byte* packed,
                std::byte* product, std::byte* scratch) const override {
    static constexpr PanelTerms kZeros{};
    const Index size = element_size(m_.out);
    loops_.multiply({.rows = rows_at(left, groups_),
                     .panel = {packed, panel.width, nullptr},
                     .bias = reinterpret_cast<const std::int32_t*>(packed + weights_size(panel)),
                     .row_bias = right_zero_ != 0 ? row_biases(scratch) : nullptr,
                     .scales = scales_.data(),
                     .out = product + panel.first * size,
                     .out_stride = m_.columns * size,
                     .finish = finish_,
                     .float_bias = m_.out.is_quantized() ? nullptr : kZeros.data()});
  }

 private:
  /// For the widest panel of any instruction set.
  using PanelTerms = std::array<float, 64>;

  [[nodiscard]] simd::GemmRows rows_at(const std::byte* left, Index run) const {
    return plain_rows(left, m_.rows, m_.depth * loops_.element_size, run);
  }
  [[nodiscard]] std::int32_t* row_biases(std::byte* scratch) const {
    return reinterpret_cast<std::int32_t*>(scratch + left_size_);
  }
  [[nodiscard]] Index weights_size(const Panel& panel) const {
    return panel.vectors * m_.kernels.lanes * column_size_;
  }

  const MatrixSizes& m_;
  const simd::IntegerGemmKernels& loops_;
  Index groups_;
  Index column_size_;
  std::uint8_t right_flip_;
  std::int32_t right_zero_;
  Index left_size_;
  Index row_biases_size_;
  simd::Finish finish_;
  PanelTerms scales_{};
};

/// Two int16 products could overflow a sum, so the left side's low and high bytes are rows apart.
/// The scratch holds those rows, their sums, and then the totals.
class Int16Product final : public MatrixProduct {
 public:
  explicit Int16Product(const MatrixSizes& sizes)
      : m_(sizes),
        sums_stride_(m_.kernels.most_panel_vectors * m_.kernels.lanes),
        left_size_(round_up(2 * m_.rows * m_.steps * kStepBytes, 64)),
        sums_size_(2 * m_.rows * sums_stride_ * kStepBytes),
        factor_(int16_layer_factor(m_.a, m_.b, 0, m_.out)),
        bounds_(m_.out) {}

  [[nodiscard]] Index scratch_bytes() const override { return left_size_ + 2 * sums_size_; }

  const std::byte* prepare_left(const std::byte* left, std::byte* scratch) const override {
    copy_lines(left, m_.op.transpose_a ? m_.rows : 0, {0, m_.rows}, scratch);
    const Index count = m_.rows * 2 * m_.steps;
    auto* low = reinterpret_cast<std::int16_t*>(scratch);
    for (Index i = 0; i < count; ++i) {
      const int high = (low[i] + 128) >> 8;
      low[count + i] = static_cast<std::int16_t>(high);
      low[i] = static_cast<std::int16_t>(low[i] - 256 * high);
    }
    return scratch;
  }

  const std::byte* pack(const Panel& panel, const std::byte* right, std::byte* packed,
                        std::byte* spare) const override {
    copy_lines(right, m_.op.transpose_b ? 0 : m_.columns, {panel.first, panel.first + panel.width},
               spare);
    pack_columns(m_.kernels, panel.alone(), spare, m_.steps * kStepBytes, m_.steps, packed);
    return packed;
  }

  void multiply(const std::byte* left, const Panel& panel, const std::byte* packed,
                std::byte* product, std::byte* scratch) const override {
    constexpr Index kMostSteps = 255;
    const Index count = m_.rows * sums_stride_;
    auto* totals = reinterpret_cast<Index*>(scratch + left_size_ + sums_size_);
    std::fill_n(totals, count, 0);
    for (Index step = 0; step < m_.steps; step += kMostSteps) {
      const std::int32_t* sums =
          sum(left, panel, packed, {step, std::min(step + kMostSteps, m_.steps)}, scratch);
      for (Index i = 0; i < count; ++i) totals[i] += sums[i] + 256 * Index{sums[count + i]};
    }
    for (Index row = 0; row < m_.rows; ++row) {
      auto* out = reinterpret_cast<std::int16_t*>(product) + row * m_.columns + panel.first;
      for (Index i = 0; i < panel.width; ++i)
        out[i] = round_to_int16(totals[row * sums_stride_ + i], factor_, bounds_);
    }
  }

 private:
  /// Over some of the steps.
  const std::int32_t* sum(const std::byte* left, const Panel& panel, const std::byte* packed,
                          Range steps, std::byte* scratch) const {
    std::byte* sums = scratch + left_size_;
    m_.kernels.multiply_shorts(
        {plain_rows(left + steps.begin * kStepBytes, 2 * m_.rows, m_.steps * kStepBytes,
                    steps.size()),
         {packed + steps.begin * panel.vectors * m_.kernels.lanes * kStepBytes, panel.width,
          nullptr},
         nullptr,
         nullptr,
         nullptr,
         sums,
         sums_stride_ * kStepBytes,
         {}});
    return reinterpret_cast<const std::int32_t*>(sums);
  }

  /// Lines of `depth` elements, padded to whole steps. They are the matrix's rows, or if `across`
  /// is not zero, its so many columns.
  void copy_lines(const std::byte* matrix, Index across, Range lines, std::byte* to) const {
    const auto* elements = reinterpret_cast<const std::int16_t*>(matrix);
    auto* line = reinterpret_cast<std::int16_t*>(to);
    for (Index i = lines.begin; i < lines.end; ++i, line += 2 * m_.steps) {
      line[2 * m_.steps - 1] = 0;
      if (across == 0) {
        std::copy_n(elements + i * m_.depth, m_.depth, line);
      } else {
        for (Index k = 0; k < m_.depth; ++k) line[k] = elements[k * across + i];
      }
    }
  }

  const MatrixSizes& m_;
  Index sums_stride_;
  Index left_size_;
  Index sums_size_;
  double factor_;
  Requantizer bounds_;
};

/// As MatrixSizes::steps.
Index steps_for(DType dtype, Index depth) {
  if (is_8_bit(dtype)) return 2 * round_up(depth, 2 * kStepBytes) / kStepBytes;
  return dtype == DType::kInt16 ? ceil_div(depth, 2) : depth;
}

}  // namespace

MatrixSizes::MatrixSizes(const Lowering& lowering, const Node& node)
    : op(*node.op.as<ops::BatchMatMul>()),
      a(lowering.type(node.inputs[0])),
      b(lowering.type(node.inputs[1])),
      out(lowering.type(node.outputs[0])),
      rows(out.shape[out.shape.rank() - 2]),
      columns(out.shape.last()),
      depth(a.shape[a.shape.rank() - (op.transpose_a ? 2 : 1)]),
      is_right_constant(constant_input(lowering.graph(), node, 1) != nullptr),
      steps(steps_for(a.dtype, depth)),
      kernels(lowering.kernels.for_products(columns)) {}

std::unique_ptr<const MatrixProduct> make_matrix_product(const MatrixSizes& sizes) {
  if (is_8_bit(sizes.a.dtype)) return std::make_unique<ByteProduct>(sizes);
  if (sizes.a.dtype == DType::kInt16) return std::make_unique<Int16Product>(sizes);
  if (DotProducts::suit(sizes)) return std::make_unique<DotProducts>(sizes);
  return std::make_unique<FloatProduct>(sizes);
}

}  // namespace neurun::core::cpu
