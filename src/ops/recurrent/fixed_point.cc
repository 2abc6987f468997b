#include "ops/recurrent/fixed_point.h"

#include <gemmlowp/fixedpoint/fixedpoint.h>

#include <array>
#include <cmath>

#include "base/error.h"
#include "tensor/values.h"

namespace neurun::core::ops {
namespace {

constexpr int kMostIntegerBits = 6;

template <int kIntegerBits>
std::int16_t tanh_of_format(std::int16_t value) {
  return gemmlowp::tanh(gemmlowp::FixedPoint<std::int16_t, kIntegerBits>::FromRaw(value)).raw();
}

}  // namespace

std::int64_t dot(std::span<const std::int16_t> a, const std::int8_t* b) {
  // A block's sum fits 32 bits, and its fixed length lets the compiler use vectors.
  constexpr std::size_t kBlock = 32;
  std::int64_t sum = 0;
  std::size_t i = 0;
  for (; i + kBlock <= a.size(); i += kBlock) {
    std::int32_t block = 0;
    for (std::size_t k = 0; k < kBlock; ++k) block += a[i + k] * std::int16_t{b[i + k]};
    sum += block;
  }
  for (; i < a.size(); ++i) sum += std::int64_t{a[i]} * b[i];
  return sum;
}

std::int64_t rounding_shift(std::int64_t value, int bits) {
  const std::int64_t half = (std::int64_t{1} << bits) / 2;
  return (value + half - (value < 0 && bits > 0 ? 1 : 0)) >> bits;
}

Multiplier::Multiplier(double factor) {
  require(factor >= 0, "the scales give the unusable factor {}", factor);
  std::int64_t mantissa = std::llround(std::frexp(std::min(factor, 0x1p30), &exponent_) * 0x1p31);
  if (mantissa > INT32_MAX) {
    mantissa /= 2;
    ++exponent_;
  }
  mantissa_ = exponent_ < -31 ? 0 : static_cast<std::int32_t>(mantissa);
  exponent_ = std::max(exponent_, -31);
}

Multiplier Multiplier::inverse_root(std::int32_t value) {
  Multiplier result;
  result.mantissa_ = INT32_MAX;
  if (value <= 1) return result;
  // Brings the value into [2^27, 2^29) by factors of four.
  result.exponent_ = -11;
  for (; value >= 1 << 29; value /= 4) --result.exponent_;
  for (; value < 1 << 27; value *= 4) ++result.exponent_;

  using Fixed = gemmlowp::FixedPoint<std::int32_t, 3>;
  const Fixed half_value = gemmlowp::SaturatingRoundingMultiplyByPOT<-1>(Fixed::FromRaw(value / 2));
  const Fixed three_halves = Fixed::FromDouble(1.5);
  Fixed root = Fixed::One();
  for (int round = 0; round < 5; ++round) {
    const Fixed cube = gemmlowp::Rescale<3>(root * root * root);
    root = gemmlowp::Rescale<3>(three_halves * root - half_value * cube);
  }
  root = root * gemmlowp::FixedPoint<std::int32_t, 0>::FromDouble(std::sqrt(0.5));
  result.mantissa_ = root.raw();
  return result;
}

std::int32_t Multiplier::operator()(std::int64_t value) const {
  constexpr __int128 kBound = __int128{1} << 62;
  const __int128 product =
      __int128{value} * mantissa_ * (std::int64_t{1} << std::max(exponent_, 0));
  const auto high =
      static_cast<std::int64_t>(std::clamp((product + (1 << 30)) >> 31, -kBound, kBound));
  return saturate_to<std::int32_t>(rounding_shift(high, std::max(-exponent_, 0)));
}

std::int16_t fixed_sigmoid(std::int16_t value) {
  using Fixed = gemmlowp::FixedPoint<std::int16_t, 15 - kGateFractionBits>;
  return gemmlowp::logistic(Fixed::FromRaw(value)).raw();
}

std::int16_t fixed_tanh(std::int16_t value, int integer_bits) {
  static constexpr std::array kByFormat = {tanh_of_format<0>,
                                           tanh_of_format<1>,
                                           tanh_of_format<2>,
                                           tanh_of_format<3>,
                                           tanh_of_format<4>,
                                           tanh_of_format<5>,
                                           tanh_of_format<kMostIntegerBits>};
  return kByFormat.at(static_cast<std::size_t>(integer_bits))(value);
}

int integer_bits_of(const TensorType& type) {
  const double bits = 15 + std::log2(double{type.quant.scale});
  const double whole = std::round(bits);
  require(whole >= 0 && whole <= kMostIntegerBits && std::abs(bits - whole) < 1e-3,
          "the cell state is {}, but its scale must be a power of two from 2^-15 to 2^-9", type);
  return static_cast<int>(whole);
}

std::int64_t stored_clip(float clip, const TensorType& type) {
  const std::int64_t most = range_of(type.dtype).max;
  const auto steps =
      static_cast<std::int64_t>(std::min(clip / type.quant.scale, static_cast<float>(most)));
  return steps > 0 ? steps : most + 1;
}

std::vector<std::int16_t> read_centred(TensorView tensor) {
  const std::vector<std::int64_t> stored = read_integers(tensor);
  std::vector<std::int16_t> centred(stored.size());
  for (std::size_t i = 0; i < stored.size(); ++i) {
    centred[i] = static_cast<std::int16_t>(stored[i] - tensor.quant().zero_point);
  }
  return centred;
}

void write_centred(MutableView tensor, std::span<const std::int16_t> values,
                   std::int32_t zero_point) {
  std::vector<std::int64_t> stored(values.begin(), values.end());
  for (std::int64_t& value : stored) value += zero_point;
  write_integers(tensor, stored);
}

void expect_one_scale(const TensorType& type, std::size_t input) {
  require(type.quant.scale > 0, "input {} is {}, but must have one scale", input, type);
  require(is_8_bit(type.dtype) || type.quant.zero_point == 0,
          "input {} is {}, but cannot have a zero point", input, type);
}

}  // namespace neurun::core::ops
