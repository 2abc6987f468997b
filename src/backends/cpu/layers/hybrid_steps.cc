#include "backends/cpu/layers/hybrid_steps.h"

#include <array>
#include <cmath>
#include <cstring>
#include <limits>

#include "backends/cpu/elementwise/short_rows.h"
#include "ops/support/hybrid.h"

namespace neurun::core::cpu {
namespace {

/// Calls visit(floats, count, first pixel) for as few runs as hold these pixels.
void for_each_run(const Image& image, const std::byte* floats, Range pixels, auto visit) {
  const Index together = image.pitch == image.pixel_size() ? pixels.size() : 1;
  for (Index i = pixels.begin; i < pixels.end; i += together) {
    visit(reinterpret_cast<const float*>(floats + i * image.pitch), together * image.channels, i);
  }
}

simd::StepMeaning quantize_by(const simd::HybridLoops& loops, const ops::StepEncoding& encoding,
                              bool is_finite, const Image& image, const std::byte* floats,
                              Range wanted, std::byte* steps) {
  if (!is_finite || !std::isfinite(encoding.inverse)) {
    std::memset(steps, 0, wanted.size() * image.channels);
    return {is_finite ? 0 : std::numeric_limits<float>::quiet_NaN()};
  }
  for_each_run(image, floats, wanted, [&](const float* run, Index count, Index pixel) {
    loops.quantize(run, count, {encoding.inverse, encoding.zero_point, encoding.lowest},
                   steps + (pixel - wanted.begin) * image.channels);
  });
  return {encoding.scale, static_cast<std::int32_t>(encoding.zero_point)};
}

class StepRounding final : public Stage {
 public:
  StepRounding(const Lowering& lowering, const Layer& layer, ops::InputQuantization quantization)
      : Stage(layer), kernels_(lowering.kernels.widest()), quantization_(quantization) {
    edit_traits().kind = "steps";
    edit_traits().cycles_per_row = 0.5 * static_cast<double>(layer.in.width * layer.in.channels);
  }

  [[nodiscard]] Range input_rows(Range /*rows*/) const override { return {0, layer().in.height}; }
  [[nodiscard]] Index most_input_rows(Index /*rows*/) const override { return layer().in.height; }
  [[nodiscard]] Index scratch_bytes(Index rows) const override {
    return rows * layer().in.width * layer().in.channels + kernels_.lanes;
  }

  void run(const StageWork& work) const override {
    const Image& in = layer().in;
    if (!work.extremes) work.extremes = extremes_of(kernels_.hybrid, in, work.in);
    const Range pixels{work.rows.begin * in.width, work.rows.end * in.width};
    const auto [scale, zero_point] = quantize_pixels(kernels_.hybrid, quantization_, *work.extremes,
                                                     in, work.in, pixels, work.scratch);
    simd::ElementwiseParams params;
    params.a = {scale, static_cast<float>(zero_point + 128), flip_to_unsigned(DType::kInt8)};
    run_on_any_rows(
        {kernels_.quantized.dequantize, params, 1, sizeof(float), kernels_.lanes},
        {{work.scratch, in.channels}, {}, work.out, in.pixel_size(), pixels.size(), in.channels});
  }

 private:
  const simd::Kernels& kernels_;
  ops::InputQuantization quantization_;
};

}  // namespace

simd::Extremes extremes_of(const simd::HybridLoops& loops, const Image& image,
                           const std::byte* floats) {
  simd::Extremes seen;
  for_each_run(image, floats, {0, image.pixels()},
               [&](const float* run, Index count, Index /*pixel*/) {
                 loops.widen_extremes(run, count, seen);
               });
  return seen;
}

simd::StepMeaning quantize_pixels(const simd::HybridLoops& loops,
                                  ops::InputQuantization quantization,
                                  const simd::Extremes& extremes, const Image& image,
                                  const std::byte* floats, Range wanted, std::byte* steps) {
  return quantize_by(loops, ops::step_encoding(extremes.low, extremes.high, quantization),
                     extremes.is_finite, image, floats, wanted, steps);
}

void quantize_rows(const simd::HybridLoops& loops, ops::InputQuantization quantization,
                   const Image& row, const std::byte* floats, Index count,
                   simd::StepMeaning* meanings, std::byte* steps) {
  // Each part waits long for the one before, so several rows take it together.
  constexpr Index kTogether = 4;
  for (Index first = 0; first < count; first += kTogether) {
    const Index rows = std::min(kTogether, count - first);
    const auto start = [&](Index i) { return floats + (first + i) * row.pitch; };
    std::array<simd::Extremes, kTogether> extremes;
    std::array<ops::StepEncoding, kTogether> encodings{};
    for (Index i = 0; i < rows; ++i) {
      loops.widen_extremes(reinterpret_cast<const float*>(start(i)), row.channels, extremes[i]);
    }
    for (Index i = 0; i < rows; ++i) {
      encodings[i] = ops::step_encoding(extremes[i].low, extremes[i].high, quantization);
    }
    for (Index i = 0; i < rows; ++i) {
      meanings[first + i] = quantize_by(loops, encodings[i], extremes[i].is_finite, row, start(i),
                                        {0, 1}, steps + (first + i) * row.channels);
    }
  }
}

std::unique_ptr<Stage> make_step_rounding(const Lowering& lowering, const Image& in, Index batches,
                                          ops::InputQuantization quantization) {
  Image out = in;
  out.pitch = out.pixel_size();
  return std::make_unique<StepRounding>(
      lowering,
      Layer{nullptr, batches, in, out, every_position(in.height), every_position(in.width)},
      quantization);
}

}  // namespace neurun::core::cpu
