#include "backends/cpu/layers/integer_matrix.h"
#include "backends/cpu/layers/patches.h"
#include "backends/cpu/layers/weighted.h"
#include "base/error.h"

namespace neurun::core::cpu {
namespace {

/// The loops multiply the elements as they are stored. The sum of (a - za) * (w - zw) is that of
/// a * w, less za times the sum of (w - zw), which is in the bias, less zw times the sum of a.
class IntegerConvolution final : public Stage {
 public:
  IntegerConvolution(const Lowering& lowering, const Layer& layer, const WeightedLayer& given)
      : Stage(layer),
        groups_(given.groups),
        columns_(given.channels / groups_),
        kernels_(lowering.kernels.for_products(columns_)),
        patches_(layer, groups_, Patches::Conversion::of_bytes(given.in.dtype, kernels_.integer)),
        weights_(lowering.prepare(given.node, patches_.run(),
                                  [&] { return prepare_weights(lowering, given); })),
        matrix_(weights_->matrix),
        zero_point_(given.in.quant.zero_point),
        finish_(finish_for(given.out, given.clamp)) {
    const Index products_per_cycle = kernels_.lanes * kernels_.integer.group * 3 / 2;
    edit_traits() = {
        .kind = "conv",
        .has_window = true,
        .cycles_per_row =
            static_cast<double>(std::max<Index>(layer.out.width, layer.out.pixels() < 3 ? 3 : 1) *
                                (matrix_.bytes() + 8 * given.channels)) /
            static_cast<double>(products_per_cycle),
        .weight_bytes = matrix_.bytes(),
        .least_pixels = 48,
        .units = matrix_.units()};
  }

  [[nodiscard]] Index scratch_bytes(Index rows) const override {
    const Index row_biases =
        matrix_.zero_point() != 0 ? rows * layer().out.width + 2 * kernels_.lanes : 0;
    return patches_.scratch_bytes(rows) + row_biases * Index{sizeof(std::int32_t)};
  }
  void prepare(Index rows) override { patches_.prepare(rows); }

  void run(const StageWork& work) const override {
    simd::GemmRows rows = patches_.read(work, zero_point_);
    const std::byte* input = rows.data;
    auto* row_biases = matrix_.zero_point() == 0
                           ? nullptr
                           : reinterpret_cast<std::int32_t*>(
                                 work.scratch + patches_.scratch_bytes(work.rows.size()));
    for (Index unit = work.units.begin; unit < work.units.end; ++unit) {
      const Index first = matrix_.panels()[unit].first;
      if (unit == work.units.begin || (groups_ > 1 && first % columns_ == 0)) {
        rows.data = input + first / columns_ * patches_.group_stride();
        rows.run = patches_.run();
        if (row_biases != nullptr)
          kernels_.integer.sum_rows(rows, -matrix_.zero_point(), row_biases);
        rows.run = matrix_.groups_per_run();
      }
      kernels_.integer.multiply({.rows = rows,
                                 .panel = matrix_.panel(unit, work.units, rows.count),
                                 .bias = &weights_->biases[first],
                                 .row_bias = row_biases,
                                 .scales = &weights_->scales[first],
                                 .out = work.out + first,
                                 .out_stride = layer().out.pitch,
                                 .finish = finish_});
    }
  }

 private:
  using Weights = IntegerWeights<std::int32_t, float>;

  [[nodiscard]] std::shared_ptr<Weights> prepare_weights(const Lowering& lowering,
                                                         const WeightedLayer& given) const {
    auto weights = std::make_shared<Weights>(IntegerMatrix(lowering, kernels_, kernels_.integer,
                                                           {&given.weights}, groups_,
                                                           patches_.segments(), patches_.run()));
    const IntegerMatrix& matrix = weights->matrix;
    weights->biases = given.integer_biases(given.channels + kernels_.lanes);
    weights->scales.resize(weights->biases.size());
    const Index input_zero = converted(given.in.quant.zero_point, given.in.dtype, kernels_.integer);
    for (Index channel = 0; channel < given.channels; ++channel) {
      const Index centred_sum = matrix.column_sums()[channel] - given.depth * matrix.zero_point();
      std::int32_t& bias = weights->biases[channel];
      bias = static_cast<std::int32_t>(bias - input_zero * centred_sum);
      weights->scales[channel] = given.rescale(channel);
    }
    return weights;
  }

  Index groups_;
  Index columns_;  ///< Of one group.
  const simd::Kernels& kernels_;
  Patches patches_;
  std::shared_ptr<const Weights> weights_;
  const IntegerMatrix& matrix_;
  std::int32_t zero_point_;
  simd::Finish finish_;
};

}  // namespace

std::unique_ptr<Stage> make_integer_convolution(const Lowering& lowering, const Layer& layer) {
  return std::make_unique<IntegerConvolution>(lowering, layer,
                                              WeightedLayer(lowering.graph(), *layer.node));
}

}  // namespace neurun::core::cpu
