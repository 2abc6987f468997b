#include "tensor/values.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "base/error.h"

namespace neurun::core {
namespace {

/// Calls `f` with a value of the C++ type that stores `dtype`.
void with_integer_type(DType dtype, auto&& f) {
  switch (dtype) {
    case DType::kInt8:
      return f(std::int8_t{});
    case DType::kUInt8:
    case DType::kBool:
      return f(std::uint8_t{});
    case DType::kInt16:
      return f(std::int16_t{});
    case DType::kUInt16:
      return f(std::uint16_t{});
    case DType::kInt32:
      return f(std::int32_t{});
    case DType::kUInt32:
      return f(std::uint32_t{});
    case DType::kInt64:
      return f(std::int64_t{});
    case DType::kUInt64:
      return f(std::uint64_t{});
    default:
      fail(ErrorCode::kInvalidModel, "a {} tensor cannot be used here", dtype);
  }
}

/// Calls f(element index, scale, zero point) for each element of a quantized tensor.
void for_each_quantized(const TensorType& type, auto&& f) {
  const Shape& shape = type.shape;
  const int axis = type.quant.per_axis ? type.quant.per_axis->axis : -1;
  const std::int64_t channels = axis < 0 ? 1 : shape[axis];
  const std::int64_t inner = shape.product(axis + 1, shape.rank());
  const std::int64_t count = shape.elements();
  for (std::int64_t start = 0; start < count; start += inner) {
    const std::int64_t channel = start / inner % channels;
    const float scale = type.quant.scale_at(channel);
    const std::int32_t zero_point = type.quant.zero_point_at(channel);
    for (std::int64_t i = start; i < start + inner; ++i) {
      f(static_cast<std::size_t>(i), scale, zero_point);
    }
  }
}

template <class T>
T saturate(double whole) {
  using Limits = std::numeric_limits<T>;
  if constexpr (sizeof(T) <= 4)
    return static_cast<T>(std::min<double>(std::max<double>(whole, Limits::min()), Limits::max()));
  if (whole >= static_cast<double>(Limits::max())) return Limits::max();
  return whole <= static_cast<double>(Limits::min()) ? Limits::min() : static_cast<T>(whole);
}

/// x86's baseline has no instruction for nearbyint(), and a call is slow.
double round_to_even(double value) {
  constexpr double kShifter = 0x1.8p52;  // Adding it rounds to a whole number.
  if (std::abs(value) < 0x1p51) return value + kShifter - kShifter;
  return std::isnan(value) ? 0 : std::nearbyint(value);
}

std::uint16_t float_to_bfloat(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  if (std::isnan(value)) return static_cast<std::uint16_t>((bits >> 16U) | 0x40U);
  return static_cast<std::uint16_t>((bits + 0x7FFFU + ((bits >> 16U) & 1U)) >> 16U);
}

template <class From, class To>
void convert_each(std::span<From> from, To* to, auto convert) {
  for (std::size_t i = 0; i < from.size(); ++i) to[i] = convert(from[i]);
}

}  // namespace

float half_to_float(std::uint16_t bits) {
  const std::uint32_t sign = (bits & 0x8000U) << 16U;
  const std::uint32_t rest = (bits & 0x7FFFU) << 13U;
  // A subnormal is normalised by a subtraction of normal floats, which a run does not flush.
  const std::uint32_t if_subnormal = rest < 0x400U << 13U ? UINT32_MAX : 0U;
  const auto biased = std::bit_cast<float>(rest + (112U << 23U) + (if_subnormal & 1U << 23U));
  const auto excess = std::bit_cast<float>(if_subnormal & 113U << 23U);
  const auto magnitude = std::bit_cast<std::uint32_t>(biased - excess);
  const std::uint32_t special = rest >= 0x7C00U << 13U ? 0x7F800000U : 0U;
  return std::bit_cast<float>(sign | magnitude | special);
}

void widen_halves(std::span<const std::uint16_t> halves, float* floats) {
  constexpr std::size_t kPiece = 16;  // The compiler makes vectors of a loop of known length.
  std::size_t done = 0;
  for (; done + kPiece <= halves.size(); done += kPiece) {
    for (std::size_t i = 0; i < kPiece; ++i) floats[done + i] = half_to_float(halves[done + i]);
  }
  for (; done < halves.size(); ++done) floats[done] = half_to_float(halves[done]);
}

std::uint16_t float_to_half(float value) {
  const std::uint32_t sign = std::signbit(value) ? 0x8000U : 0U;
  const float magnitude = std::abs(value);
  std::uint32_t rest = 0;
  if (std::isnan(value)) {
    rest = 0x7E00U;
  } else if (magnitude >= 65520.0F) {
    rest = 0x7C00U;
  } else if (magnitude < 0x1p-14F) {
    rest = static_cast<std::uint32_t>(std::nearbyint(magnitude * 0x1p24F));
  } else {
    const std::uint32_t bits = std::bit_cast<std::uint32_t>(magnitude) - (112U << 23U);
    rest = (bits + 0xFFFU + ((bits >> 13U) & 1U)) >> 13U;
  }
  return static_cast<std::uint16_t>(sign | rest);
}

std::vector<double> read_reals(TensorView tensor) {
  std::vector<double> values(tensor.size());
  double* out = values.data();
  const auto widen = [](auto value) { return static_cast<double>(value); };
  switch (tensor.dtype()) {
    case DType::kFloat32:
      convert_each(tensor.as<float>(), out, widen);
      break;
    case DType::kFloat64:
      convert_each(tensor.as<double>(), out, widen);
      break;
    case DType::kFloat16:
      convert_each(tensor.as<std::uint16_t>(), out, half_to_float);
      break;
    case DType::kBFloat16:
      convert_each(tensor.as<std::uint16_t>(), out,
                   [](std::uint32_t bits) { return std::bit_cast<float>(bits << 16U); });
      break;
    case DType::kBool:
      convert_each(tensor.as<std::uint8_t>(), out, [](std::uint8_t byte) { return byte != 0; });
      break;
    default:
      with_integer_type(tensor.dtype(),
                        [&]<class T>(T) { convert_each(tensor.as<T>(), out, widen); });
  }
  if (tensor.type().is_quantized()) {
    for_each_quantized(tensor.type(), [&](std::size_t i, float scale, std::int32_t zero_point) {
      out[i] = static_cast<float>(out[i] - zero_point) * scale;
    });
  }
  return values;
}

void write_reals(MutableView tensor, std::span<const double> values) {
  const auto narrow = [](double value) { return static_cast<float>(value); };
  switch (tensor.dtype()) {
    case DType::kFloat32:
      return convert_each(values, tensor.as<float>().data(), narrow);
    case DType::kFloat64:
      return convert_each(values, tensor.as<double>().data(), [](double value) { return value; });
    case DType::kFloat16:
      return convert_each(values, tensor.as<std::uint16_t>().data(),
                          [&](double value) { return float_to_half(narrow(value)); });
    case DType::kBFloat16:
      return convert_each(values, tensor.as<std::uint16_t>().data(),
                          [&](double value) { return float_to_bfloat(narrow(value)); });
    case DType::kBool:
      return convert_each(values, tensor.as<std::uint8_t>().data(),
                          [](double value) { return value != 0; });
    default:
      with_integer_type(tensor.dtype(), [&]<class T>(T) {
        T* out = tensor.as<T>().data();
        if (!tensor.type().is_quantized()) {
          return convert_each(values, out, [](double v) { return saturate<T>(round_to_even(v)); });
        }
        for_each_quantized(tensor.type(), [&](std::size_t i, float scale, std::int32_t zero_point) {
          out[i] = saturate<T>(round_to_even(values[i] / scale) + zero_point);
        });
      });
  }
}

std::vector<std::int64_t> read_integers(TensorView tensor) {
  std::vector<std::int64_t> values(tensor.size());
  const bool is_bool = tensor.dtype() == DType::kBool;
  with_integer_type(tensor.dtype(), [&]<class T>(T) {
    convert_each(tensor.as<T>(), values.data(), [&](T value) {
      return is_bool ? std::int64_t{value != 0} : static_cast<std::int64_t>(value);
    });
  });
  return values;
}

void write_integers(MutableView tensor, std::span<const std::int64_t> values) {
  const bool is_bool = tensor.dtype() == DType::kBool;
  with_integer_type(tensor.dtype(), [&]<class T>(T) {
    convert_each(values, tensor.as<T>().data(),
                 [&](std::int64_t value) { return static_cast<T>(is_bool ? value != 0 : value); });
  });
}

}  // namespace neurun::core
