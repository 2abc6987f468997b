// PoCL takes most of a second to compile a kernel, so these run few cases unless told otherwise.

#include "gpu/graphs.h"
#include "gpu/harness.h"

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

}  // namespace
}  // namespace neurun::test
