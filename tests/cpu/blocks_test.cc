#include <gtest/gtest.h>

#include <cmath>

#include "backends/cpu/cpu_backend.h"
#include "base/rounding.h"
#include "cpu/differential.h"
#include "ops/convert/convert.h"
#include "ops/math/unary.h"
#include "ops/nn/block_weights.h"
#include "support/comparison.h"
#include "support/environment.h"
#include "tensor/values.h"

namespace neurun::test {
namespace {

using core::kOmitted;
using core::ValueId;
using core::ops::BinaryKind;
using core::ops::BlockFormat;
using core::ops::BlockMatMul;
using core::ops::InputQuantization;

BlockFormat any_block_format(RandomGraph& g) {
  const int depth = g.chance(70) ? g.one_of({16, 32, 96, 256, 1056}) : g.between(1, 700);
  return {g.one_of({2, 4, 8}), g.chance(50), depth, g.one_of({9, 16, 32, 32, 48, 128, 512, depth})};
}

BlockMatMul any_block_product(RandomGraph& g) {
  using enum InputQuantization;
  const InputQuantization hybrid = g.one_of({kNone, kSymmetric, kSymmetric, kAsymmetric});
  return {any_block_format(g), hybrid, hybrid == kSymmetric && g.chance(60)};
}

ValueId tabulated(RandomGraph& g, const core::TensorType& type, const auto& next) {
  std::vector<double> values(type.shape.elements());
  for (double& value : values) value = next();
  return g.constant(type, values);
}

/// `first`, and then random codes, scales and zero points.
std::vector<ValueId> with_blocks(RandomGraph& g, ValueId first, const BlockFormat& format,
                                 int rows) {
  const core::Shape stored{rows,
                           core::ceil_div(format.depth * format.bits, 8) + g.one_of({0, 0, 3})};
  const core::Shape blocks{rows, format.blocks()};
  const ValueId codes = tabulated(g, {DType::kUInt8, stored}, [&] { return g.between(0, 255); });
  // Scales of so many significant bits are packed as bfloat16, as float16, and as they are.
  const int digits = g.one_of({7, 10, 20});
  const int exponent = digits + format.bits + 2;
  const DType stored_as =
      g.one_of({DType::kFloat32, DType::kFloat32, DType::kFloat16, DType::kBFloat16});
  const ValueId scales = tabulated(g, {stored_as, blocks}, [&] {
    return std::ldexp(g.between(-(1 << digits), 1 << digits), -exponent);
  });
  if (g.chance(50)) return {first, codes, scales, kOmitted};
  const int half = 1 << (format.bits - 1);
  const DType whole = format.is_signed ? DType::kInt8 : DType::kUInt8;
  const bool is_whole = g.chance(70);
  return {first, codes, scales, tabulated(g, {is_whole ? whole : DType::kFloat32, blocks}, [&] {
            return format.middle_code() + g.between(-half, half - 1) + (is_whole ? 0 : 0.3);
          })};
}

ValueId block_product(RandomGraph& g, const BlockMatMul& op, ValueId x, int columns) {
  std::vector<ValueId> inputs = with_blocks(g, x, op.format, columns);
  if (g.chance(50)) inputs.push_back(g.any_constant(floats({columns})));
  return g.add(op, inputs);
}

std::vector<ValueId> lone_block_product(RandomGraph& g) {
  BlockMatMul op = any_block_product(g);
  op.clamp = g.clamp();
  const ValueId x = g.any_input({g.one_of({1, 1, 2, 3, 5, 7, 13, 40}), op.format.depth});
  return {block_product(g, op, x, g.channels())};
}

TEST(Blocks, Products) {
  check_against_reference({300, {"blocks2 int8", "blocks4 f32", "blocks8 int8"}, {DType::kFloat32}},
                          lone_block_product);
}

TEST(Blocks, NanStaysInItsRow) {
  check_against_reference({60, {"blocks"}, {DType::kFloat32}, {NAN}}, lone_block_product);
}

TEST(Blocks, ManyRowsOrColumns) {
  check_against_reference({12, {"blocks"}, {DType::kFloat32}}, [](RandomGraph& g) {
    BlockMatMul op = any_block_product(g);
    op.format.depth = 64;
    const bool is_tall = g.chance(50);
    const ValueId x = g.any_input({is_tall ? 700 : 1, op.format.depth});
    return std::vector{block_product(g, op, x, is_tall ? g.channels() : 2500)};
  });
}

ValueId gated_block_products(RandomGraph& g, const BlockMatMul& op, ValueId x) {
  const int columns = g.channels();
  std::array products{block_product(g, op, x, columns), block_product(g, op, x, columns)};
  if (g.chance(50)) std::swap(products[0], products[1]);
  const auto times = [&](ValueId a, ValueId b) {
    return g.add(core::ops::Binary{BinaryKind::kMul},
                 g.chance(50) ? std::vector{a, b} : std::vector{b, a});
  };
  const core::ops::Unary logistic{core::ops::UnaryKind::kLogistic};
  const ValueId gate =
      g.chance(50) ? times(products[0], g.add(logistic, {products[0]})) : g.activation(products[0]);
  const ValueId result = times(gate, products[1]);
  return g.chance(50) ? result : g.binary(BinaryKind::kAdd, result, g.any_input(g.shape(result)));
}

TEST(Blocks, GatesAndResiduals) {
  check_against_reference(
      {100, {"+logistic+mul+gate", "+gate+add"}, {DType::kFloat32}}, [](RandomGraph& g) {
        const BlockMatMul op = any_block_product(g);
        const ValueId x = g.any_input({g.between(1, 2), g.one_of({1, 1, 4, 19}), op.format.depth});
        return std::vector{gated_block_products(g, op, x)};
      });
}

TEST(Blocks, SiblingsAreJoined) {
  std::mt19937 random(seed());
  const auto siblings = [](RandomGraph& g, const Extents& extents, int count) {
    const BlockMatMul op{{4, false, 64, 32}, InputQuantization::kSymmetric, true};
    const ValueId x = g.any_input({extents[0], extents[1], 64});
    std::vector<ValueId> outputs(count);
    for (ValueId& output : outputs) {
      const int columns = g.channels();
      std::vector inputs{
          x, tabulated(g, {DType::kUInt8, {columns, 32}}, [&] { return g.between(0, 255); }),
          g.any_constant(floats({columns, 2}), 0.1), kOmitted};
      if (g.chance(50)) inputs.push_back(g.any_constant(floats({columns})));
      output = g.add(op, inputs);
    }
    return outputs;
  };
  check_changing_shapes({15, {"blocks4"}, {DType::kFloat32}}, {2, 9, 1},
                        [&](RandomGraph& g, const Extents& extents) {
                          return siblings(g, extents, g.between(2, 9));
                        });

  RandomGraph g(random, DType::kFloat32);
  const core::Model model = g.model(siblings(g, {1, 5, 1}, 3));
  const std::string kernels =
      run_guarded(model, random_inputs(model.graphs[0], random),
                  {.placement = {{core::make_cpu_backend(core::best_isa())}}})
          .kernels;
  EXPECT_EQ(kernels.find("blocks4"), kernels.rfind("blocks4")) << kernels;
}

TEST(Blocks, WithChangingLengths) {
  check_changing_shapes({20, {"+gate"}, {DType::kFloat32}}, {2, 20, 1},
                        [](RandomGraph& g, const Extents& extents) {
                          const BlockMatMul op = any_block_product(g);
                          const ValueId x = g.any_input({extents[0], extents[1], op.format.depth});
                          return std::vector{gated_block_products(g, op, x)};
                        });
}

/// Every code and every step is at an end of its range, where sums in 16 bits would saturate.
TEST(Blocks, ExtremesAreExact) {
  constexpr int kDepth = 512;
  for (const auto& [bits, byte, weight] : std::initializer_list<std::array<int, 3>>{
           {2, 0, -2}, {2, 255, 1}, {4, 0, -8}, {4, 255, 7}, {8, 0, -128}, {8, 255, 127}}) {
    for (const auto& [hybrid, value] : {std::pair{InputQuantization::kSymmetric, 127.0F},
                                        std::pair{InputQuantization::kSymmetric, -127.0F},
                                        std::pair{InputQuantization::kAsymmetric, -255.0F}}) {
      for (const int rows : {1, 7}) {
        TestGraph g;
        const ValueId y = g.add(BlockMatMul{{bits, false, kDepth, kDepth}, hybrid},
                                {g.input(floats({rows, kDepth})),
                                 g.constant({DType::kUInt8, {1, kDepth * bits / 8}},
                                            std::vector<double>(kDepth * bits / 8, byte)),
                                 g.constant(floats({1, 1}), {1})});
        const auto all = [&](int count, float each) {
          const std::vector<float> values(count, each);
          return Bytes(std::as_bytes(std::span(values)).begin(),
                       std::as_bytes(std::span(values)).end());
        };
        for (const core::Isa isa : usable_isas()) {
          const Outcome ours = run_guarded(g.model({y}), {all(rows * kDepth, value)},
                                           {.placement = {{core::make_cpu_backend(isa)}}});
          EXPECT_TRUE(agree(g.type(y), ours.outputs[0],
                            all(rows, value * static_cast<float>(weight * kDepth)), 0))
              << to_string(isa) << ", " << bits << " bits";
        }
      }
    }
  }
}

TEST(Blocks, Gathers) {
  check_against_reference(
      {80, {"gather of blocks", "gather of tied blocks"}, {DType::kFloat32}}, [](RandomGraph& g) {
        const BlockMatMul op = any_block_product(g);
        const int rows = g.channels();
        // From an input, so that they are not folded.
        const ValueId zeros =
            g.add(core::ops::Cast{}, {g.any_input({2, 3})}, core::TensorType{DType::kInt32});
        const ValueId indexes = g.add(
            core::ops::Binary{BinaryKind::kAdd},
            {g.add(core::ops::Binary{BinaryKind::kSub}, {zeros, zeros}),
             tabulated(g, {DType::kInt32, {2, 3}}, [&] { return g.between(-rows, rows - 1); })});
        std::vector<ValueId> inputs = with_blocks(g, indexes, op.format, rows);
        std::vector outputs{g.add(core::ops::BlockGather{op.format, true}, inputs, floats({}))};
        inputs[0] = g.any_input({op.format.depth});
        if (g.chance(50)) outputs.push_back(g.add(op, inputs));
        return outputs;
      });
}

}  // namespace
}  // namespace neurun::test
