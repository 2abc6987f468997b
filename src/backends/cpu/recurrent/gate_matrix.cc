#include "backends/cpu/recurrent/gate_matrix.h"

#include <algorithm>
#include <numeric>

#include "backends/cpu/layers/hybrid_steps.h"
#include "backends/cpu/layers/integer_matrix.h"
#include "base/error.h"
#include "base/lazy_storage.h"
#include "base/rounding.h"
#include "base/thread_pool.h"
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
        panels_(cut_into_panels(kernels_, true, columns_)),
        biases_(joined<float>(biases)) {
    biases_.resize(columns_ + kernels_.lanes);
    const auto pack = [&](std::byte* packed) {
      const std::vector<float> all = joined<float>(weights);
      for (const Panel& panel : panels_) {
        pack_columns(kernels_, panel, reinterpret_cast<const std::byte*>(all.data()),
                     depth_ * kWordSize, depth_, packed + panel.vectors_before * vector_size_);
      }
    };
    packed_ = lowering.request.weights.pack(
        bytes_of(weights), fmt::format("gates {} {}", kernels_.isa, weights[0]->type),
        total_vectors(panels_) * vector_size_, pack);
  }

  [[nodiscard]] Index panels() const override { return std::ssize(panels_); }
  [[nodiscard]] Index scratch_bytes(Index /*rows*/) const override { return 0; }
  void prepare(const GateRows& /*rows*/) const override {}

  void multiply(const GateRows& rows, Index index, Range working_on) const override {
    const Panel& panel = panels_[index];
    std::byte* sums = rows.sums + panel.first * kWordSize;
    // A row or two are done with each weight before another could be fetched.
    const bool fetches = rows.count > 2 && !rows.goes_backwards;
    kernels_.gemm({.rows = plain_rows(rows.in, rows.count, rows.in_stride, depth_),
                   .panel = {packed_->data() + panel.vectors_before * vector_size_, panel.width,
                             fetches ? upcoming_weights(*packed_, panels_, vector_size_, index,
                                                        working_on, rows.count)
                                     : nullptr},
                   .bias = rows.adds ? nullptr : &biases_[panel.first],
                   .out = sums,
                   .out_stride = rows.sums_stride,
                   .addend = rows.adds ? sums : nullptr,
                   .addend_stride = rows.sums_stride,
                   .finish = kNoClamp});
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

/// Int8 rows and 8-bit weights. The scratch starts with the rows as the loops read them.
class ByteGates : public GateMatrix {
 public:
  ByteGates(const Lowering& lowering, const Tensors& weights)
      : kernels(lowering.kernels.widest()),
        columns(std::ssize(weights) * weights[0]->type.shape[0]),
        depth(weights[0]->type.shape[1]),
        matrix(lowering, kernels, kernels.integer, weights, 1, 1, depth) {}

  [[nodiscard]] Index panels() const override { return std::ssize(matrix.panels()); }
  [[nodiscard]] Index scratch_bytes(Index rows) const override {
    return round_up(rows * depth * kernels.integer.element_size + 2 * kWordSize, 64);
  }

 protected:
  void convert(const std::byte* bytes, Index stride, const GateRows& rows) const {
    const Index together = stride == depth ? rows.count : 1;
    for (Index row = 0; row < rows.count; row += together) {
      kernels.integer.convert(bytes + row * stride, together * depth,
                              flip_for(DType::kInt8, kernels.integer),
                              rows.scratch + row * depth * kernels.integer.element_size);
    }
  }

  void multiply_panel(const GateRows& rows, Index index, Range panels, const std::int32_t* biases,
                      std::byte* sums, Index sums_stride) const {
    const Index first = matrix.panels()[index].first;
    kernels.integer.multiply(
        {plain_rows(rows.scratch, rows.count, depth * kernels.integer.element_size,
                    matrix.groups_per_run()),
         matrix.panel(index, panels, rows.count),
         biases != nullptr ? biases + first : nullptr,
         nullptr,
         nullptr,
         sums + first * kWordSize,
         sums_stride,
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

  void prepare(const GateRows& rows) const override { convert(rows.in, rows.in_stride, rows); }

  void multiply(const GateRows& rows, Index index, Range working_on) const override {
    multiply_panel(rows, index, working_on, biases_.data(), rows.sums, rows.sums_stride);
  }

 private:
  std::vector<std::int32_t> biases_;
};

class HybridGates final : public ByteGates {
 public:
  HybridGates(const Lowering& lowering, const Tensors& weights, const Tensors& biases,
              ops::InputQuantization quantization)
      : ByteGates(lowering, weights), quantization_(quantization), biases_(joined<float>(biases)) {
    biases_.resize(columns);
    for (const Value* tensor : weights) {
      const TensorType& type = tensor->type;
      for (Index i = 0; i < type.shape[0]; ++i) {
        scales_.push_back(type.quant.scale_at(i));
        const std::int32_t zero = type.quant.zero_point_at(i) + flip_to_unsigned(type.dtype) - 128;
        zeros_.push_back(static_cast<float>(zero) * scales_.back());
      }
    }
    if (std::ranges::all_of(zeros_, [](float zero) { return zero == 0; })) zeros_.clear();
  }

  [[nodiscard]] Index scratch_bytes(Index rows) const override {
    return steps_offset(rows) + rows * depth + kernels.lanes;
  }

  void prepare(const GateRows& rows) const override {
    std::byte* steps = rows.scratch + steps_offset(rows.count);
    const Image row{1, 1, depth, kWordSize, rows.in_stride};
    quantize_rows(kernels.hybrid, quantization_, row, rows.in, rows.count, meanings(rows), steps);
    convert(steps, depth, rows);
    for (Index i = 0; i < rows.count && !zeros_.empty(); ++i) {
      const auto* first = reinterpret_cast<const std::int8_t*>(steps) + i * depth;
      const auto [scale, zero_point] = meanings(rows)[i];
      totals(rows)[i] =
          scale * static_cast<float>(std::accumulate(first, first + depth, 0) - depth * zero_point);
    }
  }

  void multiply(const GateRows& rows, Index index, Range working_on) const override {
    std::byte* products = rows.scratch + ByteGates::scratch_bytes(rows.count);
    multiply_panel(rows, index, working_on, nullptr, products, columns * kWordSize);
    const Panel& panel = matrix.panels()[index];
    const Index at = panel.first * kWordSize;
    kernels.hybrid.scale_sums(
        {products + at, columns * kWordSize, rows.count, panel.width, meanings(rows),
         converted(0, DType::kInt8, kernels.integer), matrix.column_sums() + panel.first,
         &scales_[panel.first], rows.adds ? nullptr : &biases_[panel.first], rows.sums + at,
         rows.sums_stride},
        kNoClamp);
    for (Index row = 0; row < rows.count && !zeros_.empty(); ++row) {
      auto* sums = reinterpret_cast<float*>(rows.sums + row * rows.sums_stride);
      const float total = totals(rows)[row];
      for (Index i = panel.first; i < panel.first + panel.width; ++i) sums[i] -= total * zeros_[i];
    }
  }

 private:
  // After the converted rows come the products, the rows' meanings, their totals and their steps.
  [[nodiscard]] Index meanings_offset(Index rows) const {
    return ByteGates::scratch_bytes(rows) + rows * columns * kWordSize;
  }
  [[nodiscard]] Index steps_offset(Index rows) const {
    return meanings_offset(rows) + rows * (Index{sizeof(simd::StepMeaning)} + kWordSize);
  }
  [[nodiscard]] simd::StepMeaning* meanings(const GateRows& rows) const {
    return reinterpret_cast<simd::StepMeaning*>(rows.scratch + meanings_offset(rows.count));
  }
  [[nodiscard]] float* totals(const GateRows& rows) const {
    return reinterpret_cast<float*>(meanings(rows) + rows.count);
  }

  ops::InputQuantization quantization_;
  std::vector<float> biases_;
  std::vector<float> scales_;
  /// By how much each column's packed weights are too large. Empty if none are.
  std::vector<float> zeros_;
};

std::shared_ptr<const GateMatrix> make_gate_matrix(const Lowering& lowering,
                                                   const TensorType& input,
                                                   const GateConstants& constants) {
  const auto& [weights, biases, hybrid] = constants;
  if (input.dtype == DType::kInt8)
    return std::make_shared<IntegerGates>(lowering, input, weights, biases);
  if (is_8_bit(weights[0]->type.dtype))
    return std::make_shared<HybridGates>(lowering, weights, biases, hybrid);
  return std::make_shared<FloatGates>(lowering, weights, biases);
}

}  // namespace

Gates::Gates(const Lowering& lowering, Index variant, const TensorType& input,
             const GateConstants& constants, Index rows)
    : matrix_(lowering.prepare(lowering.first_node(), variant,
                               [&] { return make_gate_matrix(lowering, input, constants); })),
      rows_(rows) {
  const auto bytes =
      static_cast<double>(constants.weights.size() * constants.weights[0]->type.bytes());
  parts_ = std::min(lowering.threads_for(bytes * static_cast<double>(rows + 3) / 128),
                    matrix_->panels());
}

void Gates::multiply(ThreadPool& pool, const GateRows& rows) const {
  matrix_->prepare(rows);
  pool.for_each(parts_, [&](std::size_t part, int /*thread*/) {
    const Range panels = share_of(matrix_->panels(), static_cast<Index>(part), parts_);
    for (Index i = 0; i < panels.size(); ++i)
      matrix_->multiply(rows, rows.goes_backwards ? panels.end - 1 - i : panels.begin + i, panels);
  });
}

std::vector<const Value*> constant_inputs(const Graph& graph, const Node& node, std::size_t first,
                                          std::size_t last) {
  std::vector<const Value*> tensors;
  for (std::size_t input = first; input <= last; ++input)
    tensors.push_back(constant_input(graph, node, input));
  return tensors;
}

bool suits_float_cell(const Value* weights, ops::InputQuantization hybrid) {
  constexpr Index kDeepest = 1 << 14;
  if (weights == nullptr || weights->type.shape.rank() != 2) return false;
  const DType dtype = weights->type.dtype;
  return dtype == DType::kFloat32 || (is_8_bit(dtype) && hybrid != ops::InputQuantization::kNone &&
                                      weights->type.shape[1] <= kDeepest);
}

}  // namespace neurun::core::cpu
