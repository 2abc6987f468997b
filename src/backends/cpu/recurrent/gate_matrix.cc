#include "backends/cpu/recurrent/gate_matrix.h"

#include <cstring>

#include "backends/cpu/layers/hybrid_steps.h"
#include "backends/cpu/layers/integer_matrix.h"
#include "base/error.h"
#include "base/lazy_storage.h"
#include "base/rounding.h"
#include "weights/weight_store.h"

namespace neurun::core::cpu {
namespace {

constexpr Index kWordSize = 4;
using Tensors = std::vector<const Value*>;

template <class T>
std::vector<T> joined(const Tensors& tensors) {
  std::vector<T> all;
  for (const Value* tensor : tensors) {
    ByteReader reader(*tensor->constant);
    const std::span<const T> part = TensorView(tensor->type, reader.all()).as<T>();
    all.insert(all.end(), part.begin(), part.end());
  }
  return all;
}

class FloatGates final : public GateMatrix {
 public:
  FloatGates(const Lowering& lowering, const Tensors& weights, const Tensors& biases)
      : kernels_(lowering.kernels.widest()),
        columns_(std::ssize(weights) * weights[0]->type.shape[0]),
        depth_(weights[0]->type.shape[1]),
        vector_size_(depth_ * kernels_.lanes * kWordSize),
        panels_(cut_into_panels(kernels_, columns_)),
        biases_(joined<float>(biases)) {
    const auto pack = [&](std::byte* packed) {
      const std::vector<float> all = joined<float>(weights);
      for (const Panel& panel : panels_) {
        pack_float_columns(kernels_, panel, reinterpret_cast<const std::byte*>(all.data()),
                           depth_ * kWordSize, depth_,
                           packed + panel.vectors_before * vector_size_);
      }
    };
    packed_ = lowering.request.weights.pack(
        bytes_of(weights), fmt::format("gates {} {}", kernels_.isa, weights[0]->type),
        total_vectors(panels_) * vector_size_, pack);
  }

  [[nodiscard]] Index panels() const override { return std::ssize(panels_); }
  [[nodiscard]] Index scratch_bytes(Index /*rows*/) const override { return 0; }
  void prepare(const GateRows& /*rows*/) const override {}

  void multiply(const GateRows& rows, Range panels) const override {
    for (const Panel& panel : std::span(panels_).subspan(panels.begin, panels.size())) {
      std::byte* sums = rows.sums + panel.first * kWordSize;
      kernels_.gemm(
          {.rows = plain_rows(rows.in, rows.count, depth_ * kWordSize, depth_),
           .panel = {packed_->data() + panel.vectors_before * vector_size_, panel.width, nullptr},
           .bias = biases_.empty() ? nullptr : &biases_[panel.first],
           .out = sums,
           .out_stride = columns_ * kWordSize,
           .addend = biases_.empty() ? sums : nullptr,
           .addend_stride = columns_ * kWordSize,
           .finish = kNoClamp});
    }
  }

 private:
  const simd::Kernels& kernels_;
  Index columns_;
  Index depth_;
  Index vector_size_;
  std::vector<Panel> panels_;
  std::vector<float> biases_;
  std::shared_ptr<const Packed> packed_;
};

/// Int8 rows and weights. The scratch starts with the rows as the loops read them.
class ByteGates : public GateMatrix {
 public:
  ByteGates(const Lowering& lowering, const Tensors& weights)
      : kernels(lowering.kernels.widest()),
        columns(std::ssize(weights) * weights[0]->type.shape[0]),
        depth(weights[0]->type.shape[1]),
        matrix(lowering, kernels, kernels.integer, weights, 1, 1, depth) {}

  [[nodiscard]] Index panels() const override { return std::ssize(matrix.panels()); }
  [[nodiscard]] Index scratch_bytes(Index rows) const override {
    return round_up(rows * depth * kernels.integer.element_size + kWordSize, 64);
  }

 protected:
  void convert(const std::byte* bytes, const GateRows& rows) const {
    kernels.integer.convert(bytes, rows.count * depth, flip_for(DType::kInt8, kernels.integer),
                            rows.scratch);
  }

  void multiply_panel(const GateRows& rows, Index index, Range panels, const std::int32_t* biases,
                      std::byte* sums) const {
    const Index first = matrix.panels()[index].first;
    kernels.integer.multiply(
        {plain_rows(rows.scratch, rows.count, depth * kernels.integer.element_size,
                    matrix.groups_per_run()),
         matrix.panel(index, panels, rows.count),
         biases != nullptr ? biases + first : nullptr,
         nullptr,
         nullptr,
         sums + first * kWordSize,
         columns * kWordSize,
         {}});
  }

  const simd::Kernels& kernels;
  Index columns;
  Index depth;
  IntegerMatrix matrix;
};

class IntegerGates final : public ByteGates {
 public:
  IntegerGates(const Lowering& lowering, const TensorType& input, const Tensors& weights,
               const Tensors& biases)
      : ByteGates(lowering, weights), biases_(joined<std::int32_t>(biases)) {
    biases_.resize(columns);
    const Index zero = converted(input.quant.zero_point, input.dtype, kernels.integer);
    for (Index i = 0; i < columns; ++i) {
      biases_[i] = static_cast<std::int32_t>(biases_[i] - zero * matrix.column_sums()[i]);
    }
  }

  void prepare(const GateRows& rows) const override { convert(rows.in, rows); }

  void multiply(const GateRows& rows, Range panels) const override {
    for (Index i = panels.begin; i < panels.end; ++i)
      multiply_panel(rows, i, panels, biases_.data(), rows.sums);
  }

 private:
  std::vector<std::int32_t> biases_;
};

class HybridGates final : public ByteGates {
 public:
  HybridGates(const Lowering& lowering, const Tensors& weights, const Tensors& biases,
              ops::InputQuantization quantization)
      : ByteGates(lowering, weights), quantization_(quantization), biases_(joined<float>(biases)) {
    for (const Value* tensor : weights) {
      for (Index i = 0; i < tensor->type.shape[0]; ++i)
        scales_.push_back(tensor->type.quant.scale_at(i));
    }
  }

  [[nodiscard]] Index scratch_bytes(Index rows) const override {
    return steps_offset(rows) + rows * depth + kernels.lanes;
  }

  void prepare(const GateRows& rows) const override {
    std::byte* steps = rows.scratch + steps_offset(rows.count);
    const Image row{1, 1, depth, kWordSize, depth * kWordSize};
    quantize_rows(kernels.hybrid, quantization_, row, rows.in, rows.count, meanings(rows), steps);
    convert(steps, rows);
  }

  void multiply(const GateRows& rows, Range panels) const override {
    std::byte* products = rows.scratch + ByteGates::scratch_bytes(rows.count);
    for (Index index = panels.begin; index < panels.end; ++index) {
      multiply_panel(rows, index, panels, nullptr, products);
      const Panel& panel = matrix.panels()[index];
      const Index at = panel.first * kWordSize;
      kernels.hybrid.scale_sums(
          {products + at, columns * kWordSize, rows.count, panel.width, meanings(rows), 1,
           converted(0, DType::kInt8, kernels.integer), matrix.column_sums() + panel.first,
           &scales_[panel.first], biases_.empty() ? nullptr : &biases_[panel.first], rows.sums + at,
           columns * kWordSize},
          kNoClamp);
    }
  }

 private:
  // After the converted rows come the products, the rows' meanings and their steps.
  [[nodiscard]] Index meanings_offset(Index rows) const {
    return ByteGates::scratch_bytes(rows) + rows * columns * kWordSize;
  }
  [[nodiscard]] Index steps_offset(Index rows) const {
    return meanings_offset(rows) + rows * Index{sizeof(simd::StepMeaning)};
  }
  [[nodiscard]] simd::StepMeaning* meanings(const GateRows& rows) const {
    return reinterpret_cast<simd::StepMeaning*>(rows.scratch + meanings_offset(rows.count));
  }

  ops::InputQuantization quantization_;
  std::vector<float> biases_;
  std::vector<float> scales_;
};

}  // namespace

std::shared_ptr<const GateMatrix> make_gate_matrix(const Lowering& lowering,
                                                   const TensorType& input, const Tensors& weights,
                                                   const Tensors& biases,
                                                   ops::InputQuantization hybrid) {
  if (input.dtype == DType::kInt8)
    return std::make_shared<IntegerGates>(lowering, input, weights, biases);
  if (weights[0]->type.dtype == DType::kInt8)
    return std::make_shared<HybridGates>(lowering, weights, biases, hybrid);
  return std::make_shared<FloatGates>(lowering, weights, biases);
}

}  // namespace neurun::core::cpu
