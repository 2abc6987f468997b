// Fast Fourier transforms.
#pragma once

#include <complex>
#include <cstddef>
#include <span>
#include <vector>

namespace neurun::core::ops {

using Complex = std::complex<double>;

/// For a length that is a power of two.
class Fft {
 public:
  explicit Fft(std::size_t length);

  /// In place. There are as many values as the length, or a power of two fewer.
  void transform(std::span<Complex> values) const;

  /// From `length` real samples to the length / 2 + 1 bins that are not mirror images.
  void transform_real(std::span<const double> samples, std::span<Complex> bins) const;

 private:
  std::vector<Complex> roots_;  ///< exp(-2 pi i k / length), for k below length / 2.
};

/// For any length. One that is no power of two becomes a convolution with a chirp (Bluestein).
class AnyFft {
 public:
  explicit AnyFft(std::size_t length);

  /// In place.
  void transform(std::span<Complex> values);

 private:
  std::vector<Complex> work_;
  Fft fft_;
  std::vector<Complex> chirp_;   ///< exp(-pi i k^2 / length). Empty for a power of two.
  std::vector<Complex> filter_;  ///< The spectrum of its conjugate.
};

}  // namespace neurun::core::ops
