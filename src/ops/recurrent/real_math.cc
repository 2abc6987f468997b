#include "ops/recurrent/real_math.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "ops/recurrent/fixed_point.h"
#include "ops/support/hybrid.h"

namespace neurun::core::ops {

float dot(std::span<const float> a, const float* b) {
  // Separate sums, in a fixed order, let the compiler use vectors without changing the result.
  constexpr std::size_t kLanes = 16;
  std::array<float, kLanes> lanes{};
  std::size_t i = 0;
  for (; i + kLanes <= a.size(); i += kLanes) {
#pragma GCC unroll 16
    for (std::size_t lane = 0; lane < kLanes; ++lane) lanes[lane] += a[i + lane] * b[i + lane];
  }
  std::array<float, 4> quarter;
  for (std::size_t k = 0; k < 4; ++k) {
    quarter[k] = (lanes[k] + lanes[k + 4]) + (lanes[k + 8] + lanes[k + 12]);
  }
  float sum = (quarter[0] + quarter[1]) + (quarter[2] + quarter[3]);
  for (; i < a.size(); ++i) sum += a[i] * b[i];
  return sum;
}

float activate(CellActivation activation, float value) {
  switch (activation) {
    case CellActivation::kRelu:
      return std::max(value, 0.0F);
    case CellActivation::kRelu1:
      return std::clamp(value, -1.0F, 1.0F);
    case CellActivation::kRelu6:
      return std::clamp(value, 0.0F, 6.0F);
    case CellActivation::kTanh:
      return std::tanh(value);
    case CellActivation::kSignBit:
      return std::signbit(value) ? 1 : 0;
    case CellActivation::kSigmoid:
      return 1 / (1 + std::exp(-value));
    case CellActivation::kNone:
      break;
  }
  return value;
}

void activate(CellActivation activation, std::span<float> values) {
  for (float& value : values) value = activate(activation, value);
}

Floats optional_floats(const EvalContext& context, std::size_t input) {
  return context.has(input) ? Floats(context.input(input)) : Floats();
}

void start_from_bias(const Floats& bias, std::span<float> sums) {
  std::fill(std::ranges::copy(bias.all(), sums.begin()).out, sums.end(), 0.0F);
}

Signal::Signal(std::size_t width, InputQuantization quantization)
    : quantization_(quantization), steps_(quantization == InputQuantization::kNone ? 0 : width) {}

void Signal::set(std::span<const float> values) {
  reals_ = values;
  if (!steps_.empty()) scale_ = quantize_steps(values, quantization_, steps_);
}

Weights::Weights(const EvalContext& context, std::size_t input, InputQuantization quantization) {
  if (!context.has(input)) return;
  const TensorView tensor = context.input(input);
  diagonal_ = tensor.shape().rank() == 1;
  if (tensor.dtype() == DType::kInt8 && !diagonal_ && quantization != InputQuantization::kNone) {
    int8_ = tensor;
  } else {
    reals_ = Floats(tensor);
  }
}

void Weights::add_product(const Signal& signal, std::span<float> sums) const {
  if (empty()) return;
  const std::size_t width = signal.reals_.size();
  for (std::size_t row = 0; row < sums.size(); ++row) {
    if (int8_) {
      const std::int64_t sum = dot(signal.steps_, int8_->as<std::int8_t>().data() + row * width);
      const float scale = signal.scale_ * int8_->quant().scale_at(static_cast<std::int64_t>(row));
      sums[row] += static_cast<float>(sum) * scale;
    } else if (diagonal_) {
      sums[row] += reals_[row] * signal.reals_[row];
    } else {
      sums[row] += dot(signal.reals_, reals_.row(row, width).data());
    }
  }
}

}  // namespace neurun::core::ops
