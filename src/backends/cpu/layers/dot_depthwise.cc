// 8-bit depthwise convolution with dot-product instructions. Four input rows are interleaved into
// a plane, so that one instruction takes a whole column of the window, and the few output rows
// that read the same input rows share the planes.
#include <algorithm>
#include <array>
#include <cstring>

#include "backends/cpu/layers/weighted.h"
#include "base/error.h"
#include "base/rounding.h"
#include "weights/weight_store.h"

namespace neurun::core::cpu {
namespace {

constexpr Index kPlaneRows = 4;

/// How many int8 add up to any of these. Less its zero point, a uint8 weight may need several.
Index parts_of(std::span<const std::int16_t> weights) {
  std::int16_t lowest = 0;
  std::int16_t highest = 1;
  for (const std::int16_t weight : weights) {
    lowest = std::min(lowest, weight);
    highest = std::max(highest, weight);
  }
  return std::max(ceil_div<Index>(-lowest, 128), ceil_div<Index>(highest, 127));
}

class DotDepthwise final : public Stage {
 public:
  DotDepthwise(const Lowering& lowering, const Layer& layer, const WeightedLayer& given,
               const simd::Kernels& kernels)
      : Stage(layer),
        kernels_(kernels),
        loop_(kernels.dot_depthwise.rows.at(layer.x.taps / 5).at(layer.x.stride - 1)),
        planes_(ceil_div(layer.y.taps, kPlaneRows)),
        sharing_rows_((planes_ * kPlaneRows - layer.y.taps) / layer.y.stride + 1),
        column_size_(layer.in.channels * kPlaneRows),
        columns_(std::max(reach_of(layer.x, {0, layer.out.width}).size(), layer.x.before)),
        plane_size_(round_up(
            (columns_ + simd::DotDepthwiseRow::kWidest * layer.x.stride * layer.x.dilation) *
                column_size_,
            64)),
        flip_(flip_for(given.in.dtype, kernels.integer)),
        padding_(layer.in.row_stride(), static_cast<std::byte>(given.in.quant.zero_point)),
        finish_(finish_for(given.out, given.clamp)) {
    weights_ =
        LayerWeights::prepare(lowering, layer, LayerWeights::Form::kDotDepthwise, 0,
                              [&](LayerWeights& weights) { fill(lowering, given, weights); });
    for (Index i = 0; i < weights_->parts * planes_; ++i) {
      plane_offsets_.push_back(i % planes_ * plane_size_);
    }
    const Index vectors = ceil_div(given.channels, kernels.lanes);
    row_weights_size_ = row_weights_size(weights_->parts);
    edit_traits() = {
        .kind = "dot depthwise",
        .has_window = true,
        .cycles_per_row = static_cast<double>(layer.out.width * vectors *
                                              (5 + std::ssize(plane_offsets_) * layer.x.taps)),
        .weight_bytes = sharing_rows_ * row_weights_size_,
        .row_granule = layer.out.height >= 4 * sharing_rows_ ? sharing_rows_ : 1};
  }

  [[nodiscard]] Index scratch_bytes(Index /*rows*/) const override { return planes_ * plane_size_; }

  void run(const StageWork& work) const override {
    pad_planes(work.scratch);
    // Outputs a dilation apart share their rows, as neighbours do without one.
    const Index apart = layer().y.dilation;
    for (Index phase = 0; phase < std::min(apart, work.rows.size()); ++phase) {
      for (Index row = work.rows.begin + phase; row < work.rows.end; row += sharing_rows_ * apart) {
        fill_planes(work, row);
        for (Index i = 0; i < sharing_rows_ && row + i * apart < work.rows.end; ++i) {
          compute_row(work, i, row + i * apart);
        }
      }
    }
  }

 private:
  [[nodiscard]] Index inside_columns() const {
    return std::min(layer().in.width, columns_ - layer().x.before);
  }

  void pad_planes(std::byte* planes) const {
    const int padding = static_cast<int>(padding_[0]) ^ flip_;
    const Index after = layer().x.before + inside_columns();
    for (Index i = 0; i < planes_; ++i, planes += plane_size_) {
      std::memset(planes, padding, layer().x.before * column_size_);
      std::memset(planes + after * column_size_, padding, (columns_ - after) * column_size_);
    }
  }

  void fill_planes(const StageWork& work, Index row) const {
    const Layer& l = layer();
    const Range given = input_rows(work.rows);
    Index y = reach_of(l.y, {row, row + 1}).begin;
    for (Index plane = 0; plane < planes_; ++plane) {
      std::array<const std::byte*, kPlaneRows> rows{};
      for (const std::byte*& start : rows) {
        const bool is_given = y >= given.begin && y < given.end;
        start = is_given ? work.in + (y - given.begin) * l.in.row_stride() : padding_.data();
        y += l.y.dilation;
      }
      kernels_.dot_depthwise.interleave(
          rows.data(), inside_columns() * l.in.channels, flip_,
          work.scratch + plane * plane_size_ + l.x.before * column_size_);
    }
  }

  /// The `nth` of the rows that share the planes.
  void compute_row(const StageWork& work, Index nth, Index row) const {
    const Image& out = layer().out;
    const Index apart = layer().x.dilation;
    for (Index phase = 0; phase < std::min(apart, out.width); ++phase) {
      loop_({.planes = work.scratch + phase * column_size_,
             .plane_offsets = plane_offsets_.data(),
             .plane_count = std::ssize(plane_offsets_),
             .column_stride = apart * column_size_,
             .channels = out.channels,
             .weights = weights_->packed->data() + nth * row_weights_size_,
             .biases = weights_->integer_biases.data(),
             .scales = weights_->scales.data(),
             .out = work.out + ((row - work.rows.begin) * out.width + phase) * out.pitch,
             .out_stride = apart * out.pitch,
             .count = apart == 1 ? out.width : ceil_div(out.width - phase, apart),
             .finish = finish_});
    }
  }

  [[nodiscard]] Index row_weights_size(Index parts) const {
    return round_up(layer().out.channels, kernels_.lanes) * parts * planes_ * layer().x.taps *
           kPlaneRows;
  }

  void fill(const Lowering& lowering, const WeightedLayer& given, LayerWeights& weights) const {
    const std::vector<std::int16_t> centred = centred_weights(given);
    weights.parts = parts_of(centred);
    weights.packed = lowering.request.weights.pack(
        *given.weights.constant,
        fmt::format("dot depthwise {} {} {}", kernels_.lanes, digest_of(given.weights.type),
                    layer().y.stride),
        sharing_rows_ * row_weights_size(weights.parts),
        [&](std::byte* packed) { pack(centred, weights.parts, packed); });
    add_channel_terms(given, centred, weights);
  }

  void pack(std::span<const std::int16_t> centred, Index parts, std::byte* packed) const {
    const Layer& l = layer();
    const Index channels = l.out.channels;
    const Index lanes = kernels_.lanes;
    std::memset(packed, 0, sharing_rows_ * row_weights_size(parts));
    const Index plane_size = l.x.taps * lanes * kPlaneRows;
    for (Index nth = 0; nth < sharing_rows_; ++nth) {
      for (Index next = 0; next < channels; next += lanes, packed += parts * planes_ * plane_size) {
        for (Index tap = 0; tap < l.taps(); ++tap) {
          const Index row = nth * l.y.stride + tap / l.x.taps;
          std::byte* to = packed + row / kPlaneRows * plane_size +
                          tap % l.x.taps * lanes * kPlaneRows + row % kPlaneRows;
          for (const std::int16_t weight :
               centred.subspan(tap * channels + std::min(next, channels - lanes), lanes)) {
            store_in_parts(weight, to, planes_ * plane_size);
            to += kPlaneRows;
          }
        }
      }
    }
  }

  static void store_in_parts(int weight, std::byte* to, Index stride) {
    for (Index at = 0; weight != 0; at += stride) {
      const int part = std::clamp(weight, -128, 127);
      to[at] = static_cast<std::byte>(part);
      weight -= part;
    }
  }

  void add_channel_terms(const WeightedLayer& given, std::span<const std::int16_t> centred,
                         LayerWeights& weights) const {
    weights.integer_biases = given.integer_biases(given.channels);
    const Index input_zero = converted(given.in.quant.zero_point, given.in.dtype, kernels_.integer);
    for (Index channel = 0; channel < given.channels; ++channel) {
      Index sum = 0;
      for (Index tap = 0; tap < given.depth; ++tap) sum += centred[tap * given.channels + channel];
      std::int32_t& bias = weights.integer_biases[channel];
      bias = static_cast<std::int32_t>(bias - input_zero * sum);
      weights.scales.push_back(given.rescale(channel));
    }
  }

  const simd::Kernels& kernels_;
  void (*loop_)(const simd::DotDepthwiseRow&);
  Index planes_;
  Index sharing_rows_;
  Index column_size_;
  /// Of a plane, with the padding.
  Index columns_;
  Index plane_size_;
  std::uint8_t flip_;
  std::vector<std::byte> padding_;
  /// Each plane, once for each part of the weights.
  std::vector<Index> plane_offsets_;
  Index row_weights_size_ = 0;
  simd::Finish finish_;
  std::shared_ptr<const LayerWeights> weights_;
};

}  // namespace

std::unique_ptr<Stage> make_dot_depthwise(const Lowering& lowering, const Layer& layer) {
  const WeightedLayer given(lowering.graph(), *layer.node);
  const simd::Kernels& kernels = lowering.kernels.for_channels(layer.out.channels);
  const auto slides = [](const ops::Sweep& sweep) {
    return sweep.stride == 1 || (sweep.stride == 2 && sweep.dilation == 1);
  };
  const bool suits = kernels.dot_depthwise.interleave != nullptr && layer.in.element_size == 1 &&
                     given.channels == layer.out.channels && layer.in.pitch == layer.in.channels &&
                     (layer.x.taps == 3 || layer.x.taps == 5) && layer.y.taps > 1 &&
                     slides(layer.x) && slides(layer.y);
  return suits ? std::make_unique<DotDepthwise>(lowering, layer, given, kernels) : nullptr;
}

}  // namespace neurun::core::cpu
