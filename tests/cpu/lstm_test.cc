#include "ops/recurrent/lstm.h"

#include <gtest/gtest.h>

#include <cmath>

#include "cpu/differential.h"

namespace neurun::test {
namespace {

using namespace core;  // NOLINT(google-build-using-namespace)
using ops::Lstm;

std::vector<ValueId> plain_lstm(RandomGraph& g, int most_steps, ops::InputQuantization hybrid) {
  const int units = g.between(4, 50);
  const int width = g.channels();
  const int batches = g.between(1, 3);
  const int steps = g.between(1, most_steps);
  Lstm op{
      .cell_clip = g.one_of({0.0F, 0.7F}), .order = {g.chance(50), g.chance(50)}, .hybrid = hybrid};
  const TensorType output = g.encoding({batches, units});
  op.intermediates = {.hidden_scale = output.quant.scale,
                      .hidden_zero_point = output.quant.zero_point};
  const TensorType cell =
      g.is_float()
          ? output
          : TensorType{
                DType::kInt16, output.shape, {std::exp2(static_cast<float>(g.between(-15, -9)))}};
  const auto matrix = [&](int depth) {
    const bool has_bytes = !g.is_float() || hybrid != ops::InputQuantization::kNone;
    const float size = static_cast<float>(g.between(1, 4)) / std::sqrt(static_cast<float>(depth));
    return g.any_constant(
        has_bytes ? TensorType{DType::kInt8, {units, depth}, {size / 127}} : floats({units, depth}),
        size);
  };
  std::vector<ValueId> inputs(Lstm::kCellState + 1, kOmitted);
  inputs[Lstm::kInput] = g.any_input(op.order.time_major ? Shape{steps, batches, width}
                                                         : Shape{batches, steps, width});
  for (std::size_t gate = 0; gate < Lstm::kGates; ++gate) {
    inputs[Lstm::kInputWeights + gate] = matrix(width);
    inputs[Lstm::kRecurrentWeights + gate] = matrix(units);
    inputs[Lstm::kBiases + gate] = g.is_float() ? g.any_constant(floats({units}))
                                                : g.any_constant({DType::kInt32, {units}}, 9000);
  }
  inputs[Lstm::kOutputState] = g.input(output);
  inputs[Lstm::kCellState] = g.input(cell);
  return g.add_many(op, inputs, {output, output, cell});
}

TEST(CpuLstm, FloatAndInt8) {
  check_against_reference({40, {"lstm"}, {DType::kFloat32, DType::kInt8}}, [](RandomGraph& g) {
    return plain_lstm(g, 6, ops::InputQuantization::kNone);
  });
}

/// A second step would quantize the first's output, where the least difference can move a whole
/// step.
TEST(CpuLstm, OneHybridStep) {
  check_against_reference({30, {"lstm"}, {DType::kFloat32}}, [](RandomGraph& g) {
    return plain_lstm(
        g, 1, g.one_of({ops::InputQuantization::kSymmetric, ops::InputQuantization::kAsymmetric}));
  });
}

}  // namespace
}  // namespace neurun::test
