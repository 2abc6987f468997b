#include <algorithm>

#include "backends/cpu/layers/weighted.h"
#include "base/error.h"
#include "base/lazy_storage.h"
#include "base/rounding.h"
#include "weights/weight_store.h"

namespace neurun::core::cpu {
namespace {

using Loop = void (*)(const simd::DepthwiseBlock&);

/// Outputs of a row that are computed together.
struct ColumnBlock {
  Index first;
  Index count;
  Index width;  ///< Of the loop: at least the count.
  Loop loop;
  /// Whether every column that the loop reads lies inside the image.
  bool is_inside;
};

/// The loop whose taps share input columns between outputs, or else the one that fits any window.
const simd::DepthwiseKernel& choose_loops(const std::array<simd::DepthwiseKernel, 6>& family,
                                          const ops::Sweep& x) {
  return *std::find_if(family.begin(), family.end() - 1, [&](const simd::DepthwiseKernel& loops) {
    return x.taps % loops.taps == 0 && loops.step == x.stride && (x.stride == 1 || x.dilation == 1);
  });
}

class Depthwise final : public Stage {
 public:
  Depthwise(const Lowering& lowering, const Layer& layer, const WeightedLayer& given)
      : Stage(layer),
        kernels_(lowering.kernels.for_channels(layer.out.channels)),
        loops_(choose_loops(kernels_.depthwise.at(static_cast<std::size_t>(*element_of(given.in))),
                            layer.x)),
        // Outputs a dilation apart share their columns, as neighbours do without one.
        output_step_(loops_.taps > 1 ? layer.x.dilation : 1),
        column_step_(loops_.taps > 1 ? layer.x.dilation : layer.x.stride),
        padding_(layer.in.pixel_size(), static_cast<std::byte>(given.in.quant.zero_point)),
        finish_(finish_for(given.out, given.clamp)) {
    cut_rows_into_blocks();
    // An image of one row has only its channels to divide among threads.
    for (Index first = kUnit; layer.out.height == 1 && first + kUnit <= layer.out.channels;
         first += kUnit)
      units_.push_back(first);
    const Index vectors = ceil_div(layer.out.channels, kernels_.lanes);
    const Index size = vectors * kernels_.lanes * Index{sizeof(float)};
    weights_ = LayerWeights::prepare(
        lowering, layer, LayerWeights::Form::kDepthwise, 0, [&](LayerWeights& weights) {
          weights.packed = lowering.request.weights.pack(
              *given.weights.constant,
              fmt::format("depthwise {} {} {} {}", kernels_.lanes, given.is_wide(),
                          digest_of(given.weights.type), layer.out.channels),
              size * layer.taps(),
              [&](std::byte* packed) { pack(given, reinterpret_cast<float*>(packed)); });
          weights.biases = channel_terms(given, *weights.packed, vectors);
        });
    edit_traits() = {
        .kind = "depthwise",
        .has_window = true,
        .cycles_per_row = 0.7 * static_cast<double>(layer.out.width * vectors * layer.taps()),
        .weight_bytes = size * layer.taps(),
        .units = units_};
  }

  [[nodiscard]] Index scratch_bytes(Index /*rows*/) const override {
    return layer().taps() / loops_.taps * columns_of(simd::DepthwiseKernel::kWidths.back()) *
           Index{sizeof(std::byte*)};
  }

  void run(const StageWork& work) const override {
    const Layer& l = layer();
    auto* pixels = reinterpret_cast<const std::byte**>(work.scratch);
    const Range channels = channels_of(work.units);
    const Index skipped = channels.begin * l.in.element_size;
    simd::DepthwiseBlock call{
        .pixels = pixels,
        .offset = 0,
        .rows = l.taps() / loops_.taps,
        .channels = channels.size(),
        .weights = weights_->packed->as<float>() + channels.begin * l.taps(),
        .terms = weights_->biases.data() + channels.begin * (l.in.element_size == 1 ? 3 : 1),
        .out = nullptr,
        .out_stride = output_step_ * l.out.pitch,
        .count = 0,
        .finish = finish_};
    const Index first_row = input_rows(work.rows).begin;
    // Blocks inside the image differ only by an offset, so they share one list of pixels.
    Index listed_width = 0;
    Index listed_at = 0;
    for (Index row = work.rows.begin; row < work.rows.end; ++row) {
      const Range reach = reach_of(l.y, {row, row + 1});
      const bool rows_inside = reach.begin >= 0 && reach.end <= l.in.height;
      for (const ColumnBlock& block : blocks_) {
        const bool is_inside = rows_inside && block.is_inside;
        const Index at = reach.begin * l.in.row_stride() + block.first * l.x.stride * l.in.pitch;
        if (!is_inside || listed_width != block.width) {
          list_pixels(work.in, first_row, reach.begin, block, pixels);
          listed_width = is_inside ? block.width : 0;
          listed_at = at;
        }
        call.offset = at - listed_at + skipped;
        call.out = work.out + skipped +
                   ((row - work.rows.begin) * l.out.width + block.first) * l.out.pitch;
        call.count = block.count;
        block.loop(call);
      }
    }
  }

 private:
  static constexpr Index kUnit = 64;

  [[nodiscard]] Index columns_of(Index width) const {
    return (width - 1) * loops_.step + loops_.taps;
  }

  void cut_rows_into_blocks() {
    const ops::Sweep& x = layer().x;
    const auto& widths = simd::DepthwiseKernel::kWidths;
    for (Index phase = 0; phase < std::min(output_step_, x.output); ++phase) {
      const Index outputs = ceil_div(x.output - phase, output_step_);
      for (Index done = 0; done < outputs;) {
        const Index left = outputs - done;
        // Two narrower blocks, rather than the widest and a mostly idle one.
        const Index count = left == 9 || left == 10 ? 6 : std::min(left, widths.back());
        const auto size = std::lower_bound(widths.begin(), widths.end(), count) - widths.begin();
        const Index first = phase + done * output_step_;
        const Range reach = reach_of(x, {first, first + (widths.at(size) - 1) * output_step_ + 1});
        blocks_.push_back({first, count, widths.at(size), loops_.run.at(size),
                           reach.begin >= 0 && reach.end <= x.input});
        done += count;
      }
    }
  }

  void list_pixels(const std::byte* in, Index first_row, Index top, const ColumnBlock& block,
                   const std::byte** pixels) const {
    const Layer& l = layer();
    const Index columns = columns_of(block.width);
    const Index pitch = l.in.pitch;
    const Index step = column_step_;
    const std::byte* padding = padding_.data();
    for (Index tap_y = 0; tap_y < l.y.taps; ++tap_y) {
      const Index y = top + tap_y * l.y.dilation;
      const std::size_t width = y >= 0 && y < l.in.height ? l.in.width : 0;
      const Index row = (y - first_row) * l.in.row_stride();
      for (Index tap_x = 0; tap_x < l.x.taps; tap_x += loops_.taps) {
        Index x = block.first * l.x.stride - l.x.before + tap_x * l.x.dilation;
        for (Index i = 0; i < columns; ++i, x += step) {
          // NOLINTNEXTLINE(modernize-use-integer-sign-comparison): a negative x must wrap.
          *pixels++ = static_cast<std::size_t>(x) < width ? in + row + x * pitch : padding;
        }
      }
    }
  }

  /// The channel that a lane of a vector stands for. The last vector ends with the channels.
  [[nodiscard]] Index channel_of(Index vector, Index lane) const {
    return std::min(vector * kernels_.lanes, layer().out.channels - kernels_.lanes) + lane;
  }

  void pack(const WeightedLayer& given, float* packed) const {
    ByteReader reader(*given.weights.constant);
    const TensorView stored(given.weights.type, reader.all());
    const std::int32_t zero_point = stored.quant().zero_point_at(0);
    const auto weight = [&](Index at) {
      if (stored.dtype() == DType::kFloat32)
        return reinterpret_cast<const float*>(stored.data())[at];
      const std::uint8_t flip = flip_to_unsigned(stored.dtype());
      const auto steps = static_cast<float>((static_cast<std::uint8_t>(stored.data()[at]) ^ flip) -
                                            flip - zero_point);
      return given.is_wide() ? steps * stored.quant().scale_at(at % given.channels) : steps;
    };
    for (Index vector = 0; vector * kernels_.lanes < layer().out.channels; ++vector) {
      for (Index tap = 0; tap < given.depth; ++tap) {
        for (Index lane = 0; lane < kernels_.lanes; ++lane) {
          const Index channel = channel_of(vector, lane);
          *packed++ = channel < given.channels ? weight(tap * given.channels + channel) : 0;
        }
      }
    }
  }

  /// The biases, which for 8 bits take the input's zero point into account, and the scales.
  [[nodiscard]] std::vector<float> channel_terms(const WeightedLayer& given, const Packed& packed,
                                                 Index vectors) const {
    const Index lanes = kernels_.lanes;
    const bool is_float = given.in.dtype == DType::kFloat32;
    const Index channels = layer().out.channels;
    const std::vector<float> reals = is_float ? given.float_biases(channels) : std::vector<float>();
    const std::vector<std::int32_t> wholes =
        is_float ? std::vector<std::int32_t>() : given.integer_biases(channels);
    std::vector<float> all(vectors * lanes * (is_float ? 1 : 3));
    for (Index vector = 0; vector < vectors; ++vector) {
      for (Index lane = 0; lane < lanes; ++lane) {
        const Index channel = channel_of(vector, lane);
        if (is_float) {
          all[vector * lanes + lane] = reals[channel];
        } else if (channel < given.channels) {
          const float* weights = packed.as<float>() + vector * given.depth * lanes + lane;
          float sum = 0;
          for (Index tap = 0; tap < given.depth; ++tap) sum += weights[tap * lanes];
          // A large bias is no whole number in float32, so it is added in two parts.
          const std::int32_t coarse = wholes[channel] / (1 << 16) * (1 << 16);
          float* terms = &all[vector * 3 * lanes + lane];
          terms[0] = static_cast<float>(wholes[channel] - coarse) -
                     sum * static_cast<float>(given.in.quant.zero_point);
          terms[lanes] = static_cast<float>(coarse);
          terms[2 * lanes] = given.rescale(channel);
        }
      }
    }
    return all;
  }

  const simd::Kernels& kernels_;
  const simd::DepthwiseKernel& loops_;
  Index output_step_;
  Index column_step_;
  std::vector<std::byte> padding_;
  simd::Finish finish_;
  std::vector<ColumnBlock> blocks_;
  std::vector<Index> units_{0};
  std::shared_ptr<const LayerWeights> weights_;
};

}  // namespace

std::unique_ptr<Stage> make_depthwise(const Lowering& lowering, const Layer& layer) {
  if (auto stage = make_dot_depthwise(lowering, layer)) return stage;
  return std::make_unique<Depthwise>(lowering, layer, WeightedLayer(lowering.graph(), *layer.node));
}

}  // namespace neurun::core::cpu
