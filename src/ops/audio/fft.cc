#include "ops/audio/fft.h"

#include <algorithm>
#include <bit>
#include <numbers>

namespace neurun::core::ops {
namespace {

/// The operator would call a library to treat infinities specially.
Complex complex_product(Complex a, Complex b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

void reverse_index_bits(std::span<Complex> values) {
  std::size_t reversed = 0;
  for (std::size_t i = 1; i < values.size(); ++i) {
    std::size_t bit = values.size() / 2;
    for (; (reversed & bit) != 0; bit /= 2) reversed ^= bit;
    reversed |= bit;
    if (i < reversed) std::swap(values[i], values[reversed]);
  }
}

}  // namespace

Fft::Fft(std::size_t length) : roots_(length / 2) {
  const double step = -2 * std::numbers::pi / static_cast<double>(length);
  for (std::size_t k = 0; k < roots_.size(); ++k) {
    roots_[k] = std::polar(1.0, step * static_cast<double>(k));
  }
}

void Fft::transform(std::span<Complex> values) const {
  reverse_index_bits(values);
  for (std::size_t half = 1; half < values.size(); half *= 2) {
    const std::size_t stride = roots_.size() / half;
    for (std::size_t start = 0; start < values.size(); start += 2 * half) {
      for (std::size_t k = 0; k < half; ++k) {
        const Complex even = values[start + k];
        const Complex odd = complex_product(values[start + half + k], roots_[k * stride]);
        values[start + k] = even + odd;
        values[start + half + k] = even - odd;
      }
    }
  }
}

void Fft::transform_real(std::span<const double> samples, std::span<Complex> bins) const {
  const std::size_t half = roots_.size();
  if (half == 0) {
    bins[0] = samples[0];
    return;
  }
  // Even and odd samples go through one transform of half the length, as real and imaginary parts.
  for (std::size_t i = 0; i < half; ++i) bins[i] = {samples[2 * i], samples[2 * i + 1]};
  transform(bins.first(half));
  bins[half] = bins[0];
  for (std::size_t k = 0; k <= half / 2; ++k) {
    const Complex mirror = std::conj(bins[half - k]);
    const Complex even = (bins[k] + mirror) / 2.0;
    const Complex odd = complex_product(complex_product(bins[k] - mirror, {0, -0.5}), roots_[k]);
    bins[k] = even + odd;
    bins[half - k] = std::conj(even - odd);
  }
}

AnyFft::AnyFft(std::size_t length)
    : work_(std::has_single_bit(length) ? 0 : std::bit_ceil(2 * length - 1)),
      fft_(std::max(length, work_.size())),
      filter_(work_.size()) {
  if (work_.empty()) return;
  const double step = -std::numbers::pi / static_cast<double>(length);
  for (std::size_t k = 0; k < length; ++k) {
    chirp_.push_back(std::polar(1.0, step * static_cast<double>(k * k % (2 * length))));
    filter_[k] = filter_[(work_.size() - k) % work_.size()] =
        std::conj(chirp_[k]) / static_cast<double>(work_.size());
  }
  fft_.transform(filter_);
}

void AnyFft::transform(std::span<Complex> values) {
  if (work_.empty()) {
    fft_.transform(values);
    return;
  }
  std::ranges::fill(work_, Complex());
  std::ranges::transform(values, chirp_, work_.begin(), complex_product);
  fft_.transform(work_);
  // The inverse transform is the forward one between two conjugations.
  for (std::size_t k = 0; k < work_.size(); ++k)
    work_[k] = std::conj(complex_product(work_[k], filter_[k]));
  fft_.transform(work_);
  for (std::size_t k = 0; k < values.size(); ++k)
    values[k] = complex_product(std::conj(work_[k]), chirp_[k]);
}

}  // namespace neurun::core::ops
