#include <gtest/gtest.h>

#include "cpu/differential.h"
#include "ops/tensor/blocks.h"
#include "ops/tensor/gather.h"
#include "ops/tensor/rearrange.h"

namespace neurun::test {
namespace {

using namespace core;  // NOLINT(google-build-using-namespace)

TEST(CpuMoves, ReverseTileAndBroadcast) {
  check_against_reference({25}, [](RandomGraph& g) {
    const ValueId x = g.any_input(g.any_shape());
    const int rank = g.shape(x).rank();
    std::vector<std::int64_t> multiples;
    std::vector<std::int64_t> wider{g.between(1, 3)};
    for (const std::int64_t extent : g.shape(x)) {
      multiples.push_back(g.between(1, 3));
      wider.push_back(extent == 1 ? g.between(1, 4) : extent);
    }
    return std::vector{g.add(ops::Reverse{}, {x, g.integers({g.between(-rank, rank - 1)})}),
                       g.add(ops::Tile{}, {x, g.integers(multiples)}),
                       g.add(ops::BroadcastTo{}, {x, g.integers(wider)})};
  });
}

TEST(CpuMoves, TransposeOfLargeMatrices) {
  check_against_reference({15}, [](RandomGraph& g) {
    const ValueId x = g.any_input({g.between(1, 2), g.between(2, 90), g.between(2, 90)});
    return std::vector{g.add(ops::Transpose{}, {x, g.integers({0, 2, 1})})};
  });
}

TEST(CpuMoves, Gather) {
  check_against_reference({25, {"gather"}}, [](RandomGraph& g) {
    const ValueId x = g.any_input(g.any_shape());
    const int axis = g.between(0, g.shape(x).rank() - 1);
    std::vector<double> chosen(6);
    for (double& index : chosen) index = g.between(0, g.shape(x)[axis] - 1);
    const ValueId indexes = g.constant({g.one_of({DType::kInt32, DType::kInt64}), {2, 3}}, chosen);
    return std::vector{g.add(ops::Gather{axis}, {x, indexes})};
  });
}

TEST(CpuMoves, BatchBlocksAndShuffles) {
  check_against_reference({20}, [](RandomGraph& g) {
    const int height = g.between(1, 3);
    const int width = g.between(1, 3);
    const int groups = g.between(1, 4);
    const ValueId x =
        g.any_input({g.between(1, 2), height * g.between(2, 4) - 1, width * g.between(3, 5) - 2,
                     std::int64_t{groups} * g.between(1, 9)});
    const ValueId block = g.integers({height, width});
    const ValueId spread = g.add(ops::SpaceToBatch{}, {x, block, g.integers({2, 2}, {1, 0, 1, 1})});
    return std::vector{
        spread, g.add(ops::BatchToSpace{}, {spread, block, g.integers({2, 2}, {0, 1, 2, 0})}),
        g.add(ops::ChannelShuffle{groups}, {x})};
  });
}

TEST(CpuMoves, BatchBlocksOfAnyRankAndMargins) {
  check_against_reference({25, {"copy"}}, [](RandomGraph& g) {
    const int axes = g.between(1, 3);
    Shape shape{g.between(1, 2)};
    std::vector<std::int64_t> block;
    std::vector<double> margins;
    for (int axis = 0; axis < axes; ++axis) {
      block.push_back(g.between(1, 4));
      const std::int64_t whole = block.back() * g.between(1, 4);
      shape.push_back(g.between(1, whole));
      const int before = g.between(0, whole - shape.last());
      margins.push_back(before);
      margins.push_back(static_cast<double>(whole - shape.last() - before));
    }
    if (g.chance(70)) shape.push_back(g.between(1, 9));
    const std::vector parameters{g.integers(block),
                                 g.constant({DType::kInt32, {axes, 2}}, margins)};
    const ValueId spread =
        g.add(ops::SpaceToBatch{}, {g.any_input(shape), parameters[0], parameters[1]});
    return std::vector{spread, g.add(ops::BatchToSpace{},
                                     {g.input(g.type(spread)), parameters[0], parameters[1]})};
  });
}

TEST(CpuMoves, GatherOfRuns) {
  check_against_reference({25, {"gather slices"}}, [](RandomGraph& g) {
    const int extent = g.between(2, 40);
    std::vector<std::int64_t> indexes;
    for (int runs = g.between(1, 4); runs > 0; --runs) {
      const int step = g.between(-2, 2);
      for (int at = g.between(0, extent - 1), left = g.between(1, 30);
           at >= 0 && at < extent && left > 0; at += step, --left) {
        indexes.push_back(at);
      }
    }
    const ValueId x = g.any_input({g.between(1, 20), extent, g.one_of({1, 1, 3, 40})});
    return std::vector{g.add(ops::Gather{1}, {x, g.integers(indexes)})};
  });
}

TEST(CpuMoves, GatherByBatch) {
  check_against_reference({15, {"gather"}}, [](RandomGraph& g) {
    const ValueId x = g.any_input({3, g.between(1, 3), 7, g.between(1, 17)});
    std::vector<double> chosen(15);
    for (double& index : chosen) index = g.between(-7, 6);
    const ops::Gather gather{.axis = 2, .batch_dims = g.one_of({1, -1}), .counts_back = true};
    return std::vector{g.add(gather, {x, g.constant({DType::kInt32, {3, 5}}, chosen)})};
  });
}

}  // namespace
}  // namespace neurun::test
