// PoCL takes most of a second to compile a kernel, so these run few cases unless told otherwise.

#include "gpu/graphs.h"
#include "gpu/harness.h"
#include "ops/nn/convolution.h"

namespace neurun::test {
namespace {

TEST_P(Gpu, Convolutions) { check({.cases = 4, .expected = "/"}, graphs::convolution); }

TEST_P(Gpu, LayersSplitAlongTheirDepth) {
  check({.cases = 2, .favoured = "splits", .expected = "splits"}, graphs::deep_layer);
}

TEST_P(Gpu, FusedBlocks) {
  check({2, {kInt8, kFloat, kUInt8, kRelaxed}, "band", "band"}, graphs::block);
}

TEST_P(Gpu, BlocksInTwoLaunches) {
  check({1, {kRelaxed, kInt8, kFloat, kUInt8}, "splits"}, graphs::block);
}

TEST_P(Gpu, ALayerOfOneRowAndHardlyAnyDepth) {
  check({1, {kInt8, kFloat}, "scalar"}, [](RandomGraph& g) {
    return std::vector{g.dense(g.any_input({1, g.between(1, 3)}), 20001)};
  });
}

TEST_P(Gpu, ProductsOfComputedMatrices) { check({2}, graphs::matrices); }
TEST_P(Gpu, UnusualLayers) { check({3}, graphs::unusual_layer); }
TEST_P(Gpu, Depthwise) { check({2}, graphs::depthwise); }
TEST_P(Gpu, PoolsAndResizing) { check({4}, graphs::pool_or_resize); }
TEST_P(Gpu, OperationsAlongLines) { check({5}, graphs::along_lines); }
TEST_P(Gpu, Normalizations) {
  check({.cases = 2, .precisions = {kFloat, kRelaxed}, .expected = "normalize", .optimize = false},
        graphs::normalization);
}
TEST_P(Gpu, ElementwiseChains) { check({.cases = 4, .expected = "+"}, graphs::elementwise); }
TEST_P(Gpu, Conversions) { check({1, {kUInt8, kInt8}}, graphs::conversions); }
TEST_P(Gpu, Integers) { check({2, {kFloat}}, graphs::integers); }
TEST_P(Gpu, Copies) { check({6}, graphs::copy); }
TEST_P(Gpu, ValuesThatShareMemory) { check({1}, graphs::branches); }

TEST_P(Gpu, OperandsThatGoStraightToRegisters) {
  if (driver->abilities().capability != 0) GTEST_SKIP() << "NVIDIA's local memory is fast";
  check({2, {kInt8, kFloat, kRelaxed, kUInt8}, "direct", "direct"}, graphs::convolution);
}

TEST_P(Gpu, ArithmeticInHalves) {
  if (!driver->abilities().has_half) GTEST_SKIP() << "the device lacks cl_khr_fp16";
  check({3, {kRelaxed}, "halves", "halves"}, graphs::convolution);
  check({1, {kRelaxed}, "halves", "halves"}, graphs::deep_layer);
  // Each product overflows as a half, and all of them cancel.
  check({1, {kRelaxed}, "halves", "halves"}, [](RandomGraph& g) {
    std::vector<double> weights(std::size_t{16} * 512, 40000);
    for (std::size_t i = 1; i < weights.size(); i += 2) weights[i] = -40000;
    const core::ValueId x = g.add(core::ops::Binary{core::ops::BinaryKind::kMaximum},
                                  {g.any_input({4, 512}), g.constant(floats({}), {4})});
    return std::vector{
        g.add(core::ops::FullyConnected{}, {x, g.constant(floats({16, 512}), weights)})};
  });
}

const std::vector kFloats{kFloat, kRelaxed};

TEST_P(Gpu, Attention) { check({2, kFloats, "", "attention"}, graphs::attention); }
TEST_P(Gpu, AttentionWritesItsCache) {
  check({1, kFloats, "", "write tokens > attention"}, graphs::cached_attention);
}
TEST_P(Gpu, RotaryEmbeddings) { check({2, kFloats, "", "rope"}, graphs::rope); }
TEST_P(Gpu, Updates) { check({1, kFloats, "", "update slice"}, graphs::update); }
TEST_P(Gpu, BlockProducts) {
  check({2, kFloats, "", "blocks"}, graphs::block_product);
  check({2, {kFloat}, "", "blocks"}, graphs::hybrid_block_product);
}
TEST_P(Gpu, GatedBlockProducts) { check({1, kFloats, "", "+twin"}, graphs::gated_blocks); }
TEST_P(Gpu, BlockLookups) { check({1, kFloats, "", "gather blocks"}, graphs::block_lookup); }
TEST_P(Gpu, DynamicInt8) {
  check({1, {kFloat}, "", "dynamic quantize"}, graphs::dynamic_layer);
  check({2, {kFloat}}, graphs::hybrid_layer);
}

}  // namespace
}  // namespace neurun::test
