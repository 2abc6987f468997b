#include <cmath>

#include "base/rounding.h"
#include "gpu/graphs.h"
#include "ops/convert/convert.h"
#include "ops/math/unary.h"
#include "ops/nn/attention.h"
#include "ops/nn/block_weights.h"
#include "ops/nn/normalize.h"
#include "ops/nn/rope.h"
#include "ops/nn/token_cache.h"
#include "ops/tensor/slice.h"
#include "support/attention_graphs.h"

namespace neurun::test::graphs {
namespace {

using namespace core;  // NOLINT(google-build-using-namespace)
using ops::InputQuantization;

ValueId whole_numbers(RandomGraph& g, const TensorType& type, int low, int high) {
  std::vector<double> values(type.shape.elements());
  for (double& value : values)
    value = g.between(low, high) * (type.is_quantized() ? type.quant.scale : 1);
  return g.constant(type, values);
}

ops::BlockFormat any_format(RandomGraph& g) {
  const int depth = g.chance(70) ? g.one_of({32, 96, 576, 2080}) : g.between(1, 300);
  return {g.one_of({2, 4, 4, 8}), g.chance(50), depth, g.one_of({16, 32, 32, 128, depth})};
}

/// `first`, and then codes, scales and zero points.
std::vector<ValueId> with_matrix(RandomGraph& g, ValueId first, const ops::BlockFormat& format,
                                 int rows, bool has_zero_points) {
  const Shape stored{rows, ceil_div(format.depth * format.bits, 8) + g.one_of({0, 3})};
  const Shape blocks{rows, format.blocks()};
  const DType scale_type = g.one_of({DType::kFloat32, DType::kFloat16, DType::kBFloat16});
  const double size = std::ldexp(4 / std::sqrt(static_cast<double>(format.depth)), -format.bits);
  std::vector<double> scales(blocks.elements());
  for (double& scale : scales) scale = size * g.between(-100, 100) / 100;
  const int middle = format.middle_code();
  const DType code_type = format.is_signed ? DType::kInt8 : DType::kUInt8;
  const DType zero_type = g.chance(30) ? DType::kFloat32 : code_type;
  return {
      first, whole_numbers(g, {DType::kUInt8, stored}, 0, 255),
      g.constant({scale_type, blocks}, scales),
      has_zero_points ? whole_numbers(g, {zero_type, blocks}, middle - 2, middle + 1) : kOmitted};
}

ValueId times_blocks(RandomGraph& g, const ops::BlockMatMul& op, ValueId x, int columns,
                     bool has_zero_points) {
  std::vector<ValueId> inputs = with_matrix(g, x, op.format, columns, has_zero_points);
  if (g.chance(50)) inputs.push_back(g.any_constant(floats({columns})));
  return g.add(op, inputs);
}

Outputs lone_product(RandomGraph& g, const ops::BlockMatMul& op) {
  const ValueId x = g.any_input({g.one_of({1, 1, 3, 19}), op.format.depth});
  return {times_blocks(g, op, x, g.one_of({5, 24, 70}), g.chance(50))};
}

/// Weights [columns, ...] of 8 bits, with a scale for each column.
ValueId byte_weights(RandomGraph& g, const Shape& shape, bool has_zero_points) {
  auto per_axis = std::make_shared<core::Quantization::PerAxis>();
  for (int column = 0; column < shape[0]; ++column) {
    per_axis->scales.push_back(static_cast<float>(g.between(1, 4)) / 2048);
    per_axis->zero_points.push_back(has_zero_points ? g.between(-9, 9) : 0);
  }
  std::vector<std::int8_t> bytes(shape.elements());
  for (std::int8_t& byte : bytes) byte = static_cast<std::int8_t>(g.between(-127, 127));
  return g.graph().add_constant<std::int8_t>({DType::kInt8, shape, {.per_axis = per_axis}}, bytes);
}

}  // namespace

Outputs attention(RandomGraph& g) { return {any_attention(g)}; }
Outputs rope(RandomGraph& g) { return {any_rope(g)}; }

Outputs cached_attention(RandomGraph& g) {
  const std::int64_t batch = g.between(1, 2);
  const std::int64_t shared = g.between(1, 2);
  const std::int64_t count = g.one_of({1, 1, 3, 20});
  const std::int64_t depth = g.one_of({8, 64});
  const std::int64_t room = g.one_of({40, 300});
  const std::int64_t least = room + g.one_of({0, 0, 5});
  std::vector<std::int64_t> starts(batch);
  for (std::int64_t& start : starts) start = g.between(0, room - count);
  std::vector<std::int64_t> lengths = starts;
  for (std::int64_t& length : lengths) length += count;

  const ops::Rope turn{g.chance(30)};
  const ValueId sines = g.any_input({count, 1, depth / 2});
  const ValueId cosines = g.any_input({count, 1, depth / 2});
  const auto fresh = [&](std::int64_t heads, bool turns) {
    const ValueId x = g.any_input({batch, count, heads, depth});
    return turns ? g.add(turn, {x, sines, cosines}) : x;
  };
  const ValueId places = g.integers(starts);
  const auto written = [&](ValueId tokens) {
    return g.add(ops::WriteTokens{},
                 {g.any_input({batch, shared, room, depth}), tokens, places, g.integers({least})});
  };
  const ValueId query = fresh(shared * g.one_of({1, 3}), g.chance(80));
  const ValueId keys = written(fresh(shared, g.chance(80)));
  const ValueId values = written(fresh(shared, false));
  using enum ops::HeadAxes;
  const ops::Attention op{
      .scale = 0.05F, .query = kTokensFirst, .output = kTokensFirst, .after = 0};
  return {g.add(op, {query, keys, values, kOmitted, g.integers({batch, 1, 1, 1}, starts),
                     g.integers({batch, 1, 1, 1}, lengths)}),
          keys, values};
}

Outputs update(RandomGraph& g) {
  const Shape whole{2, 3, g.between(5, 20), g.one_of({5, 16})};
  const Shape part{g.between(1, 2), g.one_of({1, 3}), g.between(1, 5),
                   g.one_of<std::int64_t>({2, whole[3]})};
  const ValueId begin =
      g.add(ops::Cast{}, {g.input({DType::kInt8, {4}})}, TensorType{DType::kInt32});
  return {g.add(ops::DynamicUpdateSlice{}, {g.any_input(whole), g.any_input(part), begin}),
          g.add(ops::WriteTokens{}, {g.any_input(whole), g.any_input({2, 2, 3, whole[3]}),
                                     g.integers({3, 0}), g.integers({12})})};
}

Outputs block_product(RandomGraph& g) {
  return lone_product(g, {.format = any_format(g), .clamp = g.clamp()});
}

Outputs hybrid_block_product(RandomGraph& g) {
  const bool is_symmetric = g.chance(75);
  return lone_product(
      g,
      {any_format(g), is_symmetric ? InputQuantization::kSymmetric : InputQuantization::kAsymmetric,
       is_symmetric && g.chance(70)});
}

Outputs gated_blocks(RandomGraph& g) {
  const ops::BlockMatMul op{any_format(g)};
  const ValueId x =
      g.add(ops::RmsNorm{0.01F}, {g.any_input({1, g.one_of({1, 1, 11}), op.format.depth}),
                                  g.any_constant(floats({op.format.depth}))});
  const int columns = g.one_of({7, 40});
  const bool has_zero_points = g.chance(50);
  const ValueId gate = times_blocks(g, op, x, columns, has_zero_points);
  const ValueId passed = times_blocks(g, op, x, columns, has_zero_points);
  return {g.add(ops::Binary{ops::BinaryKind::kMul},
                {g.add(ops::Unary{ops::UnaryKind::kLogistic}, {gate}), passed})};
}

Outputs block_lookup(RandomGraph& g) {
  const ops::BlockGather op{any_format(g), true};
  const ValueId indexes =
      g.add(ops::Cast{}, {g.input({DType::kInt8, {2, 3}})}, TensorType{DType::kInt32});
  const ValueId rows = g.add(op, with_matrix(g, indexes, op.format, 131, g.chance(50)), floats({}));
  return {g.add(ops::Binary{}, {rows, g.any_input(g.shape(rows))})};
}

Outputs dynamic_layer(RandomGraph& g) {
  const bool is_image = g.chance(40);
  const int depth = g.one_of({24, 64, 130});
  const int columns = g.one_of({12, 33});
  const ValueId x =
      g.any_input(is_image ? Shape{1, 6, 7, depth} : Shape{g.one_of({1, 9, 150}), depth});
  const std::vector<ValueId> steps = g.add_many(
      ops::DynamicQuantize{}, {x}, {{DType::kUInt8, {}, {1.0F}}, floats({}), {DType::kUInt8}});
  const ValueId scales =
      g.add(ops::Binary{ops::BinaryKind::kMul},
            {steps[1], g.any_constant(floats({g.chance(50) ? columns : 1}), 0.002)});
  const Shape taps = is_image ? Shape{columns, 3, 3, depth} : Shape{columns, depth};
  const Op layer = is_image ? Op(ops::Conv2D{RandomGraph::same()}) : Op(ops::FullyConnected{});
  const ValueId weights = byte_weights(g, taps, g.chance(50));
  return {g.add(layer, {steps[0], weights, g.any_constant(floats({columns})), steps[2], scales},
                floats({})),
          g.add(layer, {steps[0], weights, kOmitted, steps[2]}, TensorType{DType::kInt32})};
}

Outputs hybrid_layer(RandomGraph& g) {
  using enum InputQuantization;
  const InputQuantization rule = g.one_of({kNone, kSymmetric, kAsymmetric});
  const bool is_image = g.chance(40);
  const int depth = g.one_of({24, 64, 130});
  const int columns = g.one_of({12, 33});
  const ValueId x =
      g.any_input(is_image ? Shape{2, 9, 8, depth} : Shape{g.one_of({1, 9, 70}), depth});
  const Shape taps = is_image ? Shape{columns, 3, 3, depth} : Shape{columns, depth};
  const Op layer = is_image ? Op(ops::Conv2D{RandomGraph::same(), g.clamp(), rule})
                            : Op(ops::FullyConnected{false, g.clamp(), rule});
  return {g.add(layer, {x, byte_weights(g, taps, false), g.any_constant(floats({columns}))})};
}

}  // namespace neurun::test::graphs
