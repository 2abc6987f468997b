// What the conformance vectors do not pin down: they allow an integer to be off by one.
#include "nnapi/client.h"

namespace neurun::test {
namespace {

/// The first output of an operation on one input and some constants.
template <class Out, class In>
std::vector<Out> result_of(std::int32_t code, const Type& from, const std::vector<In>& input,
                           Indexes (*constants)(Model&), const Type& to, std::size_t count) {
  Model model;
  Indexes inputs = constants(model);
  inputs.insert(inputs.begin(), model.input(from));
  model.add(code, inputs, {model.output(to)});
  model.finish();
  return run<Out>(model.compile(), input, count);
}

TEST(ExactResults, ArgMaxAndArgMinGiveTheFirstOfEquals) {
  const Floats input = {1, 7, 7, 4, 0, 0};
  const auto rows = [](Model& m) { return Indexes{m.integer(-1)}; };
  const auto columns = [](Model& m) { return Indexes{m.integer(0)}; };
  EXPECT_EQ(result_of<int>(ANEURALNETWORKS_ARGMAX, f32({2, 3}), input, rows, i32({2}), 2),
            (Integers{1, 0}));
  EXPECT_EQ(result_of<int>(ANEURALNETWORKS_ARGMIN, f32({2, 3}), input, rows, i32({2}), 2),
            (Integers{0, 1}));
  EXPECT_EQ(result_of<int>(ANEURALNETWORKS_ARGMAX, f32({2, 3}), input, columns, i32({3}), 3),
            (Integers{1, 0, 0}));
  EXPECT_EQ(result_of<int>(ANEURALNETWORKS_ARGMIN, f32({6}), input, rows, i32({1}), 1),
            Integers{4});
}

TEST(ExactResults, TopKGivesTheLastOfEqualsFirst) {
  Model model;
  const std::uint32_t input = model.input(f32({2, 4}));
  model.add(ANEURALNETWORKS_TOPK_V2, {input, model.integer(3)},
            {model.output(f32({2, 3})), model.output(i32({2, 3}))});
  model.finish();
  const Floats scores = {3, 9, 3, 9, 4, 1, 2, 3};
  Floats values(6);
  Integers indexes(6);
  Execution execution(model.compile());
  execution.input(0, scores);
  execution.output(0, values);
  execution.output(1, indexes);
  ASSERT_EQ(execution.compute(), kOk);
  EXPECT_EQ(values, (Floats{9, 9, 3, 4, 3, 2}));
  EXPECT_EQ(indexes, (Integers{3, 1, 2, 0, 3, 2}));
}

TEST(ExactResults, IntegerDivisionFloorsAndSurvivesZero) {
  const auto divisors = [](Model& m) {
    return Indexes{m.constant(i32({5}), Integers{2, 2, -2, 0, -1}), m.integer(0)};
  };
  EXPECT_EQ(result_of<int>(ANEURALNETWORKS_DIV, i32({5}), Integers{5, -5, 5, 5, INT32_MIN},
                           divisors, i32({5}), 5),
            (Integers{2, -3, -3, 0, INT32_MIN}));
}

TEST(ExactResults, IntegerMatricesMultiply) {
  const auto column = [](Model& m) {
    return Indexes{m.constant(i32({2, 1}), Integers{40001, -3}), m.flag(false), m.flag(false)};
  };
  EXPECT_EQ(result_of<int>(ANEURALNETWORKS_BATCH_MATMUL, i32({1, 2}), Integers{50001, 2}, column,
                           i32({1, 1}), 1),
            Integers{2000089995});
}

TEST(ExactResults, CastsTruncateAndSaturate) {
  using Bytes = std::vector<std::uint8_t>;
  const Type bytes{ANEURALNETWORKS_TENSOR_QUANT8_ASYMM, {3}, 4, 100};
  const auto none = [](Model& /*model*/) { return Indexes(); };
  EXPECT_EQ(
      result_of<int>(ANEURALNETWORKS_CAST, f32({3}), Floats{1.9F, -1.9F, 0.5F}, none, i32({3}), 3),
      (Integers{1, -1, 0}));
  EXPECT_EQ(
      result_of<std::uint8_t>(ANEURALNETWORKS_CAST, i32({3}), Integers{-1, 7, 256}, none, bytes, 3),
      (Bytes{0, 7, 255}));
}

TEST(ExactResults, RankIsAScalarThatCanBeAParameter) {
  const auto none = [](Model& /*model*/) { return Indexes(); };
  EXPECT_EQ(result_of<int>(ANEURALNETWORKS_RANK, f32({1, 1, 1}), Floats{0}, none,
                           {ANEURALNETWORKS_INT32}, 1),
            Integers{3});
  const auto relu_by_rank = [](Model& m) {
    const std::uint32_t zero = m.constant(f32({1}), Floats{0});
    const std::uint32_t one = m.operand({ANEURALNETWORKS_INT32});
    m.add(ANEURALNETWORKS_RANK, {zero}, {one});
    return Indexes{zero, one};
  };
  EXPECT_EQ(
      result_of<float>(ANEURALNETWORKS_ADD, f32({2}), Floats{-1, 9}, relu_by_rank, f32({2}), 2),
      (Floats{0, 9}));
}

TEST(ExactResults, WidthComesBeforeHeight) {
  const auto wide_window = [](Model& m) {
    return Indexes{m.integer(ANEURALNETWORKS_PADDING_VALID),
                   m.integer(2),
                   m.integer(1),
                   m.integer(2),
                   m.integer(1),
                   m.integer(0),
                   m.flag(true)};
  };
  EXPECT_EQ(result_of<float>(ANEURALNETWORKS_MAX_POOL_2D, f32({1, 1, 2, 4}),
                             Floats{1, 2, 4, 3, 8, 7, 5, 6}, wide_window, f32({1, 1, 2, 2}), 4),
            (Floats{2, 4, 8, 6}));
}

TEST(ExactResults, AnExplicitCastToFloat16Rounds) {
  Model model;
  const Type half{ANEURALNETWORKS_TENSOR_FLOAT16, {1}};
  const std::uint32_t narrow = model.operand(half);
  const std::uint32_t difference = model.operand(half);
  const std::uint32_t one = model.constant(half, std::vector<std::uint16_t>{0x3C00});
  model.add(ANEURALNETWORKS_CAST, {model.input(f32({1}))}, {narrow});
  model.add(ANEURALNETWORKS_SUB, {narrow, one, model.integer(0)}, {difference});
  model.add(ANEURALNETWORKS_CAST, {difference}, {model.output(f32({1}))});
  model.finish();
  EXPECT_EQ(run<float>(model.compile(), Floats{1.0001F}, 1), Floats{0});
}

}  // namespace
}  // namespace neurun::test
