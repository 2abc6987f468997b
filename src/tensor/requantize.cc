#include "tensor/requantize.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace neurun::core {
namespace {

std::int32_t quantize_bound(float bound, const TensorType& type) {
  const IntegerRange range = range_of(type.dtype);
  const double stored = double{std::round(bound / type.quant.scale)} + type.quant.zero_point;
  const double highest = std::min<double>(static_cast<double>(range.max), INT32_MAX);
  const double lowest = std::max<double>(static_cast<double>(range.min), INT32_MIN);
  return static_cast<std::int32_t>(std::fmin(std::fmax(stored, lowest), highest));
}

}  // namespace

std::string to_string(const Clamp& clamp) { return fmt::format("[{},{}]", clamp.min, clamp.max); }

float rescale_factor(double numerator, double denominator) {
  // Far above any useful factor, and low enough that no product with an int64 overflows a float.
  constexpr double kLargest = 0x1p60;
  return static_cast<float>(std::fmin(numerator / denominator, kLargest));
}

Requantizer::Requantizer(const TensorType& output, Clamp clamp)
    : zero_point(output.quant.zero_point),
      min(quantize_bound(clamp.min, output)),
      max(quantize_bound(clamp.max, output)) {}

std::int32_t Requantizer::operator()(float scaled) const {
  const double stored = double{std::nearbyint(scaled)} + zero_point;
  return static_cast<std::int32_t>(std::fmin(std::fmax(stored, min), max));
}

}  // namespace neurun::core
