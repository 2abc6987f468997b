#include "ops/recurrent/real_math.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "ops/support/hybrid.h"

namespace neurun::core::ops {
namespace {

template <class T>
std::int64_t centred_dot(std::span<const std::int16_t> steps, const T* weights,
                         std::int64_t zero_point) {
  std::int64_t sum = 0;
  for (std::size_t i = 0; i < steps.size(); ++i) sum += steps[i] * (weights[i] - zero_point);
  return sum;
}

}  // namespace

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

float activate(CellFunction function, float value) {
  const auto [kind, alpha, beta] = function;
  switch (kind) {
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
    case CellActivation::kAffine:
      return alpha * value + beta;
    case CellActivation::kLeakyRelu:
      return value < 0 ? alpha * value : value;
    case CellActivation::kThresholdedRelu:
      return value <= alpha ? 0 : value;
    case CellActivation::kScaledTanh:
      return alpha * std::tanh(beta * value);
    case CellActivation::kHardSigmoid:
      return std::clamp(alpha * value + beta, 0.0F, 1.0F);
    case CellActivation::kElu:
      return value < 0 ? alpha * std::expm1(value) : value;
    case CellActivation::kSoftsign:
      return value / (1 + std::abs(value));
    case CellActivation::kSoftplus:
      return std::max(value, 0.0F) + std::log1p(std::exp(-std::abs(value)));
    case CellActivation::kNone:
      break;
  }
  return value;
}

void activate(CellFunction function, std::span<float> values) {
  for (float& value : values) value = activate(function, value);
}

float clip_magnitude(float value, float limit) {
  return limit > 0 ? std::clamp(value, -limit, limit) : value;
}

std::span<const std::int32_t> optional_lengths(const EvalContext& context, std::size_t input) {
  if (!context.has(input)) return {};
  return context.input(input).as<std::int32_t>();
}

std::vector<float> first_state(const EvalContext& context, std::size_t state, std::size_t output,
                               std::span<const std::int32_t> lengths) {
  std::vector<float> values = optional_floats(context, state).copy();
  values.resize(context.output(output).size());
  for (std::size_t batch = 0; batch < lengths.size(); ++batch) {
    if (lengths[batch] == 0)
      std::ranges::fill(row_of(values, batch, values.size() / lengths.size()), 0.0F);
  }
  return values;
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
  if (is_8_bit(tensor.dtype()) && !diagonal_ && quantization != InputQuantization::kNone) {
    stored_ = tensor;
  } else {
    reals_ = Floats(tensor);
  }
}

void Weights::add_product(const Signal& signal, std::span<float> sums) const {
  if (empty()) return;
  const std::size_t width = signal.reals_.size();
  for (std::size_t row = 0; row < sums.size(); ++row) {
    if (stored_) {
      const auto channel = static_cast<std::int64_t>(row);
      const std::int32_t zero_point = stored_->quant().zero_point_at(channel);
      const std::int64_t sum =
          stored_->dtype() == DType::kInt8
              ? centred_dot(signal.steps_, &stored_->as<std::int8_t>()[row * width], zero_point)
              : centred_dot(signal.steps_, &stored_->as<std::uint8_t>()[row * width], zero_point);
      const float scale = signal.scale_ * stored_->quant().scale_at(channel);
      sums[row] += static_cast<float>(sum) * scale;
    } else if (diagonal_) {
      sums[row] += reals_[row] * signal.reals_[row];
    } else {
      sums[row] += dot(signal.reals_, reals_.row(row, width).data());
    }
  }
}

}  // namespace neurun::core::ops
