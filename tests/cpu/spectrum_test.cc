#include "ops/audio/spectrum.h"

#include <gtest/gtest.h>

#include "cpu/differential.h"
#include "ops/audio/fourier.h"
#include "ops/convert/convert.h"
#include "ops/math/complex.h"

namespace neurun::test {
namespace {

using namespace core;  // NOLINT(google-build-using-namespace)

TEST(CpuSpectrum, TransformsRowsThatAreCutOrPadded) {
  check_against_reference({40, {"fft", "magnitude"}, {DType::kFloat32}}, [](RandomGraph& g) {
    using enum ops::ComplexPartKind;
    const int length = 1 << g.between(1, 10);
    const ValueId x = g.any_input(
        {g.between(1, 20), g.between(1, 2), g.chance(50) ? length : g.between(1, length + length)});
    const ValueId bins =
        g.add(ops::Rfft2D{}, {x, g.integers({1, length})}, TensorType{DType::kComplex64});
    return std::vector{g.add(ops::Cast{}, {bins}, floats({})),
                       g.add(ops::ComplexPart{kImaginary}, {bins}, floats({})),
                       g.add(ops::ComplexPart{kMagnitude}, {bins}, floats({}))};
  });
}

TEST(CpuSpectrum, Spectrograms) {
  check_against_reference({15, {"fft"}, {DType::kFloat32}, {NAN}}, [](RandomGraph& g) {
    const ops::Spectrogram op{g.between(2, 300), g.between(1, 200), g.chance(50)};
    return std::vector{g.add(op, {g.any_input({op.window + g.between(0, 2000), 1})})};
  });
}

TEST(CpuSpectrum, TransformsFramesOfMixedFactors) {
  check_against_reference({40, {"fft"}, {DType::kFloat32}}, [](RandomGraph& g) {
    const int length =
        (2 << g.between(0, 3)) * g.one_of({1, 3, 5, 7, 11, 13}) * g.one_of({1, 3, 5});
    const ValueId x = g.any_input({g.between(1, 3), length + g.between(0, 200), 1});
    const ValueId window = g.chance(70) ? g.any_input({length}) : kOmitted;
    const ValueId step = g.integers({g.between(1, 30)});
    return std::vector{
        g.add(ops::Stft{}, {x, step, g.integers({length}), window}),
        g.add(ops::Dft{.is_one_sided = true},
              {x, g.integers({1}), g.integers({std::int64_t{length} * g.between(1, 2)})})};
  });
}

}  // namespace
}  // namespace neurun::test
