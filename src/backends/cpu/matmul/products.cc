#include "backends/cpu/matmul/products.h"

#include <algorithm>

#include "backends/cpu/int16_sums.h"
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
      pack_float_columns(m_.kernels, panel, right, m_.depth * kStepBytes, m_.depth, packed);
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

/// On both operands less their zero points, as int16. The scratch holds the left lines, then sums.
class ShortProduct : public MatrixProduct {
 public:
  ShortProduct(const MatrixSizes& sizes, Index lines_per_row)
      : m(sizes),
        sums_stride(m.kernels.most_panel_vectors * m.kernels.lanes),
        lines_(m.rows * lines_per_row),
        left_size_(round_up(lines_ * m.steps * kStepBytes, 64)) {}

  [[nodiscard]] Index scratch_bytes() const override {
    return left_size_ + lines_ * sums_stride * kStepBytes;
  }

  const std::byte* prepare_left(const std::byte* left, std::byte* scratch) const override {
    centre_lines(m.a, left, m.op.transpose_a ? m.rows : 0, {0, m.rows}, scratch);
    return scratch;
  }

  const std::byte* pack(const Panel& panel, const std::byte* right, std::byte* packed,
                        std::byte* spare) const override {
    centre_lines(m.b, right, m.op.transpose_b ? 0 : m.columns,
                 {panel.first, panel.first + panel.width}, spare);
    pack_float_columns(m.kernels, panel.alone(), spare, m.steps * kStepBytes, m.steps, packed);
    return packed;
  }

 protected:
  /// Over some of the steps.
  const std::int32_t* sum(const std::byte* left, const Panel& panel, const std::byte* packed,
                          Range steps, std::byte* scratch) const {
    std::byte* sums = scratch + left_size_;
    m.kernels.multiply_shorts(
        {plain_rows(left + steps.begin * kStepBytes, lines_, m.steps * kStepBytes, steps.size()),
         {packed + steps.begin * panel.vectors * m.kernels.lanes * kStepBytes, panel.width,
          nullptr},
         nullptr,
         nullptr,
         nullptr,
         sums,
         sums_stride * kStepBytes,
         {}});
    return reinterpret_cast<const std::int32_t*>(sums);
  }

  const MatrixSizes& m;
  Index sums_stride;

 private:
  /// Lines of `depth` elements, padded to whole steps. They are the matrix's rows, or if `across`
  /// is not zero, its so many columns.
  void centre_lines(const TensorType& type, const std::byte* matrix, Index across, Range lines,
                    std::byte* to) const {
    const auto copy = [&]<class T>(const T* elements) {
      const Index depth = m.depth;
      const std::int32_t zero = type.quant.zero_point;
      auto* line = reinterpret_cast<std::int16_t*>(to);
      for (Index i = lines.begin; i < lines.end; ++i, line += 2 * m.steps) {
        line[2 * m.steps - 1] = 0;
        if (across == 0) {
          for (Index k = 0; k < depth; ++k)
            line[k] = static_cast<std::int16_t>(elements[i * depth + k] - zero);
        } else {
          for (Index k = 0; k < depth; ++k)
            line[k] = static_cast<std::int16_t>(elements[k * across + i] - zero);
        }
      }
    };
    if (type.dtype == DType::kInt16) {
      copy(reinterpret_cast<const std::int16_t*>(matrix));
    } else if (type.dtype == DType::kInt8) {
      copy(reinterpret_cast<const std::int8_t*>(matrix));
    } else {
      copy(reinterpret_cast<const std::uint8_t*>(matrix));
    }
  }

  Index lines_;
  Index left_size_;
};

class ByteProduct final : public ShortProduct {
 public:
  explicit ByteProduct(const MatrixSizes& sizes)
      : ShortProduct(sizes, 1),
        scale_(rescale_factor(double{m.a.quant.scale} * m.b.quant.scale, m.out.quant.scale)),
        finish_(finish_for(m.out)) {}

  void multiply(const std::byte* left, const Panel& panel, const std::byte* packed,
                std::byte* product, std::byte* scratch) const override {
    const std::int32_t* sums = sum(left, panel, packed, {0, m.steps}, scratch);
    for (Index row = 0; row < m.rows; ++row) {
      m.kernels.hybrid.requantize_sums(sums + row * sums_stride, panel.width, scale_, finish_,
                                       product + row * m.columns + panel.first);
    }
  }

 private:
  float scale_;
  simd::Finish finish_;
};

/// Two int16 products could overflow a sum, so the left side's low and high bytes are rows apart.
class Int16Product final : public ShortProduct {
 public:
  explicit Int16Product(const MatrixSizes& sizes)
      : ShortProduct(sizes, 2), factor_(int16_layer_factor(m.a, m.b, 0, m.out)), bounds_(m.out) {}

  [[nodiscard]] Index scratch_bytes() const override {
    return ShortProduct::scratch_bytes() + m.rows * sums_stride * Index{sizeof(Index)};
  }

  const std::byte* prepare_left(const std::byte* left, std::byte* scratch) const override {
    ShortProduct::prepare_left(left, scratch);
    const Index count = m.rows * 2 * m.steps;
    auto* low = reinterpret_cast<std::int16_t*>(scratch);
    for (Index i = 0; i < count; ++i) {
      const int high = (low[i] + 128) >> 8;
      low[count + i] = static_cast<std::int16_t>(high);
      low[i] = static_cast<std::int16_t>(low[i] - 256 * high);
    }
    return scratch;
  }

  void multiply(const std::byte* left, const Panel& panel, const std::byte* packed,
                std::byte* product, std::byte* scratch) const override {
    constexpr Index kMostSteps = 255;
    const Index count = m.rows * sums_stride;
    auto* totals = reinterpret_cast<Index*>(scratch + ShortProduct::scratch_bytes());
    std::fill_n(totals, count, 0);
    for (Index step = 0; step < m.steps; step += kMostSteps) {
      const std::int32_t* sums =
          sum(left, panel, packed, {step, std::min(step + kMostSteps, m.steps)}, scratch);
      for (Index i = 0; i < count; ++i) totals[i] += sums[i] + 256 * Index{sums[count + i]};
    }
    for (Index row = 0; row < m.rows; ++row) {
      auto* out = reinterpret_cast<std::int16_t*>(product) + row * m.columns + panel.first;
      for (Index i = 0; i < panel.width; ++i)
        out[i] = round_to_int16(totals[row * sums_stride + i], factor_, bounds_);
    }
  }

 private:
  double factor_;
  Requantizer bounds_;
};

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
      steps(out.is_quantized() ? ceil_div(depth, 2) : depth),
      kernels(lowering.kernels.for_products(columns)) {}

std::unique_ptr<const MatrixProduct> make_matrix_product(const MatrixSizes& sizes) {
  if (!sizes.out.is_quantized() && DotProducts::suit(sizes))
    return std::make_unique<DotProducts>(sizes);
  if (!sizes.out.is_quantized()) return std::make_unique<FloatProduct>(sizes);
  if (sizes.out.dtype == DType::kInt16) return std::make_unique<Int16Product>(sizes);
  return std::make_unique<ByteProduct>(sizes);
}

}  // namespace neurun::core::cpu
