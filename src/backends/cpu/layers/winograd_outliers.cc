#include "backends/cpu/layers/winograd_outliers.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "base/rounding.h"

namespace neurun::core::cpu {
namespace {

/// Energy is a sum of squares. Up to this ratio of a tile's to a window's, the error stays below
/// 1e-4 of the outputs' size. Ordinary activations have ratios of 2 to 50.
constexpr float kMostEnergyRatio = 1024;
/// Below this, squares may have underflowed, and an error could not matter.
constexpr float kNegligibleEnergy = 0x1p-100F;

/// The outputs that share one recovery of the weights, and the input channels recovered at a time.
constexpr Index kOutputsAtOnce = 48;
constexpr Index kChannelsAtOnce = 16;
constexpr Index kFloatBytes = sizeof(float);

/// Offsets into the scratch. It starts with the energy of each pixel under the tiles, padding
/// included.
struct MendingLayout {
  MendingLayout(const Layer& layer, const simd::Kernels& kernels,
                const simd::WinogradKernels& winograd, Index rows)
      : height(round_up(rows, winograd.y.outputs) + layer.y.taps - 1),
        width(round_up(layer.out.width, winograd.x.outputs) + layer.x.taps - 1),
        sums_stride(kernels.most_panel_vectors * kernels.lanes * kFloatBytes),
        weights(round_up(height * width * kFloatBytes, Index{Buffer::kAlignment})),
        patches(weights + layer.taps() * kChannelsAtOnce * sums_stride),
        sums(patches + kOutputsAtOnce * layer.taps() * kChannelsAtOnce * kFloatBytes),
        end(sums + kOutputsAtOnce * sums_stride) {}

  Index height;
  Index width;
  Index sums_stride;
  Index weights;
  Index patches;
  Index sums;
  Index end;
};

class Mender {
 public:
  Mender(const FloatWinograd& convolution, const StageWork& work)
      : conv_(convolution),
        layer_(convolution.stage.layer()),
        work_(work),
        given_(convolution.stage.input_rows(work.rows)),
        layout_(layer_, convolution.kernels, convolution.winograd, work.rows.size()),
        energies_(reinterpret_cast<float*>(work.scratch)) {}

  void run() {
    measure_pixels();
    for (Index y = 0; y < work_.rows.size(); y += conv_.winograd.y.outputs) {
      for (Index x = 0; x < layer_.out.width; x += conv_.winograd.x.outputs) check_tile({y, x});
    }
    compute_waiting();
  }

 private:
  /// Of an output among the work's rows, and also of the first pixel of its window in the padded
  /// input.
  struct Place {
    Index y;
    Index x;
  };

  /// Null in the padding.
  [[nodiscard]] const std::byte* input_at(Place place) const {
    const Index y = work_.rows.begin + place.y - layer_.y.before;
    const Index x = place.x - layer_.x.before;
    if (y < given_.begin || y >= given_.end || x < 0 || x >= layer_.in.width) return nullptr;
    return work_.in + ((y - given_.begin) * layer_.in.width + x) * layer_.in.pitch;
  }

  [[nodiscard]] std::byte* output_at(Place place) const {
    return work_.out + (place.y * layer_.out.width + place.x) * layer_.out.pitch;
  }

  void measure_pixels() {
    std::fill_n(energies_, layout_.height * layout_.width, 0.0F);
    const Index left = layer_.x.before;
    for (Index y = 0; y < layout_.height; ++y) {
      const std::byte* row = input_at({y, left});
      if (row == nullptr) continue;
      conv_.kernels.row.sum_of_squares(
          {row, reinterpret_cast<std::byte*>(energies_ + y * layout_.width + left),
           std::min(layer_.in.width, layout_.width - left), layer_.in.channels},
          layer_.in.pitch);
    }
  }

  [[nodiscard]] float energy_of(Place corner, Index rows, Index columns) const {
    float total = 0;
    for (Index y = corner.y; y < corner.y + rows; ++y) {
      const float* row = energies_ + y * layout_.width + corner.x;
      float sum = row[0];
      for (Index x = 1; x < columns; ++x) sum += row[x];
      total += sum;
    }
    return total;
  }

  static bool is_accurate(float tile, float window) {
    return std::isfinite(tile) && tile <= kMostEnergyRatio * window + kNegligibleEnergy;
  }

  void check_tile(Place corner) {
    const simd::WinogradAxis down = conv_.winograd.y;
    const simd::WinogradAxis across = conv_.winograd.x;
    const float tile = energy_of(corner, down.points(), across.points());
    // Every window holds one of these four pixels, which settles most tiles.
    const auto least_in_row = [&](Index y) {
      const float* row = energies_ + (corner.y + y) * layout_.width + corner.x;
      return std::min(row[across.outputs - 1], row[across.taps - 1]);
    };
    if (is_accurate(tile, std::min(least_in_row(down.outputs - 1), least_in_row(down.taps - 1))))
      return;

    const Place end{std::min(corner.y + down.outputs, work_.rows.size()),
                    std::min(corner.x + across.outputs, layer_.out.width)};
    for (Index y = corner.y; y < end.y; ++y) {
      for (Index x = corner.x; x < end.x; ++x) {
        const float window = energy_of({y, x}, down.taps, across.taps);
        // With a NaN of its own, the output is rightly NaN.
        if (is_accurate(tile, window) || std::isnan(window)) continue;
        window == 0 ? store_biases({y, x}) : enqueue({y, x});
      }
    }
  }

  void store_biases(Place place) const {
    const Range channels = conv_.stage.channels_of(work_.units);
    conv_.kernels.unary.clamp(
        {.a = {reinterpret_cast<const std::byte*>(conv_.biases + channels.begin)},
         .b = {},
         .out = output_at(place) + channels.begin * kFloatBytes,
         .out_stride = 0,
         .rows = 1,
         .columns = channels.size()},
        {.a = {}, .b = {}, .finish = conv_.finish});
  }

  void enqueue(Place place) {
    waiting_.at(waiting_count_++) = place;
    if (waiting_count_ == kOutputsAtOnce) compute_waiting();
  }

  void compute_waiting() {
    if (waiting_count_ == 0) return;
    for (const Panel& panel : conv_.panels.subspan(work_.units.begin, work_.units.size())) {
      for (Index first = 0; first < layer_.in.channels; first += kChannelsAtOnce)
        add_products(panel, {first, std::min(first + kChannelsAtOnce, layer_.in.channels)});
      for (Index i = 0; i < waiting_count_; ++i) {
        std::memcpy(output_at(waiting_.at(i)) + panel.first * kFloatBytes,
                    work_.scratch + layout_.sums + i * layout_.sums_stride,
                    panel.width * kFloatBytes);
      }
    }
    waiting_count_ = 0;
  }

  /// The waiting outputs' windows, as [output][tap][channel].
  void gather_patches(Range channels) const {
    std::byte* patch = work_.scratch + layout_.patches;
    const Index size = channels.size() * kFloatBytes;
    for (const Place& place : std::span(waiting_).first(waiting_count_)) {
      for (Index y = place.y; y < place.y + layer_.y.taps; ++y) {
        for (Index x = place.x; x < place.x + layer_.x.taps; ++x, patch += size) {
          if (const std::byte* pixel = input_at({y, x})) {
            std::memcpy(patch, pixel + channels.begin * kFloatBytes, size);
          } else {
            std::memset(patch, 0, size);
          }
        }
      }
    }
  }

  /// The taps come from the transformed weights, so that no other copy need stay in memory.
  void add_products(const Panel& panel, Range channels) const {
    const Index vector_size = conv_.kernels.lanes * kFloatBytes;
    const Index channel_size = panel.vectors * vector_size;
    const Index points = conv_.winograd.y.points() * conv_.winograd.x.points();
    const std::byte* transformed =
        conv_.weights + panel.vectors_before * points * layer_.in.channels * vector_size;
    std::byte* weights = work_.scratch + layout_.weights;
    conv_.winograd.recover_weights(transformed + channels.begin * channel_size,
                                   layer_.in.channels * channel_size,
                                   channels.size() * channel_size, weights);
    gather_patches(channels);

    const Index depth = layer_.taps() * channels.size();
    const bool is_first = channels.begin == 0;
    std::byte* sums = work_.scratch + layout_.sums;
    conv_.kernels.gemm({.rows = plain_rows(work_.scratch + layout_.patches, waiting_count_,
                                           depth * kFloatBytes, depth),
                        .panel = {weights, panel.width, nullptr},
                        .bias = is_first ? conv_.biases + panel.first : nullptr,
                        .out = sums,
                        .out_stride = layout_.sums_stride,
                        .addend = is_first ? nullptr : sums,
                        .addend_stride = layout_.sums_stride,
                        .finish = channels.end == layer_.in.channels ? conv_.finish : kNoClamp});
  }

  const FloatWinograd& conv_;
  const Layer& layer_;
  const StageWork& work_;
  Range given_;
  MendingLayout layout_;
  float* energies_;
  std::array<Place, kOutputsAtOnce> waiting_{};
  Index waiting_count_ = 0;
};

}  // namespace

Index mending_scratch_bytes(const Layer& layer, const simd::Kernels& kernels,
                            const simd::WinogradKernels& winograd, Index rows) {
  return MendingLayout(layer, kernels, winograd, rows).end;
}

void mend_spoilt_outputs(const FloatWinograd& convolution, const StageWork& work) {
  Mender(convolution, work).run();
}

}  // namespace neurun::core::cpu
