// The two kinds of arithmetic that reference code does: int64 for plain integers and bools, which
// is exact and wraps, and double for floats and for the real values of quantized tensors.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>
#include <vector>

#include "ops/support/layout.h"
#include "tensor/requantize.h"
#include "tensor/values.h"

namespace neurun::core::ops {

/// Integers without quantization, and bools.
bool is_exact(const TensorType& type);
/// Quantized per tensor in 8 or 16 bits: what the rule of requantize.h is for.
bool is_narrow_quantized(const TensorType& type);

/// Calls `f` with a zero of the type to compute in.
void with_number_type(bool exact, auto&& f) { exact ? f(std::int64_t{}) : f(double{}); }

/// The same for an operation that also takes uint64, which is a third kind.
void with_number_type(const TensorType& type, auto&& f) {
  type.dtype == DType::kUInt64 ? f(std::uint64_t{}) : with_number_type(is_exact(type), f);
}

template <class T>
std::vector<T> read_numbers(TensorView tensor) {
  if constexpr (std::is_unsigned_v<T>) {
    return {tensor.as<T>().begin(), tensor.as<T>().end()};
  } else if constexpr (std::is_integral_v<T>) {
    return read_integers(tensor);
  } else {
    return read_reals(tensor);
  }
}
inline void write_numbers(MutableView tensor, const std::vector<std::int64_t>& values) {
  write_integers(tensor, values);
}
inline void write_numbers(MutableView tensor, const std::vector<std::uint64_t>& values) {
  write_integers(tensor, std::vector<std::int64_t>(values.begin(), values.end()));
}
inline void write_numbers(MutableView tensor, const std::vector<double>& values) {
  write_reals(tensor, values);
}

template <class T>
std::vector<T> read_broadcast(TensorView tensor, const Shape& shape) {
  if (tensor.shape() == shape) return read_numbers<T>(tensor);
  return Layout(tensor.shape()).broadcast_to(shape).pick(read_numbers<T>(tensor));
}

/// Lets `f` rewrite each line of the input along an axis, and stores the lines in the output.
template <class T>
void rewrite_lines(TensorView input, int axis, MutableView output, auto&& f) {
  const Layout lines = Layout(input.shape()).move_to_end(axis);
  const bool is_in_order = axis == input.shape().rank() - 1;
  std::vector<T> values = read_numbers<T>(input);
  if (!is_in_order) values = lines.pick(values);
  const auto length = static_cast<std::size_t>(input.shape()[axis]);
  for (std::size_t start = 0; start < values.size(); start += length) {
    f(std::span(values).subspan(start, length));
  }
  if (!is_in_order) values = lines.put_back(values);
  write_numbers(output, values);
}

/// As partition_point(), but without the branches, which a search guesses wrong half of the time.
template <class T>
std::int64_t count_leading(std::span<const T> sorted, auto holds) {
  std::int64_t first = 0;
  for (std::int64_t count = std::ssize(sorted); count > 1; count -= count / 2)
    first += static_cast<std::int64_t>(holds(sorted[first + count / 2])) * (count / 2);
  return sorted.empty() ? 0 : first + static_cast<std::int64_t>(holds(sorted[first]));
}

/// stored - zero point, for each element.
std::vector<double> read_centered(TensorView tensor);
/// Clamps real values and stores them.
void write_clamped(MutableView tensor, std::vector<double> values, Clamp clamp);
/// Stores the Requantizer of scaled(index) in each element.
void write_requantized(MutableView tensor, Clamp clamp, FunctionRef<float(std::size_t)> scaled);

/// Calls f(element index, scale, zero point) for each element of a quantized tensor.
void for_each_scale(const TensorType& type, auto&& f) {
  const int axis = type.quant.per_axis ? type.quant.per_axis->axis : -1;
  const std::int64_t channels = axis < 0 ? 1 : type.shape[axis];
  const std::int64_t inner = type.shape.product(axis + 1, type.shape.rank());
  const std::int64_t count = type.shape.elements();
  for (std::int64_t start = 0; start < count; start += inner) {
    const std::int64_t channel = start / inner % channels;
    const float scale = type.quant.scale_at(channel);
    const std::int32_t zero_point = type.quant.zero_point_at(channel);
    for (std::int64_t i = start; i < start + inner; ++i)
      f(static_cast<std::size_t>(i), scale, zero_point);
  }
}

/// Truncates and saturates; NaN becomes zero.
std::int64_t to_integer(double value);
std::int64_t clamp_integer(std::int64_t value, Clamp clamp);

/// Whether `value` takes the place of `best` in a search for the first largest or smallest element.
/// As in NumPy, a NaN beats every number in both.
template <class T>
bool beats(T value, T best, bool largest) {
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(value)) return !std::isnan(best);
  }
  return largest ? value > best : value < best;
}
template <class T>
T maximum(T a, T b) {
  return beats(b, a, true) ? b : a;
}
template <class T>
T minimum(T a, T b) {
  return beats(b, a, false) ? b : a;
}

constexpr double plus(double a, double b) { return a + b; }
constexpr double minus(double a, double b) { return a - b; }
constexpr double times(double a, double b) { return a * b; }
constexpr std::uint64_t plus(std::uint64_t a, std::uint64_t b) { return a + b; }
constexpr std::uint64_t minus(std::uint64_t a, std::uint64_t b) { return a - b; }
constexpr std::uint64_t times(std::uint64_t a, std::uint64_t b) { return a * b; }
constexpr std::int64_t plus(std::int64_t a, std::int64_t b) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(a) + static_cast<std::uint64_t>(b));
}
constexpr std::int64_t minus(std::int64_t a, std::int64_t b) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(a) - static_cast<std::uint64_t>(b));
}
constexpr std::int64_t times(std::int64_t a, std::int64_t b) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b));
}
constexpr std::int64_t negated(std::int64_t value) { return minus(std::int64_t{0}, value); }

}  // namespace neurun::core::ops
