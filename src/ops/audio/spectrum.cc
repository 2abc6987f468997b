#include "ops/audio/spectrum.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>
#include <numeric>

#include "base/error.h"
#include "ops/audio/fft.h"

namespace neurun::core::ops {
namespace {

void expect_float_signal(const InferContext& context, std::size_t inputs, DType output) {
  context.expect_inputs(inputs);
  context.expect_outputs(1);
  context.expect_dtype(0, {DType::kFloat32});
  context.expect_output_dtype(0, {output});
}

std::size_t padded_window(const Spectrogram& op) {
  return std::bit_ceil(static_cast<std::size_t>(op.window));
}

double mel_of(double hertz) { return 1127 * std::log1p(hertz / 700); }

/// A bin lies between the peaks of two bands, and is shared between them.
struct MelShare {
  std::size_t bin;
  std::size_t lower_peak;  ///< Peak 0 is the lowest frequency, and so band b has peak b + 1.
  double upper_share;
};

std::vector<MelShare> mel_shares(const Mfcc& op, std::int64_t bins, std::int32_t sample_rate) {
  require(sample_rate > 0, "the sample rate {} is not positive", sample_rate);
  const double bin_width = 0.5 * sample_rate / static_cast<double>(bins - 1);
  const double last = std::floor(op.highest_frequency / bin_width);
  require(last < static_cast<double>(bins), "{} Hz is above half the sample rate of {} Hz",
          op.highest_frequency, sample_rate);
  const double lowest = mel_of(op.lowest_frequency);
  const double spacing = (mel_of(op.highest_frequency) - lowest) / (op.bands + 1);
  std::vector<MelShare> shares;
  // The bin nearest to the lowest frequency is left out, and with it the constant term.
  const auto first = static_cast<std::size_t>(1.5 + op.lowest_frequency / bin_width);
  for (std::size_t bin = first; bin <= static_cast<std::size_t>(last); ++bin) {
    const double place = (mel_of(static_cast<double>(bin) * bin_width) - lowest) / spacing;
    const double peak = std::clamp<double>(std::floor(place), 0, op.bands);
    shares.push_back({bin, static_cast<std::size_t>(peak), place - peak});
  }
  return shares;
}

/// [coefficients,bands].
std::vector<double> cosine_basis(const Mfcc& op) {
  std::vector<double> basis;
  for (std::int32_t k = 0; k < op.coefficients; ++k) {
    for (std::int32_t band = 0; band < op.bands; ++band) {
      basis.push_back(std::sqrt(2.0 / op.bands) *
                      std::cos(std::numbers::pi / op.bands * k * (band + 0.5)));
    }
  }
  return basis;
}

}  // namespace

void Rfft2D::infer(InferContext& context) {
  expect_float_signal(context, 2, DType::kComplex64);
  Shape shape = context.shape(0);
  require(shape.rank() >= 2, "the input has the shape {}, but needs two axes", shape);
  context.expect_shape(1, {2});
  const std::vector<std::int64_t> lengths = context.integers(1);
  for (const std::int64_t length : lengths) {
    require(length > 0 && std::has_single_bit(static_cast<std::uint64_t>(length)),
            "the length {} is not a power of two", length);
  }
  shape[shape.rank() - 2] = lengths[0];
  shape[shape.rank() - 1] = lengths[1] / 2 + 1;
  context.set_shape(0, shape);
}

void Rfft2D::eval(const EvalContext& context) {
  const Shape& shape = context.output().shape();
  const std::size_t height = shape[shape.rank() - 2];
  const std::size_t bins = shape.last();
  const std::size_t input_height = context.input(0).shape()[shape.rank() - 2];
  const std::size_t input_width = context.input(0).shape().last();
  const std::span<const float> input = context.input(0).as<float>();
  const std::span<std::complex<float>> output = context.output().as<std::complex<float>>();
  std::vector<double> samples(std::max<std::size_t>(2 * (bins - 1), 1));
  std::vector<Complex> plane(height * bins);
  std::vector<Complex> column(height);
  const Fft along_rows(samples.size());
  const Fft along_columns(height);
  for (std::size_t slice = 0; slice < output.size() / plane.size(); ++slice) {
    for (std::size_t y = 0; y < std::min(height, input_height); ++y) {
      const auto row = input.subspan((slice * input_height + y) * input_width);
      std::copy_n(row.begin(), std::min(samples.size(), input_width), samples.begin());
      along_rows.transform_real(samples, std::span(plane).subspan(y * bins, bins));
    }
    for (std::size_t x = 0; x < bins; ++x) {
      for (std::size_t y = 0; y < height; ++y) column[y] = plane[y * bins + x];
      along_columns.transform(column);
      for (std::size_t y = 0; y < height; ++y) output[(slice * height + y) * bins + x] = column[y];
    }
  }
}

void Spectrogram::infer(InferContext& context) const {
  expect_float_signal(context, 1, DType::kFloat32);
  context.expect_rank(0, 2);
  require(window >= 2 && stride >= 1, "a window of {} samples cannot move by {}", window, stride);
  const std::int64_t samples = context.shape(0)[0];
  context.set_shape(0, {context.shape(0)[1], samples < window ? 0 : (samples - window) / stride + 1,
                        static_cast<std::int64_t>(padded_window(*this) / 2 + 1)});
}

void Spectrogram::eval(const EvalContext& context) const {
  const Shape& shape = context.output().shape();
  const std::span<const float> input = context.input(0).as<float>();
  float* out = context.output().as<float>().data();
  std::vector<double> hann(window);
  for (std::int32_t i = 0; i < window; ++i) {
    hann[i] = 0.5 - 0.5 * std::cos(2 * std::numbers::pi * i / window);
  }
  std::vector<double> samples(padded_window(*this));
  std::vector<Complex> bins(shape[2]);
  const Fft fft(samples.size());
  for (std::int64_t channel = 0; channel < shape[0]; ++channel) {
    for (std::int64_t frame = 0; frame < shape[1]; ++frame) {
      for (std::int32_t i = 0; i < window; ++i) {
        samples[i] = hann[i] * input[(frame * stride + i) * shape[0] + channel];
      }
      fft.transform_real(samples, bins);
      for (const Complex bin : bins) {
        const double power = bin.real() * bin.real() + bin.imag() * bin.imag();
        *out++ = static_cast<float>(squared ? power : std::sqrt(power));
      }
    }
  }
}

void Mfcc::infer(InferContext& context) const {
  expect_float_signal(context, 2, DType::kFloat32);
  context.expect_rank(0, 3);
  context.expect_dtype(1, {DType::kInt32});
  const Shape& shape = context.shape(0);
  require(shape[2] >= 2, "the spectrogram {} needs at least 2 bins", shape);
  require(context.shape(1).elements() == 1, "the sample rate must be one number");
  require(lowest_frequency >= 0 && lowest_frequency < highest_frequency,
          "there are no frequencies from {} to {} Hz", lowest_frequency, highest_frequency);
  require(coefficients > 0 && coefficients <= bands && bands <= kMaxBands,
          "it cannot make {} coefficients of {} bands; the most bands is {}", coefficients, bands,
          kMaxBands);
  context.set_shape(0, {shape[0], shape[1], coefficients});
}

void Mfcc::eval(const EvalContext& context) const {
  const std::int64_t bins = context.input(0).shape()[2];
  const std::span<const float> input = context.input(0).as<float>();
  const auto shares = mel_shares(*this, bins, context.input(1).as<std::int32_t>()[0]);
  const std::vector<double> basis = cosine_basis(*this);
  std::vector<double> peaks(bands + 2);
  float* out = context.output().as<float>().data();
  for (std::size_t frame = 0; frame < input.size(); frame += bins) {
    std::ranges::fill(peaks, 0.0);
    for (const MelShare& share : shares) {
      const double magnitude = std::sqrt(double{input[frame + share.bin]});
      peaks[share.lower_peak] += magnitude * (1 - share.upper_share);
      peaks[share.lower_peak + 1] += magnitude * share.upper_share;
    }
    for (double& peak : peaks) peak = std::log(std::max(peak, 1e-12));
    for (auto row = basis.begin(); row != basis.end(); row += bands) {
      *out++ = static_cast<float>(std::inner_product(row, row + bands, peaks.begin() + 1, 0.0));
    }
  }
}

}  // namespace neurun::core::ops
