#include <algorithm>

#include "backends/cpu/int16_sums.h"
#include "backends/cpu/layers/weighted.h"
#include "base/error.h"
#include "tensor/int16_factor.h"
#include "tensor/values.h"

namespace neurun::core::cpu {
namespace {

struct Int16Taps final : Prepared {
  explicit Int16Taps(const WeightedLayer& given)
      : weights(centred_weights(given)),
        biases(given.bias != nullptr ? read_integers(given.bias->view())
                                     : std::vector<Index>(given.channels)) {
    for (Index i = 0; i < given.channels; ++i) {
      factors.push_back(int16_layer_factor(given.in, given.weights.type, i, given.out));
    }
  }

  std::vector<std::int16_t> weights;
  std::vector<Index> biases;
  std::vector<double> factors;
};

/// Its loops run along the channels, where the compiler makes vectors of them.
class Int16Depthwise final : public Stage {
 public:
  Int16Depthwise(const Lowering& lowering, const Layer& layer, const WeightedLayer& given)
      : Stage(layer),
        taps_(lowering.prepare(given.node, 0, [&] { return std::make_shared<Int16Taps>(given); })),
        bounds_(given.out, given.clamp) {
    edit_traits().kind = "int16 depthwise";
    edit_traits().has_window = true;
    edit_traits().cycles_per_row =
        0.3 * static_cast<double>(layer.out.width * given.channels * (layer.taps() + 12));
  }

  [[nodiscard]] Index scratch_bytes(Index /*rows*/) const override {
    return layer().out.channels * Index{sizeof(std::int32_t)};
  }

  void run(const StageWork& work) const override {
    const Image& out = layer().out;
    auto* sums = reinterpret_cast<std::int32_t*>(work.scratch);
    const Index* biases = taps_->biases.data();
    const double* factors = taps_->factors.data();
    std::byte* pixel = work.out;
    for (Index row = work.rows.begin; row < work.rows.end; ++row) {
      for (Index column = 0; column < out.width; ++column, pixel += out.pitch) {
        sum_window(work, row, column, sums);
        for (Index c = 0; c < out.channels; ++c) {
          const auto total = static_cast<Index>(static_cast<std::uint64_t>(biases[c]) + sums[c]);
          reinterpret_cast<std::int16_t*>(pixel)[c] = round_to_int16(total, factors[c], bounds_);
        }
      }
    }
  }

 private:
  void sum_window(const StageWork& work, Index row, Index column, std::int32_t* sums) const {
    const Layer& l = layer();
    const Index channels = l.out.channels;
    const Index multiplier = channels / l.in.channels;
    const Index first_row = input_rows(work.rows).begin;
    std::fill_n(sums, channels, 0);
    const std::int16_t* weights = taps_->weights.data();
    for (Index tap_y = 0; tap_y < l.y.taps; ++tap_y) {
      const Index y = row * l.y.stride - l.y.before + tap_y * l.y.dilation;
      for (Index tap_x = 0; tap_x < l.x.taps; ++tap_x, weights += channels) {
        const Index x = column * l.x.stride - l.x.before + tap_x * l.x.dilation;
        if (y < 0 || y >= l.in.height || x < 0 || x >= l.in.width) continue;
        const auto* in = reinterpret_cast<const std::int16_t*>(
            work.in + ((y - first_row) * l.in.width + x) * l.in.pitch);
        if (multiplier == 1) {
          for (Index c = 0; c < channels; ++c) sums[c] += in[c] * weights[c];
        } else {
          for (Index c = 0; c < channels; ++c) sums[c] += in[c / multiplier] * weights[c];
        }
      }
    }
  }

  std::shared_ptr<const Int16Taps> taps_;
  Requantizer bounds_;
};

}  // namespace

std::unique_ptr<Stage> make_int16_depthwise(const Lowering& lowering, const Layer& layer) {
  return std::make_unique<Int16Depthwise>(lowering, layer,
                                          WeightedLayer(lowering.graph(), *layer.node));
}

}  // namespace neurun::core::cpu
