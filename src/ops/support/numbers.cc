#include "ops/support/numbers.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "tensor/values.h"

namespace neurun::core::ops {

bool is_exact(const TensorType& type) {
  return type.dtype == DType::kBool || (is_integer(type.dtype) && !type.is_quantized());
}

bool is_narrow_quantized(const TensorType& type) {
  return type.is_quantized() && !type.quant.per_axis && size_of(type.dtype) <= 2;
}

std::vector<double> read_centered(TensorView tensor) {
  const TensorType stored{tensor.dtype(), tensor.shape()};
  std::vector<double> values = read_reals({stored, tensor.data()});
  for_each_scale(tensor.type(), [&](std::size_t i, float /*scale*/, std::int32_t zero_point) {
    values[i] -= zero_point;
  });
  return values;
}

void write_clamped(MutableView tensor, std::vector<double> values, Clamp clamp) {
  for (double& value : values) value = clamp.apply(value);
  write_reals(tensor, values);
}

void write_requantized(MutableView tensor, Clamp clamp, FunctionRef<float(std::size_t)> scaled) {
  const Requantizer requantize(tensor.type(), clamp);
  std::vector<std::int64_t> stored(tensor.size());
  for (std::size_t i = 0; i < stored.size(); ++i) stored[i] = requantize(scaled(i));
  write_integers(tensor, stored);
}

std::int64_t to_integer(double value) {
  if (std::isnan(value)) return 0;
  if (value >= 0x1p63) return std::numeric_limits<std::int64_t>::max();
  return static_cast<std::int64_t>(std::fmax(value, -0x1p63));
}

std::int64_t clamp_integer(std::int64_t value, Clamp clamp) {
  return std::min(std::max(value, to_integer(std::ceil(clamp.min))),
                  to_integer(std::floor(clamp.max)));
}

}  // namespace neurun::core::ops
