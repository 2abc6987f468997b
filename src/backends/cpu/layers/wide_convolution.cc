// Layers whose 8-bit weights multiply 16-bit numbers: an int16 input, or the steps that a hybrid
// layer makes of its float one.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "backends/cpu/layers/integer_matrix.h"
#include "backends/cpu/layers/patches.h"
#include "backends/cpu/layers/weighted.h"
#include "base/error.h"
#include "base/rounding.h"
#include "ops/hybrid.h"
#include "tensor/int16_factor.h"
#include "tensor/values.h"

namespace neurun::core::cpu {
namespace {

constexpr Index kSumSize = sizeof(std::int32_t);

Layer with_dense_steps(Layer layer) {
  layer.in.element_size = 2;
  layer.in.pitch = layer.in.pixel_size();
  return layer;
}

class WideConvolution : public Stage {
 public:
  /// `steps` is the layer as the matrix product sees it.
  WideConvolution(const Lowering& lowering, const Layer& layer, const Layer& steps,
                  const WeightedLayer& given, std::string_view kind)
      : Stage(layer),
        columns_(given.channels / given.groups),
        kernels_(lowering.kernels.for_products(columns_)),
        patches_(steps, given.groups, {.reads_past_runs = true}),
        matrix_(lowering, kernels_, kernels_.pairs, given.weights, given.groups,
                patches_.segments(), patches_.run()),
        sums_stride_(kernels_.most_panel_vectors * kernels_.lanes) {
    const Index pixels = layer.out.pixels() < 3 ? 3 : layer.out.width;
    edit_traits() = {.name = fmt::format("{} conv {}x{}", kind, layer.y.taps, layer.x.taps),
                     .cycles_per_row = static_cast<double>(pixels * matrix_.bytes()) /
                                       static_cast<double>(3 * kernels_.lanes),
                     .weight_bytes = matrix_.bytes(),
                     .least_pixels = 48,
                     .units = first_columns(matrix_.panels())};
  }

  [[nodiscard]] Index scratch_bytes(Index rows) const override {
    return patches_.scratch_bytes(rows) + sums_bytes(rows);
  }
  void prepare(Index rows) override { patches_.prepare(rows); }

 protected:
  [[nodiscard]] const simd::Kernels& kernels() const { return kernels_; }
  [[nodiscard]] const IntegerMatrix& matrix() const { return matrix_; }
  [[nodiscard]] Index sums_stride() const { return sums_stride_; }
  [[nodiscard]] Index sums_bytes(Index rows) const {
    return rows * layer().out.width * sums_stride_ * kSumSize;
  }
  [[nodiscard]] simd::GemmRows read(const StageWork& work) const {
    simd::GemmRows rows = patches_.read(work);
    rows.run = matrix_.groups_per_run();
    return rows;
  }

  /// One panel's sums, from `skipped` groups of its weights on. They lie in the scratch.
  const std::int32_t* multiply(const StageWork& work, simd::GemmRows rows, Index unit,
                               Index skipped = 0) const {
    const Panel& panel = matrix_.panels()[unit];
    rows.data += panel.first / columns_ * patches_.group_stride();
    simd::GemmPanel weights = matrix_.panel(unit, work.units);
    weights.weights += skipped * 2 * panel.vectors * kernels_.lanes;
    std::byte* sums = work.scratch + patches_.scratch_bytes(work.rows.size());
    kernels_.pairs.multiply(
        {rows, weights, nullptr, nullptr, nullptr, sums, sums_stride_ * kSumSize, {}});
    return reinterpret_cast<const std::int32_t*>(sums);
  }

 private:
  Index columns_;  ///< Of one group.
  const simd::Kernels& kernels_;
  Patches patches_;
  IntegerMatrix matrix_;
  Index sums_stride_;
};

class HybridConvolution final : public WideConvolution {
 public:
  HybridConvolution(const Lowering& lowering, const Layer& layer, const WeightedLayer& given)
      : WideConvolution(lowering, layer, with_dense_steps(layer), given, "hybrid"),
        quantization_(given.hybrid),
        by_pixel_(layer.node->op.is<ops::FullyConnected>()),
        biases_(given.float_biases(given.channels + kernels().lanes)),
        scales_(biases_.size()),
        finish_(finish_for(given.out, given.clamp)) {
    for (Index i = 0; i < given.channels; ++i) scales_[i] = given.weights.type.quant.scale_at(i);
  }

  /// A convolution's scale comes from its whole image.
  [[nodiscard]] Range input_rows(Range rows) const override {
    return by_pixel_ ? rows : Range{0, layer().in.height};
  }
  [[nodiscard]] Index most_input_rows(Index rows) const override {
    return input_rows({0, rows}).size();
  }

  [[nodiscard]] Index scratch_bytes(Index rows) const override {
    const Index pixels = Stage::most_input_rows(rows) * layer().in.width;
    return WideConvolution::scratch_bytes(rows) + scales_bytes(rows) +
           (pixels * layer().in.channels + kernels().lanes) * 2;
  }

  void run(const StageWork& work) const override {
    const Layer& l = layer();
    std::byte* own = work.scratch + WideConvolution::scratch_bytes(work.rows.size());
    auto* scales = reinterpret_cast<float*>(own);
    StageWork on_steps = work;
    std::byte* steps = own + scales_bytes(work.rows.size());
    on_steps.in = steps;
    if (by_pixel_) {
      for (Index i = 0; i < work.rows.size() * l.in.width; ++i) {
        scales[i] = quantize(work.in + i * l.in.pitch, 1, {0, 1}, steps + i * l.in.channels * 2);
      }
    } else {
      const Range rows = Stage::input_rows(work.rows);
      scales[0] =
          quantize(work.in, l.in.pixels(), {rows.begin * l.in.width, rows.end * l.in.width}, steps);
    }
    const simd::GemmRows rows = read(on_steps);
    for (Index unit = work.units.begin; unit < work.units.end; ++unit) {
      const Panel& panel = matrix().panels()[unit];
      const std::int32_t* sums = multiply(work, rows, unit);
      for (Index i = 0; i < rows.count; ++i) {
        kernels().hybrid.scale_sums(
            sums + i * sums_stride(), panel.width, scales[by_pixel_ ? i : 0], &scales_[panel.first],
            &biases_[panel.first], finish_, work.out + i * l.out.pitch + panel.first * kSumSize);
      }
    }
  }

 private:
  [[nodiscard]] Index scales_bytes(Index rows) const {
    return round_up(rows * layer().out.width * Index{sizeof(float)}, 64);
  }

  /// As ops::quantize_steps() for a batch of so many pixels, but writes only the `wanted` ones.
  float quantize(const std::byte* batch, Index pixels, Range wanted, std::byte* steps) const {
    const Image& in = layer().in;
    const auto for_each_run = [&](Range range, auto&& visit) {
      const Index together = in.pitch == in.pixel_size() ? range.size() : 1;
      for (Index i = range.begin; i < range.end; i += together) {
        visit(reinterpret_cast<const float*>(batch + i * in.pitch), together * in.channels, i);
      }
    };
    simd::Extremes seen;
    for_each_run({0, pixels}, [&](const float* run, Index count, Index /*pixel*/) {
      kernels().hybrid.widen_extremes(run, count, seen);
    });
    const ops::StepEncoding encoding = ops::step_encoding(seen.low, seen.high, quantization_);
    if (!seen.is_finite || !std::isfinite(encoding.inverse)) {
      std::memset(steps, 0, wanted.size() * in.channels * 2);
      return seen.is_finite ? 0 : std::numeric_limits<float>::quiet_NaN();
    }
    for_each_run(wanted, [&](const float* run, Index count, Index pixel) {
      kernels().hybrid.quantize(run, count,
                                {encoding.inverse, encoding.zero_point, encoding.lowest},
                                steps + (pixel - wanted.begin) * in.channels * 2);
    });
    return encoding.scale;
  }

  ops::InputQuantization quantization_;
  bool by_pixel_;
  std::vector<float> biases_;
  std::vector<float> scales_;
  simd::Finish finish_;
};

class Int16Convolution final : public WideConvolution {
 public:
  Int16Convolution(const Lowering& lowering, const Layer& layer, const WeightedLayer& given)
      : WideConvolution(lowering, layer, layer, given, "int16"),
        biases_(given.bias != nullptr ? read_integers(given.bias->view())
                                      : std::vector<Index>(given.channels)),
        bounds_(given.out, given.clamp) {
    for (Index i = 0; i < given.channels; ++i) {
      scales_.push_back(int16_layer_factor(given.in, given.weights.type, i, given.out));
    }
  }

  [[nodiscard]] Index scratch_bytes(Index rows) const override {
    return WideConvolution::scratch_bytes(rows) + 2 * sums_bytes(rows);
  }

  void run(const StageWork& work) const override {
    const simd::GemmRows rows = read(work);
    auto* totals = reinterpret_cast<std::uint64_t*>(
        work.scratch + WideConvolution::scratch_bytes(work.rows.size()));
    for (Index unit = work.units.begin; unit < work.units.end; ++unit) {
      const Panel& panel = matrix().panels()[unit];
      for (Index i = 0; i < rows.count; ++i) {
        std::copy_n(&biases_[panel.first], panel.width, totals + i * sums_stride());
      }
      accumulate(work, rows, unit, totals);
      for (Index i = 0; i < rows.count; ++i) {
        store(totals + i * sums_stride(), panel,
              reinterpret_cast<std::int16_t*>(work.out + i * layer().out.pitch) + panel.first);
      }
    }
  }

 private:
  /// In pieces so short that their sums fit int32.
  void accumulate(const StageWork& work, const simd::GemmRows& rows, Index unit,
                  std::uint64_t* totals) const {
    constexpr Index kMostGroups = 255;
    const Index together = std::max<Index>(kMostGroups / rows.run, 1);
    for (Index segment = 0; segment < rows.segment_count; segment += together) {
      for (Index group = 0; group < rows.run; group += kMostGroups) {
        simd::GemmRows piece = rows;
        piece.data += group * 4;
        piece.segments += segment;
        piece.segment_count = std::min(together, rows.segment_count - segment);
        piece.run = std::min(kMostGroups, rows.run - group);
        const std::int32_t* sums = multiply(work, piece, unit, segment * rows.run + group);
        const Index count = rows.count * sums_stride();
        for (Index i = 0; i < count; ++i) totals[i] += static_cast<std::uint64_t>(sums[i]);
      }
    }
  }

  void store(const std::uint64_t* totals, const Panel& panel, std::int16_t* out) const {
    const auto lowest = static_cast<double>(bounds_.min - bounds_.zero_point);
    const auto highest = static_cast<double>(bounds_.max - bounds_.zero_point);
    for (Index i = 0; i < panel.width; ++i) {
      const double scaled =
          static_cast<double>(static_cast<Index>(totals[i])) * scales_[panel.first + i] + 0.5;
      const double bounded = std::min(std::max(scaled, lowest), highest);
      const auto whole = static_cast<std::int32_t>(bounded);
      out[i] = static_cast<std::int16_t>(whole - (whole > bounded ? 1 : 0) + bounds_.zero_point);
    }
  }

  std::vector<Index> biases_;
  std::vector<double> scales_;
  Requantizer bounds_;
};

}  // namespace

std::unique_ptr<Stage> make_wide_convolution(const Lowering& lowering, const Layer& layer) {
  const WeightedLayer given(lowering.graph(), *layer.node);
  if (given.in.dtype == DType::kInt16)
    return std::make_unique<Int16Convolution>(lowering, layer, given);
  return std::make_unique<HybridConvolution>(lowering, layer, given);
}

}  // namespace neurun::core::cpu
