#include <algorithm>

#include "backends/cpu/layers/panels.h"
#include "backends/cpu/layers/weighted.h"
#include "backends/cpu/layers/winograd_outliers.h"
#include "backends/cpu/layers/winograd_transforms.h"
#include "base/error.h"
#include "base/lazy_storage.h"
#include "base/rounding.h"
#include "ops/nn/convolution.h"
#include "weights/weight_store.h"

namespace neurun::core::cpu {
namespace {

constexpr Index kSizeOfFloat = sizeof(float);
constexpr Index kMostPoints = simd::WinogradKernels::kMostPoints;

/// Whole cache lines, and an odd number of them, so that the points fall into different sets.
Index point_stride_for(Index bytes) { return (ceil_div(bytes, 64) | 1) * 64; }

/// The input's tiles become one small matrix for each point. Then, a panel of output channels at a
/// time, each is multiplied by that point's weights and the products become output tiles.
class WinogradConvolution final : public Stage {
 public:
  WinogradConvolution(const Lowering& lowering, const Layer& layer, const WeightedLayer& given,
                      const simd::WinogradKernels& winograd)
      : Stage(layer),
        kernels_(lowering.kernels.widest()),
        winograd_(winograd),
        points_(winograd.y.points() * winograd.x.points()),
        tiling_(layer, winograd),
        is_integer_(layer.in.element_size == 1),
        point_size_(layer.in.channels * (is_integer_ ? 2 : kSizeOfFloat)),
        vector_size_(tiling_.parts * point_size_ * kernels_.lanes),
        transforms_(*this, winograd, given.in),
        finish_(finish_for(given.out, given.clamp)) {
    prepared_ = LayerWeights::prepare(
        lowering, layer, LayerWeights::Form::kWinograd,
        (winograd.y.taps * kMostPoints + winograd.y.outputs) * kMostPoints + winograd.x.outputs,
        [&](LayerWeights& weights) { fill(lowering, given, weights); });
    weights_ = prepared_->packed.get();
    panels_ = prepared_->panels;
    const auto weight_bytes = static_cast<Index>(weights_->size());
    for (Index part = 0; part < tiling_.parts; ++part)
      parts_.push_back(part * tiling_.block_tiles * point_size_);
    most_tiles_ = largest_batch(weight_bytes);
    edit_traits() = {.kind = "winograd",
                     .cycles_per_row = static_cast<double>(tiling_.block_tiles * weight_bytes) /
                                       static_cast<double>(8 * kernels_.lanes * tiling_.block_rows),
                     .weight_bytes = weight_bytes,
                     .row_granule = tiling_.block_rows,
                     .least_pixels = 24 * winograd.y.outputs * winograd.x.outputs,
                     .units = prepared_->units,
                     .fetches_ahead = true,
                     .takes_units = true};
  }

  [[nodiscard]] std::string name() const override {
    return fmt::format("winograd F({}x{},{}x{})", winograd_.y.outputs, winograd_.x.outputs,
                       layer().y.taps, layer().x.taps);
  }

  [[nodiscard]] Index scratch_bytes(Index rows) const override {
    // Batches are of equal size, so fewer rows may make a larger one.
    Index tiles = 0;
    for (Index all = tiling_.tiles_in(rows); all > 0 && tiles < most_tiles_;
         all -= tiling_.block_tiles)
      tiles = std::max(tiles, ceil_div(all, ceil_div(all, most_tiles_)));
    return std::max(points_ * (input_stride(tiles) + product_stride(tiles)),
                    is_integer_ ? 0 : mending_scratch_bytes(layer(), kernels_, winograd_, rows));
  }

  void run(const StageWork& work) const override {
    const Index tiles = tiling_.tiles_in(work.rows.size());
    const Index batches = ceil_div(tiles, most_tiles_);
    work.ahead.divide(batches * work.units.size() * points_);
    for (Index batch = 0; batch < batches; ++batch)
      run_batch(work, share_of(tiles, batch, batches));
    if (is_integer_) return;
    mend_spoilt_outputs(
        {*this, kernels_, winograd_, panels_, weights_->data(), prepared_->biases.data(), finish_},
        work);
  }

 private:
  /// In tiles. Small batches need less scratch, but each reads all the weights again.
  [[nodiscard]] Index largest_batch(Index weight_bytes) const {
    constexpr Index kNeverSplit = 32;
    const auto cache = static_cast<Index>(l2_cache_bytes());
    if (weight_bytes > cache * 5 / 4) return tiling_.tiles_in(layer().out.height);
    const Index per_tile = points_ * (point_size_ + product_size());
    return std::max(kNeverSplit, cache * 3 / 8 / per_tile);
  }

  void run_batch(const StageWork& work, Range batch) const {
    const Index tiles = batch.size();
    transforms_.to_points(work, {batch.begin, batch.end + tiling_.extra_tiles()},
                          {work.scratch, point_size_, input_stride(tiles)});
    std::byte* products = work.scratch + points_ * input_stride(tiles);

    for (Index unit = work.units.begin; work.taken.take(unit); ++unit) {
      const Panel& panel = panels_[unit];
      const Index size = panel.vectors * vector_size_;
      const Index tile_size = panel.vectors * kernels_.lanes * kSizeOfFloat;
      const std::byte* weights = weights_->data() + panel.vectors_before * points_ * vector_size_;
      for (Index point = 0; point < points_; ++point, weights += size) {
        work.ahead.fetch_part();
        // The last point has the last tap alone, which only the last part has.
        const Index skipped = point + 1 == points_ ? tiling_.parts - 1 : 0;
        const simd::GemmRows rows{.data = work.scratch + point * input_stride(tiles),
                                  .count = tiles,
                                  .row_stride = point_size_,
                                  .segments = &parts_[skipped],
                                  .segment_count = tiling_.parts - skipped,
                                  .run = point_size_ / kSizeOfFloat};
        const Index unread = skipped * panel.vectors * kernels_.lanes * point_size_;
        multiply(rows, {weights + unread, panel.width, weights + size},
                 products + point * product_stride(tiles), tile_size);
      }
      transforms_.from_points(work, batch, {products, tile_size, product_stride(tiles)},
                              tile_like(work, panel));
    }
  }

  [[nodiscard]] Index input_stride(Index tiles) const {
    return point_stride_for((tiles + tiling_.extra_tiles()) * point_size_);
  }
  [[nodiscard]] Index product_size() const {
    const Index vectors = std::max(panels_.front().vectors, panels_.back().vectors);
    return vectors * kernels_.lanes * kSizeOfFloat;
  }
  [[nodiscard]] Index product_stride(Index tiles) const {
    return point_stride_for(tiles * product_size());
  }

  void fill(const Lowering& lowering, const WeightedLayer& given, LayerWeights& weights) const {
    weights.cut(kernels_, !is_integer_, given.channels);
    weights.packed = lowering.request.weights.pack(
        *given.weights.constant,
        fmt::format("winograd {} {} {} {} {}", kernels_.isa, digest_of(given.weights.type),
                    winograd_.y.taps, winograd_.y.outputs, winograd_.x.outputs),
        total_vectors(weights.panels) * points_ * vector_size_,
        [&](std::byte* packed) { pack(lowering, given, weights.panels, packed); });
    if (is_integer_) {
      add_integer_terms(lowering, given, weights);
    } else {
      weights.biases = given.float_biases(given.channels);
    }
  }

  void pack(const Lowering& lowering, const WeightedLayer& given, std::span<const Panel> panels,
            std::byte* packed) const {
    ByteReader source(*given.weights.constant);
    const Index source_size = given.depth * layer().in.element_size;
    const Buffer by_tap = lowering.request.weights.allocate(
        kernels_.most_panel_vectors * winograd_.y.taps * winograd_.x.taps * vector_size_);
    const Buffer centred = lowering.request.weights.allocate(is_integer_ ? by_tap.size() : 0);
    for (const Panel& panel : panels) {
      const std::byte* columns = source.at(panel.first * source_size, panel.width * source_size);
      if (is_integer_) {
        centre_bytes(given.weights.type, columns, panel.width * given.depth,
                     centred.as<std::int16_t>());
      }
      pack_taps(panel, is_integer_ ? centred.data() : columns, by_tap.data());
      winograd_.transform_weights(by_tap.data(), panel.vectors * vector_size_,
                                  packed + panel.vectors_before * points_ * vector_size_);
    }
  }

  /// As [tap][part][channel], with zeros for the taps that the earlier parts lack.
  void pack_taps(const Panel& panel, const std::byte* columns, std::byte* to) const {
    const Index size = panel.vectors * kernels_.lanes * point_size_;
    for (Index tap = 0; tap < winograd_.y.taps * winograd_.x.taps; ++tap) {
      for (Index part = 0; part < tiling_.parts; ++part, to += size) {
        if (tap >= winograd_.y.outputs && part + 1 < tiling_.parts) {
          std::fill_n(to, size, std::byte{0});
          continue;
        }
        pack_columns(kernels_, panel.alone(),
                     columns + (part * winograd_.y.outputs + tap) * point_size_,
                     layer().taps() * point_size_, point_size_ / kSizeOfFloat, to);
      }
    }
  }

  void add_integer_terms(const Lowering& lowering, const WeightedLayer& given,
                         LayerWeights& weights) const {
    const auto spreads = WeightSpreads::of(lowering.graph(), given, lowering.request.preparations);
    weights.integer_biases = given.integer_biases(given.channels);
    const Index input_zero = given.in.quant.zero_point + flip_to_unsigned(given.in.dtype);
    for (Index channel = 0; channel < given.channels; ++channel) {
      const Index sum = spreads->by_channel->as<WeightSpread>()[channel].sum;
      std::int32_t& bias = weights.integer_biases[channel];
      bias = static_cast<std::int32_t>(bias - input_zero * sum);
      weights.scales.push_back(given.rescale(channel));
    }
  }

  void multiply(const simd::GemmRows& rows, const simd::GemmPanel& panel, std::byte* out,
                Index out_stride) const {
    if (is_integer_) {
      kernels_.multiply_shorts({rows, panel, nullptr, nullptr, nullptr, out, out_stride, {}});
    } else {
      kernels_.gemm({rows, panel, nullptr, out, out_stride, nullptr, 0, kNoClamp});
    }
  }

  [[nodiscard]] simd::WinogradTile tile_like(const StageWork& work, const Panel& panel) const {
    const std::byte* biases = is_integer_
                                  ? std::as_bytes(std::span(prepared_->integer_biases)).data()
                                  : std::as_bytes(std::span(prepared_->biases)).data();
    simd::WinogradTile tile{};
    tile.width = panel.width;
    tile.bias = biases + panel.first * kSizeOfFloat;
    tile.scales = is_integer_ ? &prepared_->scales[panel.first] : nullptr;
    tile.out = work.out + panel.first * layer().out.element_size;
    tile.finish = finish_;
    return tile;
  }

  const simd::Kernels& kernels_;
  const simd::WinogradKernels& winograd_;
  Index points_;
  WinogradTiling tiling_;
  /// Where the points that each part reads lie, from those of the first.
  std::vector<Index> parts_;
  Index most_tiles_ = 0;
  bool is_integer_;
  /// The bytes of one point of one tile of the input.
  Index point_size_;
  /// The bytes of weights for one point and one of a panel's vectors.
  Index vector_size_;
  WinogradTransforms transforms_;
  simd::Finish finish_;
  std::shared_ptr<const LayerWeights> prepared_;
  /// Of that.
  const Packed* weights_ = nullptr;
  std::span<const Panel> panels_;
};

}  // namespace

std::unique_ptr<Stage> make_winograd_convolution(const Lowering& lowering, const Layer& layer,
                                                 const simd::WinogradKernels& winograd) {
  return std::make_unique<WinogradConvolution>(
      lowering, layer, WeightedLayer(lowering.graph(), *layer.node), winograd);
}

}  // namespace neurun::core::cpu
