#include <gtest/gtest.h>

#include <cmath>

#include "cpu/differential.h"
#include "ops/recurrent/lstm.h"
#include "ops/recurrent/rnn.h"
#include "ops/recurrent/svdf.h"

namespace neurun::test {
namespace {

using namespace core;  // NOLINT(google-build-using-namespace)
using ops::Lstm;

ValueId some_lengths(RandomGraph& g, int batches, int steps) {
  if (g.chance(60)) return kOmitted;
  std::vector<double> lengths(batches);
  for (double& length : lengths) length = g.between(0, steps);
  return g.constant({DType::kInt32, {batches}}, lengths);
}

ValueId cell_matrix(RandomGraph& g, const Shape& shape, ops::InputQuantization hybrid) {
  const float size = 2 / std::sqrt(static_cast<float>(shape.last()));
  const bool is_float = hybrid == ops::InputQuantization::kNone;
  return g.any_constant(is_float ? floats(shape) : TensorType{DType::kInt8, shape, {size / 127}},
                        size);
}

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
  const bool has_zero_points = g.is_float() && g.chance(50);
  const auto matrix = [&](int depth) {
    const bool has_bytes = !g.is_float() || hybrid != ops::InputQuantization::kNone;
    const float size = static_cast<float>(g.between(1, 4)) / std::sqrt(static_cast<float>(depth));
    if (has_bytes && has_zero_points) {
      return g.any_constant({DType::kUInt8, {units, depth}, {size / 127, g.between(100, 150)}},
                            size);
    }
    return g.any_constant(
        has_bytes ? TensorType{DType::kInt8, {units, depth}, {size / 127}} : floats({units, depth}),
        size);
  };
  std::vector<ValueId> inputs(Lstm::kInputs, kOmitted);
  inputs[Lstm::kInput] = g.any_input(op.order.time_major ? Shape{steps, batches, width}
                                                         : Shape{batches, steps, width});
  for (std::size_t gate = 0; gate < Lstm::kGates; ++gate) {
    inputs[Lstm::kInputWeights + gate] = matrix(width);
    inputs[Lstm::kRecurrentWeights + gate] = matrix(units);
    inputs[Lstm::kBiases + gate] = g.is_float() ? g.any_constant(floats({units}))
                                                : g.any_constant({DType::kInt32, {units}}, 9000);
  }
  inputs[Lstm::kOutputState] = g.is_float() && g.chance(25) ? kOmitted : g.input(output);
  inputs[Lstm::kCellState] = g.is_float() && g.chance(25) ? kOmitted : g.input(cell);
  if (g.is_float()) inputs[Lstm::kLengths] = some_lengths(g, batches, steps);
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

std::vector<ValueId> full_lstm(RandomGraph& g, int most_steps, ops::InputQuantization hybrid) {
  using enum ops::CellActivation;
  const int units = g.between(16, 50);
  const bool projects = g.chance(50);
  const int outputs = projects ? g.between(16, 60) : units;
  const int width = g.channels();
  const int batches = g.between(1, 3);
  const int steps = g.between(1, most_steps);
  const bool is_coupled = g.chance(30);
  const bool peeks = g.chance(50);
  const bool normalizes = g.chance(50);
  const Lstm op{.activation = g.one_of({kTanh, kTanh, kRelu1}),
                .cell_clip = g.one_of({0.0F, 0.7F}),
                .projection_clip = g.one_of({0.0F, 0.3F}),
                .order = {.reverse = g.chance(50)},
                .hybrid = hybrid,
                .sum_clip = g.one_of({0.0F, 0.0F, 0.9F}),
                .forgets_as_it_admits = !is_coupled && g.chance(20)};
  std::vector<ValueId> inputs(Lstm::kInputs + 1, kOmitted);
  inputs[Lstm::kInput] = g.any_input({steps, batches, width});
  for (std::size_t gate = is_coupled ? 1 : 0; gate < Lstm::kGates; ++gate) {
    inputs[Lstm::kInputWeights + gate] = cell_matrix(g, {units, width}, hybrid);
    inputs[Lstm::kRecurrentWeights + gate] = cell_matrix(g, {units, outputs}, hybrid);
    inputs[Lstm::kBiases + gate] = g.any_constant(floats({units}));
    if (peeks) inputs[Lstm::peephole_of(gate)] = cell_matrix(g, {units}, hybrid);
    if (normalizes) inputs[Lstm::kNormWeights + gate] = g.any_constant(floats({units}));
  }
  inputs.pop_back();
  // A hybrid projection rounds what it reads, as a second step would.
  if (projects) inputs[Lstm::kProjection] = cell_matrix(g, {outputs, units}, {});
  if (projects && g.chance(50)) inputs[Lstm::kProjectionBias] = g.any_constant(floats({outputs}));
  inputs[Lstm::kOutputState] = g.any_input({batches, outputs});
  inputs[Lstm::kCellState] = g.chance(25) ? kOmitted : g.any_input({batches, units});
  inputs[Lstm::kLengths] = some_lengths(g, batches, steps);
  return g.add_many(op, inputs, {floats({}), floats({}), floats({})});
}

TEST(CpuLstm, WithEveryFeature) {
  check_against_reference({50, {"full lstm"}, {DType::kFloat32}}, [](RandomGraph& g) {
    return g.chance(70) ? full_lstm(g, 4, {})
                        : full_lstm(g, 1, ops::InputQuantization::kAsymmetric);
  });
}

TEST(CpuCells, OneHybridRnnStep) {
  check_against_reference({10, {"rnn"}, {DType::kFloat32}}, [](RandomGraph& g) {
    const ops::Rnn op{.activation = ops::CellActivation::kRelu6,
                      .hybrid = ops::InputQuantization::kSymmetric};
    const int units = g.between(16, 50);
    const int width = g.channels();
    return g.add_many(op,
                      {g.any_input({2, width}), cell_matrix(g, {units, width}, op.hybrid),
                       cell_matrix(g, {units, units}, op.hybrid), g.any_constant(floats({units})),
                       g.any_input({2, units})},
                      {floats({}), floats({})});
  });
}

TEST(CpuCells, Svdf) {
  check_against_reference({30, {"svdf"}, {DType::kFloat32, DType::kInt8}}, [](RandomGraph& g) {
    const ops::Svdf op{g.between(1, 3),
                       g.one_of({ops::CellActivation::kRelu, ops::CellActivation::kNone}),
                       g.chance(50),
                       g.is_float() && g.chance(50) ? ops::InputQuantization::kNone
                                                    : ops::InputQuantization::kSymmetric};
    const std::int64_t units = g.between(16, 40);
    const std::int64_t filters = units * op.rank;
    const int memory = g.between(1, 18);
    const int batches = g.between(1, 3);
    const int width = g.channels();
    const TensorType state = g.is_float() ? floats({}) : TensorType{DType::kInt16, {}, {0x1p-14F}};
    const ValueId bias = g.is_float() ? g.any_constant(floats({units}))
                                      : g.any_constant({DType::kInt32, {units}}, 1e8);
    return g.add_many(
        op,
        {g.any_input({batches, width}), cell_matrix(g, {filters, width}, op.hybrid),
         g.any_constant(state.with_shape({filters, memory}), 0.3), g.chance(70) ? bias : kOmitted,
         g.input(state.with_shape({batches, filters * memory}))},
        {g.encoding(), state});
  });
}

/// The inputs up to the state, and then the lengths.
std::vector<ValueId> single_state_inputs(RandomGraph& g, ops::TimeOrder order, std::int64_t gates,
                                         std::size_t lengths) {
  const int units = g.chance(90) ? g.between(1, 50) : 200;
  const int width = g.channels();
  const int batches = g.between(1, 4);
  const int steps = g.between(1, 6);
  const auto matrix = [&](int depth) {
    return g.any_constant(floats({gates * units, depth}), 1 / std::sqrt(depth));
  };
  std::vector<ValueId> inputs{
      g.any_input(order.time_major ? Shape{steps, batches, width} : Shape{batches, steps, width}),
      matrix(width), matrix(units),
      g.chance(75) ? g.any_constant(floats({gates * units})) : kOmitted,
      g.chance(75) ? g.any_input({batches, units}) : kOmitted};
  inputs.resize(lengths, kOmitted);
  inputs.push_back(some_lengths(g, batches, steps));
  return inputs;
}

TEST(CpuCells, Gru) {
  check_against_reference({50, {"gru"}, {DType::kFloat32}}, [](RandomGraph& g) {
    const ops::Gru op{g.chance(80), {g.chance(50), g.chance(50)}, g.chance(50)};
    std::vector<ValueId> inputs = single_state_inputs(g, op.order, 3, ops::Gru::kLengths);
    if (g.chance(75))
      inputs[ops::Gru::kRecurrentBias] = g.any_constant(floats({g.shape(inputs[1])[0]}));
    return g.add_many(op, inputs, {floats({}), floats({})});
  });
}

TEST(CpuCells, Rnn) {
  check_against_reference({40, {"rnn"}, {DType::kFloat32}}, [](RandomGraph& g) {
    using enum ops::CellActivation;
    const ops::Rnn op{.activation = g.one_of({kTanh, kRelu, kSigmoid}),
                      .order = {g.chance(50), g.chance(50)},
                      .sum_clip = g.one_of({0.0F, 0.7F})};
    return g.add_many(op, single_state_inputs(g, op.order, 1, ops::Rnn::kLengths),
                      {floats({}), floats({})});
  });
}

}  // namespace
}  // namespace neurun::test
