#include "backends/cpu/layers/winograd_outliers.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "backends/cpu/layers/winograd_tiling.h"
#include "base/rounding.h"

namespace neurun::core::cpu {
namespace {

/// Energy is a sum of squares. Up to this ratio of a tile's to a window's, the error stays below
/// 1e-4 of the outputs' size. Ordinary activations have ratios of 2 to 50.
constexpr float kMostEnergyRatio = 1024;
/// The same for a transform of ten points, whose errors are twice as large.
constexpr float kMostEnergyRatioOfTen = 256;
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
      : height(round_up(rows, WinogradTiling(layer, winograd).block_rows) +
               (layer.y.taps - 1) * layer.y.dilation),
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
        tiling_(layer_, convolution.winograd),
        most_ratio_(convolution.winograd.y.points() < 10 ? kMostEnergyRatio
                                                         : kMostEnergyRatioOfTen),
        energies_(reinterpret_cast<float*>(work.scratch)) {}

  void run() {
    measure_pixels();
    if (layout_.width == 1 && is_even_line()) return;
    for (Index top = 0; top < work_.rows.size(); top += tiling_.block_rows) {
      for (Index y = top; y < top + layer_.y.dilation; ++y) {
        for (Index x = 0; x < layer_.out.width; x += conv_.winograd.x.outputs) check_tile({y, x});
      }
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
    if (layout_.width == 1 && layer_.in.width == 1 && left == 0 && given_.size() > 0) {
      float* first = energies_ + given_.begin - (work_.rows.begin - layer_.y.before);
      conv_.kernels.row.sum_of_squares(
          {work_.in, reinterpret_cast<std::byte*>(first), given_.size(), layer_.in.channels},
          layer_.in.pitch);
      return;
    }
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
    for (Index y = 0; y < rows; ++y) {
      const float* row = energies_ + (corner.y + y * layer_.y.dilation) * layout_.width + corner.x;
      float sum = row[0];
      for (Index x = 1; x < columns; ++x) sum += row[x];
      total += sum;
    }
    return total;
  }

  [[nodiscard]] bool is_accurate(float tile, float window) const {
    return std::isfinite(tile) && tile <= most_ratio_ * window + kNegligibleEnergy;
  }

  /// Whether all pixels are so alike that check_tile() would pass every output, with room to spare.
  [[nodiscard]] bool is_even_line() const {
    float least = 0;
    float most = 0;
    conv_.kernels.row.min({work_.scratch, reinterpret_cast<std::byte*>(&least), 1, layout_.height});
    conv_.kernels.row.max({work_.scratch, reinterpret_cast<std::byte*>(&most), 1, layout_.height});
    const auto taps = static_cast<float>(layer_.y.taps);
    return is_accurate((taps + static_cast<float>(conv_.winograd.y.outputs)) * most, taps * least);
  }

  void check_tile(Place corner) {
    const simd::WinogradAxis down{conv_.winograd.y.outputs, layer_.y.taps};
    const Index dilation = layer_.y.dilation;
    const simd::WinogradAxis across = conv_.winograd.x;
    const float tile = energy_of(corner, down.points(), across.points());
    // Every window of half a tile or more holds one of these four pixels, which settles most tiles.
    const auto least_in_row = [&](Index y) {
      const float* row = energies_ + (corner.y + y * dilation) * layout_.width + corner.x;
      return std::min(row[across.outputs - 1], row[across.taps - 1]);
    };
    if (down.outputs <= 2 * down.taps &&
        is_accurate(tile, std::min(least_in_row(down.outputs - 1), least_in_row(down.taps - 1))))
      return;

    const Place end{std::min(corner.y + tiling_.block_rows, work_.rows.size()),
                    std::min(corner.x + across.outputs, layer_.out.width)};
    for (Index y = corner.y; y < end.y; y += dilation) {
      for (Index x = corner.x; x < end.x; ++x) {
        const float window = energy_of({y, x}, down.taps, across.taps);
        // With a NaN of its own, the output is rightly NaN.
        if (is_accurate(tile, window) || std::isnan(window)) continue;
        window == 0 ? store_biases({y, x}) : enqueue({y, x});
      }
    }
  }

  void store_biases(Place place) const {
    const Range channels = conv_.stage.channels_of(work_.taken.so_far());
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
    const Range units = work_.taken.so_far();
    for (const Panel& panel : conv_.panels.subspan(units.begin, units.size())) {
      for (Index part = 0; part < tiling_.parts; ++part) {
        for (Index first = 0; first < layer_.in.channels; first += kChannelsAtOnce)
          add_products(panel, part, {first, std::min(first + kChannelsAtOnce, layer_.in.channels)});
      }
      for (Index i = 0; i < waiting_count_; ++i) {
        std::memcpy(output_at(waiting_.at(i)) + panel.first * kFloatBytes,
                    work_.scratch + layout_.sums + i * layout_.sums_stride,
                    panel.width * kFloatBytes);
      }
    }
    waiting_count_ = 0;
  }

  /// Some rows of the waiting outputs' windows, as [output][tap][channel].
  void gather_patches(Range rows, Range channels) const {
    std::byte* patch = work_.scratch + layout_.patches;
    const Index size = channels.size() * kFloatBytes;
    for (const Place& place : std::span(waiting_).first(waiting_count_)) {
      for (Index row = rows.begin; row < rows.end; ++row) {
        const Index y = place.y + row * layer_.y.dilation;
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
  void add_products(const Panel& panel, Index part, Range channels) const {
    const Index vector_size = conv_.kernels.lanes * kFloatBytes;
    const Index channel_size = panel.vectors * vector_size;
    const Index points = conv_.winograd.y.points() * conv_.winograd.x.points();
    const Index point_depth = tiling_.parts * layer_.in.channels;
    const std::byte* transformed =
        conv_.weights + panel.vectors_before * points * point_depth * vector_size;
    std::byte* weights = work_.scratch + layout_.weights;
    conv_.winograd.recover_weights(
        transformed + (part * layer_.in.channels + channels.begin) * channel_size,
        point_depth * channel_size, channels.size() * channel_size, weights);
    const bool is_last_part = part + 1 == tiling_.parts;
    const Index top = part * conv_.winograd.y.outputs;
    const Range rows{top, is_last_part ? layer_.y.taps : top + conv_.winograd.y.outputs};
    gather_patches(rows, channels);

    const Index depth = rows.size() * layer_.x.taps * channels.size();
    const bool is_first = part == 0 && channels.begin == 0;
    const bool is_last = is_last_part && channels.end == layer_.in.channels;
    std::byte* sums = work_.scratch + layout_.sums;
    conv_.kernels.gemm({.rows = plain_rows(work_.scratch + layout_.patches, waiting_count_,
                                           depth * kFloatBytes, depth),
                        .panel = {weights, panel.width, nullptr},
                        .bias = is_first ? conv_.biases + panel.first : nullptr,
                        .out = sums,
                        .out_stride = layout_.sums_stride,
                        .addend = is_first ? nullptr : sums,
                        .addend_stride = layout_.sums_stride,
                        .finish = is_last ? conv_.finish : kNoClamp});
  }

  const FloatWinograd& conv_;
  const Layer& layer_;
  const StageWork& work_;
  Range given_;
  MendingLayout layout_;
  WinogradTiling tiling_;
  float most_ratio_;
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
