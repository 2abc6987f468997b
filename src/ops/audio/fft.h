// Fourier transforms whose length is a power of two.
#pragma once

#include <complex>
#include <cstddef>
#include <span>
#include <vector>

namespace neurun::core::ops {

using Complex = std::complex<double>;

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

}  // namespace neurun::core::ops
