#include <cmath>

#include "ops/lookup/embedding.h"
#include "ops/lookup/text_features.h"
#include "runner.h"

namespace neurun::core::ops {
namespace {

TEST_F(SpecialOps, EmbeddingsAreCopiedOrDequantizedByRow) {
  const Quantization by_row{.per_axis = std::make_shared<Quantization::PerAxis>(
                                Quantization::PerAxis{0, {0.5, 2}, {0, 1}})};
  const Reals rows = {1, 1.5, 4, -6};
  for (const Data& table : {floats({2, 2}, rows), data({DType::kInt8, {2, 2}, by_row}, rows)}) {
    expect_values(run(Embedding{}, {ints({3}, {1, 0, 1}), table}, {kFloat})[0], {3, 2},
                  {4, -6, 1, 1.5, 4, -6});
    for (const double id : {-1, 2}) {
      expect_refusal(Embedding{}, {ints({1}, {id}), table}, {kFloat}, "in a table of 2");
    }
  }
}

TEST_F(SpecialOps, SparseEmbeddingsCombineInAnyOrder) {
  Inputs inputs = {ints({3}, {0, 1, 1}), ints({3, 2}, {2, 0, 0, 0, 2, 1}), ints({2}, {3, 2}),
                   floats({3}, {3, 2, 4}), floats({2, 1}, {10, 100})};
  const auto combined = [&](Combiner how) {
    return run(SparseEmbedding{how}, inputs, {kFloat})[0];
  };
  expect_values(combined(Combiner::kSum), {3, 1}, {200, 0, 430});
  expect_values(combined(Combiner::kMean), {3, 1}, {100, 0, 430.0 / 7});
  expect_values(combined(Combiner::kSqrtN), {3, 1}, {100, 0, 86});
  inputs[2] = ints({2}, {2, 2});
  expect_refusal(SparseEmbedding{}, inputs, {kFloat}, "at 2 on an axis of 2");
}

TEST_F(SpecialOps, ASortedLookupReportsItsHits) {
  const std::vector outputs = {kFloat, TensorType{DType::kUInt8}};
  const Data queries = ints({3}, {INT32_MAX, 0, INT32_MIN});
  const Data table = floats({2}, {5, 6});
  const auto got =
      run(SortedLookup{}, {queries, ints({2}, {INT32_MIN, INT32_MAX}), table}, outputs);
  expect_values(got[0], {3}, {6, 0, 5});
  expect_values(got[1], {3}, {1, 0, 1}, 0);
  expect_refusal(SortedLookup{}, {queries, ints({2}, {2, 1}), table}, outputs, "ascending");
}

TEST_F(SpecialOps, ProjectedBucketsAreMadeOfTheProjectedBits) {
  const Inputs inputs = {floats({2, 3}, {0.1, 0.2, 0.3, -4, 5, 6}),
                         ints({3, 2}, {1, 2, 3, 4, 5, 6})};
  const auto project = [&](LshKind kind) { return run(LshProjection{kind}, inputs, {kInt})[0]; };
  const Reals bits = project(LshKind::kBits).reals();
  const Reals buckets = {4 * bits[0] + 2 * bits[1] + bits[2], 4 * bits[3] + 2 * bits[4] + bits[5]};
  expect_values(project(LshKind::kBuckets), {2}, buckets, 0);
  expect_values(project(LshKind::kOffsetBuckets), {2}, {buckets[0], buckets[1] + 8}, 0);
  Reals flipped = bits;
  for (double& bit : flipped) bit = 1 - bit;
  expect_values(run(LshProjection{}, {inputs[0], inputs[1], floats({3}, {-1})}, {kInt})[0], {6},
                flipped, 0);
  expect_refusal(LshProjection{}, {floats({1, 33}), inputs[1]}, {kInt}, "at most 32");
}

TEST_F(SpecialOps, SkipGramsSkipUpToTheirLimit) {
  const auto grams = [&](const SkipGram& op) {
    return run(op, {strings({" a bb\t c d\n"})}, {kText})[0].texts();
  };
  EXPECT_EQ(grams({2, 1}), (Texts{"a bb", "a c", "bb c", "bb d", "c d"}));
  EXPECT_EQ(grams({2, 0, true}), (Texts{"a bb", "a", "bb c", "bb", "c d", "c", "d"}));
  EXPECT_EQ(grams({5, 0, true}), Texts{});
  std::string long_text;
  for (int i = 0; i < 64; ++i) long_text += std::string(1000, 'x') + ' ';
  expect_refusal(SkipGram{64, 64}, {strings({long_text})}, {kText}, "pass the limit");
}

}  // namespace
}  // namespace neurun::core::ops
