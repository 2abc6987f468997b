#include <algorithm>

#include "backends/cpu/layers/panels.h"
#include "backends/cpu/layers/patches.h"
#include "backends/cpu/layers/weighted.h"
#include "base/error.h"
#include "base/lazy_storage.h"
#include "base/rounding.h"
#include "weights/weight_store.h"

namespace neurun::core::cpu {
namespace {

constexpr Index kFloatSize = sizeof(float);

/// Rounding the input is a pass of its own, which only enough outputs pay for.
bool suits_bfloat(const simd::Kernels& kernels, const Layer& layer, const WeightedLayer& given) {
  return kernels.bfloat.multiply != nullptr && layer.in.channels / given.groups % 2 == 0 &&
         given.channels / given.groups >= kernels.lanes;
}

/// Such runs fill the widest vectors of the narrow product, and pay for summing their lanes.
bool has_long_runs(const simd::Kernels& kernels, const Layer& layer, const WeightedLayer& given) {
  const ops::Sweep& along = layer.x.taps > 1 ? layer.x : layer.y;
  const bool is_unbroken =
      given.groups == 1 && along.dilation == 1 && (layer.x.taps > 1 || layer.in.width == 1);
  return 2 * given.channels / given.groups <= kernels.lanes &&
         given.tap_depth * (is_unbroken ? along.taps : 1) >=
             (given.channels == given.groups ? 2 : 8) * kernels.lanes;
}

class FloatConvolution final : public Stage {
 public:
  FloatConvolution(const Lowering& lowering, const Layer& layer, const WeightedLayer& given,
                   std::optional<Addend> addend)
      : Stage(layer),
        groups_(given.groups),
        columns_(given.channels / groups_),
        is_bfloat_(suits_bfloat(lowering.kernels.widest(), layer, given)),
        steps_(is_bfloat_ ? given.depth / 2 : given.depth),
        kernels_(is_bfloat_ || has_long_runs(lowering.kernels.widest(), layer, given)
                     ? lowering.kernels.widest()
                     : lowering.kernels.for_float_products(columns_)),
        patches_(
            layer, groups_,
            is_bfloat_ ? Patches::Conversion{kernels_.bfloat.convert, 2} : Patches::Conversion{}),
        // Across so few columns most lanes would idle, so the vectors run along the window instead.
        is_narrow_((2 * columns_ < kernels_.lanes || has_long_runs(kernels_, layer, given)) &&
                   patches_.run() >= kernels_.lanes && given.depth >= 3 * kernels_.lanes),
        vector_size_(is_narrow_ ? columns_ * patches_.segments() *
                                      round_up(patches_.run(), kernels_.lanes) * kFloatSize
                                : steps_ * kernels_.lanes * kFloatSize),
        addend_(addend),
        finish_(finish_for(given.out, addend ? addend->clamp : given.clamp)) {
    weights_ =
        LayerWeights::prepare(lowering, layer, LayerWeights::Form::kFloat,
                              (is_narrow_ ? patches_.run() : 0) * 32 + kernels_.lanes,
                              [&](LayerWeights& weights) { fill(lowering, given, weights); });
    const Index weight_bytes = total_vectors(weights_->panels) * vector_size_;
    edit_traits() = {
        .kind = "conv",
        .has_window = true,
        .cycles_per_row =
            static_cast<double>(std::max<Index>(layer.out.width, layer.out.pixels() < 4 ? 4 : 1) *
                                weight_bytes) /
            static_cast<double>(8 * kernels_.lanes),
        .weight_bytes = weight_bytes,
        .least_pixels = 48,
        .units = weights_->units,
        .takes_units = true};
  }

  [[nodiscard]] std::string name() const override {
    return fmt::format("{}{}{}{}{}", is_narrow_ ? "narrow " : "", is_bfloat_ ? "bf16 " : "",
                       has_halves() ? "half-stored " : "", Stage::name(), addend_ ? "+add" : "");
  }

  [[nodiscard]] Index scratch_bytes(Index rows) const override {
    const bool widens = has_halves() && HalfPanels::widens_for(rows * layer().out.width);
    return widens ? widened_offset(rows) + kernels_.most_panel_vectors * vector_size_
                  : patches_.scratch_bytes(rows);
  }
  void prepare(Index rows) override { patches_.prepare(rows); }

  void run(const StageWork& work) const override {
    simd::FloatGemm gemm{.rows = patches_.read(work),
                         .panel = {},
                         .bias = nullptr,
                         .out = nullptr,
                         .out_stride = layer().out.pitch,
                         .finish = finish_};
    if (is_bfloat_) gemm.rows.run /= 2;
    const auto wide = is_bfloat_ ? kernels_.bfloat.multiply : kernels_.gemm;
    const std::byte* input = gemm.rows.data;
    const Packed& packed = *weights_->packed;
    const std::span<const Panel> panels = weights_->panels;
    const Index vector_size = has_halves() ? vector_size_ / 2 : vector_size_;
    for (Index unit = work.units.begin; work.taken.take(unit); ++unit) {
      const Panel& panel = panels[unit];

      if (groups_ > 1) gemm.rows.data = input + panel.first / columns_ * patches_.group_stride();
      gemm.panel = {
          packed.data() + panel.vectors_before * vector_size, panel.width,
          upcoming_weights(packed, panels, vector_size, unit, work.units, gemm.rows.count)};
      gemm.bias = &weights_->biases[panel.first];
      gemm.out = work.out + panel.first * kFloatSize;
      if (addend_) {
        gemm.addend = work.addresses[addend_->port] + work.first_pixel * addend_->pitch +
                      panel.first * kFloatSize;
        gemm.addend_stride = addend_->pitch;
      }
      if (has_halves()) {
        weights_->halves.multiply(gemm, work.scratch + widened_offset(work.rows.size()));
      } else {
        (is_narrow_ ? kernels_.narrow_gemm : wide)(gemm);
      }
    }
  }

 private:
  [[nodiscard]] bool has_halves() const { return weights_->halves.packed() != nullptr; }
  [[nodiscard]] Index widened_offset(Index rows) const {
    return round_up(patches_.scratch_bytes(rows), Index{Buffer::kAlignment});
  }

  void fill(const Lowering& lowering, const WeightedLayer& given, LayerWeights& weights) const {
    weights.cut(kernels_, true, columns_, groups_);
    weights.biases = given.float_biases(given.channels + kernels_.lanes);
    ByteReader source(*given.weights.constant);
    if (given.node.op.is<ops::FullyConnected>() && !is_narrow_ && !is_bfloat_) {
      weights.halves = HalfPanels::pack(lowering, kernels_, *given.weights.constant, source,
                                        weights.panels, steps_);
      weights.packed = weights.halves.packed();
      if (weights.packed) return;
    }
    weights.packed = lowering.request.weights.pack(
        *given.weights.constant,
        fmt::format("float {} {} {} {} {} {}", kernels_.isa, is_bfloat_, groups_, columns_, steps_,
                    is_narrow_ ? patches_.run() : 0),
        total_vectors(weights.panels) * vector_size_, [&](std::byte* packed) {
          is_narrow_
              ? pack_narrow_runs(kernels_, source.all(), given.channels * patches_.segments(),
                                 patches_.run(), packed)
              : pack_panels(lowering, weights.panels, source, packed);
        });
  }

  void pack_panels(const Lowering& lowering, std::span<const Panel> panels, ByteReader& source,
                   std::byte* packed) const {
    const Index column_size = steps_ * kFloatSize;
    const Index source_size = column_size * (is_bfloat_ ? 2 : 1);
    const Buffer rounded = lowering.request.weights.allocate(
        is_bfloat_ ? kernels_.most_panel_vectors * vector_size_ : 0);
    for (const Panel& panel : panels) {
      const std::byte* columns = source.at(panel.first * source_size, panel.width * source_size);
      if (is_bfloat_) kernels_.bfloat.convert(columns, panel.width * 2 * steps_, 0, rounded.data());
      pack_columns(kernels_, panel.alone(), is_bfloat_ ? rounded.data() : columns, column_size,
                   steps_, packed + panel.vectors_before * vector_size_);
    }
  }

  Index groups_;
  Index columns_;  ///< Of one group.
  bool is_bfloat_;
  /// 4-byte steps along a column of weights.
  Index steps_;
  const simd::Kernels& kernels_;
  Patches patches_;
  bool is_narrow_;
  /// The bytes of weights for each of a panel's vectors.
  Index vector_size_;
  std::optional<Addend> addend_;
  simd::Finish finish_;
  std::shared_ptr<const LayerWeights> weights_;
};

}  // namespace

std::unique_ptr<Stage> make_float_convolution(const Lowering& lowering, const Layer& layer,
                                              std::optional<Addend> addend) {
  return std::make_unique<FloatConvolution>(lowering, layer,
                                            WeightedLayer(lowering.graph(), *layer.node), addend);
}

}  // namespace neurun::core::cpu
