#include <algorithm>
#include <array>

#include "backends/cpu/layers/panels.h"
#include "backends/cpu/layers/weighted.h"
#include "backends/cpu/layers/winograd_outliers.h"
#include "base/error.h"
#include "base/lazy_storage.h"
#include "base/rounding.h"
#include "ops/nn/convolution.h"
#include "weights/weight_store.h"

namespace neurun::core::cpu {
namespace {

constexpr Index kSizeOfFloat = sizeof(float);
constexpr Index kMostPoints = 64;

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
        tiles_across_(ceil_div(layer.out.width, winograd.x.outputs)),
        is_integer_(layer.in.element_size == 1),
        point_size_(layer.in.channels * (is_integer_ ? 2 : kSizeOfFloat)),
        vector_size_(point_size_ * kernels_.lanes),
        flip_(flip_to_unsigned(given.in.dtype)),
        padding_(layer.in.pixel_size(), static_cast<std::byte>(given.in.quant.zero_point)),
        finish_(finish_for(given.out, given.clamp)) {
    prepared_ =
        LayerWeights::prepare(lowering, layer, LayerWeights::Form::kWinograd,
                              winograd.y.outputs * kMostPoints + winograd.x.outputs,
                              [&](LayerWeights& weights) { fill(lowering, given, weights); });
    weights_ = prepared_->packed.get();
    panels_ = prepared_->panels;
    const auto weight_bytes = static_cast<Index>(weights_->size());
    most_tiles_ = largest_batch(weight_bytes);
    edit_traits() = {.kind = "winograd",
                     .cycles_per_row = static_cast<double>(tiles_across_ * weight_bytes) /
                                       static_cast<double>(8 * kernels_.lanes * winograd.y.outputs),
                     .weight_bytes = weight_bytes,
                     .row_granule = winograd.y.outputs,
                     .least_pixels = 24 * winograd.y.outputs * winograd.x.outputs,
                     .units = prepared_->units};
  }

  [[nodiscard]] std::string name() const override {
    return fmt::format("winograd F({}x{},{}x{})", winograd_.y.outputs, winograd_.x.outputs,
                       layer().y.taps, layer().x.taps);
  }

  [[nodiscard]] Index scratch_bytes(Index rows) const override {
    // Batches are of equal size, so fewer rows may make a larger one.
    Index tiles = 0;
    for (Index all = tiles_in(rows); all > 0; all -= tiles_across_)
      tiles = std::max(tiles, ceil_div(all, ceil_div(all, most_tiles_)));
    return std::max(points_ * (input_stride(tiles) + product_stride(tiles)),
                    is_integer_ ? 0 : mending_scratch_bytes(layer(), kernels_, winograd_, rows));
  }

  void run(const StageWork& work) const override {
    const Index tiles = tiles_in(work.rows.size());
    const Index batches = ceil_div(tiles, most_tiles_);
    for (Index batch = 0; batch < batches; ++batch)
      run_batch(work, share_of(tiles, batch, batches));
    if (is_integer_) return;
    mend_spoilt_outputs(
        {*this, kernels_, winograd_, panels_, weights_->data(), prepared_->biases.data(), finish_},
        work);
  }

 private:
  struct Products {
    const std::byte* data;
    Index tile_size;
  };

  [[nodiscard]] Index tiles_in(Index rows) const {
    return ceil_div(rows, winograd_.y.outputs) * tiles_across_;
  }

  /// In tiles. Small batches need less scratch, but each reads all the weights again.
  [[nodiscard]] Index largest_batch(Index weight_bytes) const {
    constexpr Index kNeverSplit = 32;
    const auto cache = static_cast<Index>(l2_cache_bytes());
    if (weight_bytes > cache * 5 / 4) return tiles_in(layer().out.height);
    const Index per_tile = points_ * (point_size_ + product_size());
    return std::max(kNeverSplit, cache * 3 / 8 / per_tile);
  }

  void run_batch(const StageWork& work, Range batch) const {
    const Index tiles = batch.size();
    transform_input(work, batch, input_stride(tiles));
    std::byte* products = work.scratch + points_ * input_stride(tiles);

    for (Index unit = work.units.begin; unit < work.units.end; ++unit) {
      const Panel& panel = panels_[unit];
      const Index size = panel.vectors * vector_size_;
      const Index tile_size = panel.vectors * kernels_.lanes * kSizeOfFloat;
      const std::byte* weights = weights_->data() + panel.vectors_before * points_ * vector_size_;
      for (Index point = 0; point < points_; ++point, weights += size) {
        const simd::GemmRows rows = plain_rows(work.scratch + point * input_stride(tiles), tiles,
                                               point_size_, point_size_ / kSizeOfFloat);
        multiply(rows, {weights, panel.width, weights + size},
                 products + point * product_stride(tiles), tile_size);
      }
      transform_output(work, batch, panel, {products, tile_size}, product_stride(tiles));
    }
  }

  [[nodiscard]] Index input_stride(Index tiles) const {
    return point_stride_for(tiles * point_size_);
  }
  [[nodiscard]] Index product_size() const {
    const Index vectors = std::max(panels_.front().vectors, panels_.back().vectors);
    return vectors * kernels_.lanes * kSizeOfFloat;
  }
  [[nodiscard]] Index product_stride(Index tiles) const {
    return point_stride_for(tiles * product_size());
  }

  void fill(const Lowering& lowering, const WeightedLayer& given, LayerWeights& weights) const {
    weights.cut(kernels_, given.channels);
    weights.packed = lowering.request.weights.pack(
        *given.weights.constant,
        fmt::format("winograd {} {} {} {}", kernels_.isa, digest_of(given.weights.type),
                    winograd_.y.outputs, winograd_.x.outputs),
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
    const Index column_size = layer().taps() * point_size_;
    const Buffer by_tap = lowering.request.weights.allocate(kernels_.most_panel_vectors *
                                                            kernels_.lanes * column_size);
    const Buffer centred = lowering.request.weights.allocate(is_integer_ ? by_tap.size() : 0);
    for (const Panel& panel : panels) {
      const std::byte* columns = source.at(panel.first * source_size, panel.width * source_size);
      if (is_integer_) {
        centre_bytes(given.weights.type, columns, panel.width * given.depth,
                     centred.as<std::int16_t>());
      }
      pack_float_columns(kernels_, panel.alone(), is_integer_ ? centred.data() : columns,
                         column_size, column_size / kSizeOfFloat, by_tap.data());
      winograd_.transform_weights(by_tap.data(), panel.vectors * vector_size_,
                                  packed + panel.vectors_before * points_ * vector_size_);
    }
  }

  void add_integer_terms(const Lowering& lowering, const WeightedLayer& given,
                         LayerWeights& weights) const {
    const auto spreads = WeightSpreads::of(lowering.graph(), given, lowering.request.preparations);
    weights.integer_biases = given.integer_biases(given.channels);
    const Index input_zero = given.in.quant.zero_point + flip_;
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

  void transform_input(const StageWork& work, Range batch, Index point_stride) const {
    const Image& in = layer().in;
    const Range given = input_rows(work.rows);
    std::array<const std::byte*, kMostPoints> pixels{};
    std::byte* out = work.scratch;
    for (Index tile = batch.begin; tile < batch.end; ++tile, out += point_size_) {
      const Index top =
          work.rows.begin + tile / tiles_across_ * winograd_.y.outputs - layer().y.before;
      const Index left = tile % tiles_across_ * winograd_.x.outputs - layer().x.before;
      const std::byte** pixel = pixels.data();
      for (Index y = top; y < top + winograd_.y.points(); ++y) {
        const Index width = y >= given.begin && y < given.end ? in.width : 0;
        for (Index x = left; x < left + winograd_.x.points(); ++x) {
          *pixel++ = x >= 0 && x < width ? work.in + ((y - given.begin) * in.width + x) * in.pitch
                                         : padding_.data();
        }
      }
      winograd_.transform_input(pixels.data(), in.channels, flip_, out, point_stride);
    }
  }

  void transform_output(const StageWork& work, Range batch, const Panel& panel, Products products,
                        Index point_stride) const {
    const Image& out = layer().out;
    const std::byte* biases = is_integer_
                                  ? std::as_bytes(std::span(prepared_->integer_biases)).data()
                                  : std::as_bytes(std::span(prepared_->biases)).data();
    for (Index tile = batch.begin; tile < batch.end; ++tile, products.data += products.tile_size) {
      const Index y = tile / tiles_across_ * winograd_.y.outputs;
      const Index x = tile % tiles_across_ * winograd_.x.outputs;
      winograd_.transform_output(
          {.products = products.data,
           .point_stride = point_stride,
           .width = panel.width,
           .bias = biases + panel.first * kSizeOfFloat,
           .scales = is_integer_ ? &prepared_->scales[panel.first] : nullptr,
           .out = work.out + (y * out.width + x) * out.pitch + panel.first * out.element_size,
           .rows = work.rows.size() - y,
           .row_stride = out.row_stride(),
           .columns = out.width - x,
           .column_stride = out.pitch,
           .finish = finish_});
    }
  }

  const simd::Kernels& kernels_;
  const simd::WinogradKernels& winograd_;
  Index points_;
  Index tiles_across_;
  Index most_tiles_ = 0;
  bool is_integer_;
  /// The bytes of one point of one tile of the input.
  Index point_size_;
  /// The bytes of weights for one point and one of a panel's vectors.
  Index vector_size_;
  std::uint8_t flip_;
  std::vector<std::byte> padding_;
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
