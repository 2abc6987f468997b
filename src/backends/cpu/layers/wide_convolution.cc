// Layers whose 8-bit weights meet a wider input: int16, or floats that are quantized on the way.
#include <algorithm>

#include "backends/cpu/int16_sums.h"
#include "backends/cpu/layers/hybrid_steps.h"
#include "backends/cpu/layers/integer_matrix.h"
#include "backends/cpu/layers/patches.h"
#include "backends/cpu/layers/weighted.h"
#include "base/error.h"
#include "base/rounding.h"
#include "tensor/int16_factor.h"
#include "tensor/values.h"

namespace neurun::core::cpu {
namespace {

constexpr Index kSumSize = sizeof(std::int32_t);

Patches patches_of_steps(Layer layer, const WeightedLayer& given, const simd::Kernels& kernels) {
  layer.in.element_size = 1;
  layer.in.pitch = layer.in.pixel_size();
  const bool may_screen =
      !given.node.op.is<ops::FullyConnected>() || layer.in.channels % Screen::kRowGranule == 0;
  return {layer, given.groups, DType::kInt8, kernels, may_screen};
}

template <class Bias, class Scale>
class WideConvolution : public Stage {
 public:
  using Weights = IntegerWeights<Bias, Scale>;
  using AddTerms = void (*)(const WeightedLayer& given, Index lanes, Weights& weights);

  WideConvolution(const Lowering& lowering, const Layer& layer, const WeightedLayer& given,
                  AddTerms add_terms)
      : Stage(layer),
        columns_(given.channels / given.groups),
        is_hybrid_(given.in.dtype == DType::kFloat32),
        kernels_(lowering.kernels.for_products(columns_)),
        patches_(is_hybrid_ ? patches_of_steps(layer, given, kernels_)
                            : Patches(layer, given.groups, {.reads_past_runs = true})),
        loops_(is_hybrid_ ? patches_.products() : kernels_.pairs),
        weights_(lowering.prepare(given.node, patches_.run(),
                                  [&] {
                                    auto weights = std::make_shared<Weights>(IntegerMatrix(
                                        lowering, kernels_, loops_, {&given.weights}, given.groups,
                                        patches_.segments(), patches_.run()));
                                    add_terms(given, kernels_.lanes, *weights);
                                    return weights;
                                  })),
        matrix_(weights_->matrix) {
    const Index pixels = layer.out.pixels() < 3 ? 3 : layer.out.width;
    edit_traits() = {.kind = is_hybrid_ ? "hybrid conv" : "int16 conv",
                     .has_window = true,
                     .cycles_per_row = static_cast<double>(pixels * matrix_.bytes()) /
                                       (1.5 * static_cast<double>(loops_.group * kernels_.lanes)),
                     .weight_bytes = matrix_.bytes(),
                     .least_pixels = 48,
                     .units = matrix_.units(),
                     .takes_units = true};
  }

  [[nodiscard]] Index scratch_bytes(Index rows) const override {
    return patches_.scratch_bytes(rows);
  }
  void prepare(Index rows) override { patches_.prepare(rows); }

 protected:
  [[nodiscard]] const simd::Kernels& kernels() const { return kernels_; }
  [[nodiscard]] const IntegerMatrix& matrix() const { return matrix_; }
  [[nodiscard]] const Bias* biases(Index first) const { return &weights_->biases[first]; }
  [[nodiscard]] const Scale* scales(Index first) const { return &weights_->scales[first]; }
  [[nodiscard]] const simd::IntegerGemmKernels& loops() const { return loops_; }
  [[nodiscard]] const Patches& patches() const { return patches_; }
  [[nodiscard]] simd::GemmRows in_groups(simd::GemmRows rows) const {
    rows.run = matrix_.groups_per_run();
    return rows;
  }

  /// The input of a panel's group.
  [[nodiscard]] simd::GemmRows rows_for(simd::GemmRows rows, const Panel& panel) const {
    if (panel.first >= columns_) rows.data += panel.first / columns_ * patches_.group_stride();
    return rows;
  }

 private:
  Index columns_;  ///< Of one group.
  bool is_hybrid_;
  const simd::Kernels& kernels_;
  Patches patches_;
  const simd::IntegerGemmKernels& loops_;
  std::shared_ptr<const Weights> weights_;
  const IntegerMatrix& matrix_;
};

class HybridConvolution final : public WideConvolution<float, float> {
 public:
  HybridConvolution(const Lowering& lowering, const Layer& layer, const WeightedLayer& given,
                    std::optional<Addend> addend)
      : WideConvolution(lowering, layer, given, add_terms),
        quantization_(given.hybrid),
        by_pixel_(layer.node->op.is<ops::FullyConnected>()),
        addend_(addend),
        finish_(finish_for(given.out, addend ? addend->clamp : given.clamp)) {}

  [[nodiscard]] std::string name() const override {
    return Stage::name() + (addend_ ? "+add" : "");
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
    return WideConvolution::scratch_bytes(rows) + 2 * meanings_bytes(rows) +
           pixels * layer().in.channels + kernels().lanes;
  }

  void run(const StageWork& work) const override {
    std::byte* own = work.scratch + WideConvolution::scratch_bytes(work.rows.size());
    auto* meanings = reinterpret_cast<simd::StepMeaning*>(own);
    auto* row_biases = reinterpret_cast<std::int32_t*>(own + meanings_bytes(work.rows.size()));
    auto* row_scales = reinterpret_cast<float*>(row_biases + work.rows.size() * layer().out.width);
    std::byte* steps = own + 2 * meanings_bytes(work.rows.size());
    quantize(work, meanings, steps);
    StageWork on_steps = work;
    on_steps.in = steps;
    const Index scaled = by_pixel_ ? work.rows.size() * layer().out.width : 1;
    const simd::GemmRows rows = in_groups(patches().read(on_steps, std::span(meanings, scaled)));
    for (Index i = 0; i < rows.count; ++i) {
      const simd::StepMeaning meaning = meanings[by_pixel_ ? i : 0];
      row_biases[i] = -patches().seen_zero_point(meaning.zero_point);
      row_scales[i] = meaning.scale;
    }
    simd::IntegerGemm gemm{.rows = rows,
                           .panel = {},
                           .bias = nullptr,
                           .row_bias = row_biases,
                           .scales = nullptr,
                           .out = nullptr,
                           .out_stride = layer().out.pitch,
                           .finish = finish_,
                           .addend_stride = addend_ ? addend_->pitch : 0,
                           .row_scales = row_scales};
    for (Index unit = work.units.begin; work.taken.take(unit); ++unit) {
      const Panel& panel = matrix().panels()[unit];
      gemm.rows.data = rows_for(rows, panel).data;
      gemm.panel = matrix().panel(unit, work.units, rows.count);
      gemm.row_factors = matrix().column_sums() + panel.first;
      gemm.scales = scales(panel.first);
      gemm.float_bias = biases(panel.first);
      gemm.out = work.out + panel.first * kSumSize;
      if (addend_) {
        gemm.addend = work.addresses[addend_->port] + work.first_pixel * addend_->pitch +
                      panel.first * kSumSize;
      }
      if (unit + 1 < work.units.end) fetch_terms(matrix().panels()[unit + 1]);
      loops().multiply(gemm);
    }
  }

 private:
  static void add_terms(const WeightedLayer& given, Index lanes, Weights& weights) {
    weights.biases = given.float_biases(given.channels + lanes);
    weights.scales.resize(weights.biases.size());
    for (Index i = 0; i < given.channels; ++i)
      weights.scales[i] = given.weights.type.quant.scale_at(i);
  }

  /// With few rows a panel takes little longer than a cache miss does.
  void fetch_terms(const Panel& panel) const {
    constexpr Index kPerLine = 64 / kSumSize;
    for (Index column = panel.first; column < panel.first + panel.width; column += kPerLine) {
      __builtin_prefetch(matrix().column_sums() + column);
      __builtin_prefetch(scales(column));
      __builtin_prefetch(biases(column));
    }
  }

  [[nodiscard]] Index meanings_bytes(Index rows) const {
    return round_up(rows * layer().out.width * Index{sizeof(simd::StepMeaning)}, 64);
  }

  void quantize(const StageWork& work, simd::StepMeaning* meanings, std::byte* steps) const {
    const Image& in = layer().in;
    const simd::HybridLoops& hybrid = kernels().hybrid;
    if (by_pixel_) {
      quantize_rows(hybrid, quantization_, {1, 1, in.channels, in.element_size, in.pitch}, work.in,
                    work.rows.size() * in.width, meanings, steps);
      return;
    }
    if (!work.extremes) work.extremes = extremes_of(hybrid, in, work.in);
    const Range rows = Stage::input_rows(work.rows);
    meanings[0] = quantize_pixels(hybrid, quantization_, *work.extremes, in, work.in,
                                  {rows.begin * in.width, rows.end * in.width}, steps);
  }

  ops::InputQuantization quantization_;
  bool by_pixel_;
  std::optional<Addend> addend_;
  simd::Finish finish_;
};

class Int16Convolution final : public WideConvolution<Index, double> {
 public:
  Int16Convolution(const Lowering& lowering, const Layer& layer, const WeightedLayer& given)
      : WideConvolution(lowering, layer, given, add_terms), bounds_(given.out, given.clamp) {}

  [[nodiscard]] Index scratch_bytes(Index rows) const override {
    return WideConvolution::scratch_bytes(rows) + 3 * sums_bytes(rows);
  }

  void run(const StageWork& work) const override {
    const simd::GemmRows rows = in_groups(patches().read(work));
    auto* totals = reinterpret_cast<std::uint64_t*>(sums_in(work) + sums_bytes(work.rows.size()));
    for (Index unit = work.units.begin; work.taken.take(unit); ++unit) {
      const Panel& panel = matrix().panels()[unit];
      for (Index i = 0; i < rows.count; ++i) {
        std::copy_n(biases(panel.first), panel.width, totals + i * sums_stride());
      }
      accumulate(work, rows, unit, totals);
      for (Index i = 0; i < rows.count; ++i) {
        store(totals + i * sums_stride(), panel,
              reinterpret_cast<std::int16_t*>(work.out + i * layer().out.pitch) + panel.first);
      }
    }
  }

 private:
  static void add_terms(const WeightedLayer& given, Index /*lanes*/, Weights& weights) {
    weights.biases = given.bias != nullptr ? read_integers(given.bias->view())
                                           : std::vector<Index>(given.channels);
    for (Index i = 0; i < given.channels; ++i) {
      weights.scales.push_back(int16_layer_factor(given.in, given.weights.type, i, given.out));
    }
  }

  [[nodiscard]] Index sums_stride() const { return kernels().most_panel_vectors * kernels().lanes; }
  [[nodiscard]] Index sums_bytes(Index rows) const {
    return rows * layer().out.width * sums_stride() * kSumSize;
  }
  [[nodiscard]] std::byte* sums_in(const StageWork& work) const {
    return work.scratch + WideConvolution::scratch_bytes(work.rows.size());
  }

  /// One panel's sums, from `skipped` groups of its weights on.
  [[nodiscard]] const std::int32_t* multiply(const StageWork& work, const simd::GemmRows& rows,
                                             Index unit, Index skipped) const {
    const Panel& panel = matrix().panels()[unit];
    simd::GemmPanel weights = matrix().panel(unit, work.units, rows.count);
    weights.weights += skipped * 2 * panel.vectors * kernels().lanes;
    loops().multiply({rows_for(rows, panel),
                      weights,
                      nullptr,
                      nullptr,
                      nullptr,
                      sums_in(work),
                      sums_stride() * kSumSize,
                      {}});
    return reinterpret_cast<const std::int32_t*>(sums_in(work));
  }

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
    for (Index i = 0; i < panel.width; ++i) {
      out[i] = round_to_int16(static_cast<Index>(totals[i]), *scales(panel.first + i), bounds_);
    }
  }

  Requantizer bounds_;
};

}  // namespace

std::unique_ptr<Stage> make_wide_convolution(const Lowering& lowering, const Layer& layer,
                                             std::optional<Addend> addend) {
  const WeightedLayer given(lowering.graph(), *layer.node);
  if (given.in.dtype == DType::kInt16)
    return std::make_unique<Int16Convolution>(lowering, layer, given);
  return std::make_unique<HybridConvolution>(lowering, layer, given, addend);
}

}  // namespace neurun::core::cpu
