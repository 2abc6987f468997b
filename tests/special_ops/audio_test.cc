#include <cmath>
#include <complex>
#include <numbers>

#include "ops/audio/spectrum.h"
#include "runner.h"

namespace neurun::core::ops {
namespace {

const TensorType kComplex{DType::kComplex64};

/// Bin (v, u) of the transform with these lengths of a 3 x 7 plane, by its definition.
std::complex<double> fourier_sum(const Reals& plane, int height, int width, int v, int u) {
  std::complex<double> sum;
  for (int y = 0; y < std::min(height, 3); ++y) {
    for (int x = 0; x < std::min(width, 7); ++x) {
      const double turns = 1.0 * v * y / height + 1.0 * u * x / width;
      sum += plane[y * 7 + x] * std::polar(1.0, -2 * std::numbers::pi * turns);
    }
  }
  return sum;
}

TEST_F(SpecialOps, TheFastTransformIsTheFourierSum) {
  Reals plane(21);
  for (int i = 0; i < 21; ++i) plane[i] = i * i % 11 - 5;
  for (const auto& [height, width] : {std::pair{1, 1}, {1, 2}, {2, 4}, {4, 8}, {8, 32}}) {
    const Data lengths = ints({2}, {1.0 * height, 1.0 * width});
    const Data got = run(Rfft2D{}, {floats({2, 3, 7}, plane), lengths}, {kComplex})[0];
    const int bins = width / 2 + 1;
    ASSERT_EQ(got.type.shape, (Shape{2, height, bins}));
    for (int i = 0; i < 2 * height * bins; ++i) {
      const std::complex<double> bin = got.view().as<std::complex<float>>()[i];
      EXPECT_LT(std::abs(bin - fourier_sum(plane, height, width, i / bins % height, i % bins)),
                1e-5);
    }
  }
  expect_refusal(Rfft2D{}, {floats({1, 6}), ints({2}, {1, 6})}, {kComplex},
                 "6 is not a power of two");
}

TEST_F(SpecialOps, AHannWindowSpreadsAToneOverThreeBins) {
  // Channel 0 is a cosine with a period of 4, and channel 1 is constant.
  const Inputs sound = {floats({11, 2}, {1, 1, 0, 1, -1, 1, 0, 1})};
  expect_values(run(Spectrogram{8, 4, false}, sound, {kFloat})[0], {2, 1, 5},
                {0, 1, 2, 1, 0, 4, 2, 0, 0, 0});
  expect_values(run(Spectrogram{8, 4, true}, sound, {kFloat})[0], {2, 1, 5},
                {0, 1, 4, 1, 0, 16, 4, 0, 0, 0});
  expect_values(run(Spectrogram{12, 1, true}, sound, {kFloat})[0], {2, 0, 9}, {});
  expect_refusal(Spectrogram{8, 0}, sound, {kFloat}, "cannot move by 0");
}

TEST_F(SpecialOps, LoudnessMovesOnlyTheFirstCepstralCoefficient) {
  const Mfcc op{.bands = 8, .coefficients = 3};
  const auto cepstrum = [&](double power) {
    return run(op, {floats({1, 1, 65}, {power}), ints({}, {8000})}, {kFloat})[0];
  };
  // Every band's logarithm rises by 1, and coefficient 0 weighs each of 8 by sqrt(2 / 8).
  Reals louder = cepstrum(1).reals();
  louder[0] += 4;
  expect_values(cepstrum(std::exp(2)), {1, 1, 3}, louder);
  expect_values(cepstrum(0), {1, 1, 3}, {4 * std::log(1e-12), 0, 0});
  expect_refusal(op, {floats({1, 1, 65}), ints({}, {4000})}, {kFloat},
                 "above half the sample rate");
  expect_refusal(op, {floats({1, 1, 65}), ints({})}, {kFloat}, "not positive");
  expect_refusal(Mfcc{.bands = 5}, {floats({1, 1, 65}), ints({})}, {kFloat},
                 "13 coefficients of 5");
}

}  // namespace
}  // namespace neurun::core::ops
