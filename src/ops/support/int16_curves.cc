#include "ops/support/int16_curves.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdlib>

#include "ops/recurrent/fixed_point.h"
#include "ops/support/numbers.h"

namespace neurun::core::ops {
namespace {

constexpr std::int64_t kLastKnot = 255;

/// 65536 * logistic(i / 24), moved so that a chord errs as much in its middle as at its ends.
const auto kKnots = [] {
  const auto curve = [](double i) { return 65536 / (1 + std::exp(-i / 24)); };
  std::array<std::int64_t, kLastKnot + 1> values{};
  for (int i = 0; i < kLastKnot; ++i) {
    const double sag = curve(i + 0.5) - (curve(i) + curve(i + 1)) / 2;
    values[i] = std::llround(curve(i) + sag / 2);
  }
  values.back() = UINT16_MAX;
  return values;
}();

/// exp(x) from -10 to 0, and 1 / (1 + x) from 0 to 1. The tables are made at load time, because a
/// child that is forked amid a first use would wait for it for ever.
constexpr double kSoftmaxStep = 1.0 / 65535;
const Int16Chords kExponential([](double x) { return std::exp(x); },
                               {static_cast<float>(10 * kSoftmaxStep), INT16_MAX},
                               static_cast<float>(2 * kSoftmaxStep));
const Int16Chords kReciprocal([](double x) { return 1 / (1 + x); },
                              {static_cast<float>(kSoftmaxStep), INT16_MIN},
                              static_cast<float>(2 * kSoftmaxStep));

/// At `position` / 2^bits knots from the first, with `bits` more fraction bits than they have.
std::int64_t between_knots(std::int64_t position, int bits, std::int64_t past_the_last) {
  const std::int64_t knot = position >> bits;
  if (knot >= kLastKnot) return past_the_last << bits;
  return (kKnots[knot] << bits) + (position - (knot << bits)) * (kKnots[knot + 1] - kKnots[knot]);
}

}  // namespace

Int16Sigmoid::Int16Sigmoid(float input_scale) {
  // With a larger scale, every input but zero is past the last knot anyway.
  double factor = std::min(double{input_scale}, 16.0) * 3 * 4096;
  for (; factor <= INT16_MAX / 2.0 && shift_ <= 30; ++shift_) factor *= 2;
  multiplier_ = static_cast<std::int64_t>(factor);
}

std::int64_t Int16Sigmoid::rescaled(std::int64_t stored) const {
  return (stored * multiplier_ + (std::int64_t{1} << shift_) / 2) >> shift_;
}

std::int64_t Int16Sigmoid::logistic(std::int64_t stored) const {
  const std::int64_t x = rescaled(stored);
  const std::int64_t upper = between_knots(std::abs(x), 9, UINT16_MAX - 1);
  return (x >= 0 ? upper + 512 : (1 << 25) - upper + 511) >> 10;
}

/// tanh(x) = 2 * logistic(2 * x) - 1
std::int64_t Int16Sigmoid::tanh(std::int64_t stored) const {
  const std::int64_t x = rescaled(stored);
  const std::int64_t upper = between_knots(std::abs(x), 8, UINT16_MAX) - (1 << 23);
  return (x >= 0 ? upper + 128 : 127 - upper) >> 8;
}

Int16Chords::Int16Chords(FunctionRef<double(double)> curve, const Quantization& input,
                         float output_scale) {
  const float lowest = input.scale * static_cast<float>(INT16_MIN - input.zero_point);
  const float highest = input.scale * static_cast<float>(INT16_MAX - input.zero_point);
  const float width = (highest - lowest) / kChords;
  const float to_steps = 65536 / (output_scale * INT16_MAX - output_scale * INT16_MIN);
  const auto steps_at = [&](float x) { return static_cast<float>(curve(x)) * to_steps; };
  const auto stored = [](float steps) {
    return std::clamp<std::int64_t>(to_integer(std::round(steps)), INT16_MIN, INT16_MAX);
  };
  for (int i = 0; i < kChords; ++i) {
    const float start = lowest + static_cast<float>(i) * width;
    const float first = std::round(steps_at(start));
    const float last = steps_at(lowest + static_cast<float>(i + 1) * width);
    const float excess = std::round((first + last) / 2) - std::round(steps_at(start + width / 2));
    knots_[i] = stored(std::isfinite(excess) ? first - std::round(excess / 2) : first);
  }
  knots_.back() = stored(steps_at(highest));
}

std::int64_t Int16Chords::operator()(std::int64_t stored) const {
  const std::int64_t knot = kChords / 2 + (stored >> 7);
  return knots_[knot] + (((knots_[knot + 1] - knots_[knot]) * (stored & 127) + 64) >> 7);
}

Int16Softmax::Int16Softmax(double scale) : to_exponent_(scale / (10 * kSoftmaxStep)) {}

std::int64_t Int16Softmax::weight(std::int64_t distance) const {
  return kExponential(saturate_to<std::int16_t>(std::int64_t{to_exponent_(-distance)} + INT16_MAX));
}

Int16Softmax::Inverse Int16Softmax::inverse_of(std::int64_t sum) {
  // The sum is (1 + fraction) * 2^bits.
  const int bits = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(sum))) - 1;
  const std::int64_t fraction = rounding_shift(sum << 16, bits) - 65536;
  return {static_cast<std::int16_t>(kReciprocal(saturate_to<std::int16_t>(fraction + INT16_MIN))),
          bits};
}

void Int16Softmax::operator()(std::span<std::int64_t> line) const {
  const std::int64_t largest = std::ranges::max(line);
  std::int64_t sum = 0;
  for (std::int64_t& value : line) sum += value = weight(largest - value);
  const auto [inverse, bits] = inverse_of(sum);
  for (std::int64_t& value : line)
    value = saturate_to<std::int16_t>(rounding_shift(value * inverse, bits));
}

}  // namespace neurun::core::ops
