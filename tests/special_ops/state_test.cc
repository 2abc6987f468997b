#include "ops/control/state.h"

#include <cmath>
#include <numeric>
#include <tuple>

#include "neurun/error.h"
#include "ops/math/random.h"
#include "runner.h"

namespace neurun::core::ops {
namespace {

TEST_F(SpecialOps, AVariableHoldsWhatWasAssignedLast) {
  run(AssignVariable{}, {ints({}, {7}), floats({1}, {1})}, {});
  run(AssignVariable{}, {ints({}, {7}), floats({2}, {2, 3})}, {});
  run(AssignVariable{}, {ints({}, {8}), floats({1}, {4})}, {});
  expect_values(run(ReadVariable{}, {ints({}, {7})}, {kFloat})[0], {2}, {2, 3});
  expect_refusal(ReadVariable{Shape{3}}, {ints({}, {7})}, {kFloat}, "holds float32[2]");
  expect_refusal(ReadVariable{}, {ints({}, {7})}, {kInt}, "is read as int32[2]");
  resources.clear();
  expect_refusal(ReadVariable{}, {ints({}, {7})}, {kFloat}, "before it is assigned");
}

TEST_F(SpecialOps, AVariableCanStartAtItsZeroPoint) {
  const ReadVariable read{Shape{2}, true};
  expect_values(run(read, {ints({})}, {{DType::kInt8, {}, {0.5, -9}}})[0], {2}, {0, 0});
  expect_values(run(read, {ints({})}, {kFloat})[0], {2}, {0, 0});
}

TEST_F(SpecialOps, StateOwnsItsText) {
  std::string text = "a text too long to lie within the string object";
  const std::string original = text;
  run(AssignVariable{}, {ints({}), strings({text})}, {});
  run(TableImport{}, {ints({}), ints({1}), strings({text})}, {});
  text.assign(text.size(), '-');
  const Data first = run(ReadVariable{}, {ints({})}, {kText})[0];
  run(AssignVariable{}, {ints({}), strings({"another"})}, {});
  EXPECT_EQ(first.texts(), Texts{original});
  EXPECT_EQ(run(TableFind{}, {ints({}), ints({2}, {0, 1}), strings({"?"})}, {kText})[0].texts(),
            (Texts{original, "?"}));
}

TEST_F(SpecialOps, RollingBackUndoesOnlyTheLastTurn) {
  const auto stored = [&] { return run(ReadVariable{}, {ints({}, {7})}, {kFloat})[0]; };
  for (const double kept : {1, 2, 3}) {
    resources.begin();
    run(AssignVariable{}, {ints({}, {7}), floats({1}, {kept})}, {});
    for (int failure = 0; failure < 2; ++failure) {
      resources.begin();
      run(AssignVariable{}, {ints({}, {7}), floats({1}, {8})}, {});
      run(AssignVariable{}, {ints({}, {7}), floats({2}, {9})}, {});
      run(AssignVariable{}, {ints({}, {8}), floats({1})}, {});
      run(TableImport{}, {ints({}), ints({1}), ints({1})}, {});
      resources.note_initialiser(1);
      expect_values(stored(), {2}, {9, 9});
      resources.roll_back();
      expect_values(stored(), {1}, {kept});
      EXPECT_EQ(resources.variable(8), nullptr);
      EXPECT_EQ(resources.table(0), nullptr);
      EXPECT_FALSE(resources.is_initialised_by(1));
    }
  }
}

TEST(Resources, EverythingCountsAgainstTheBudget) {
  const auto budget = std::make_shared<MemoryBudget>(1000);
  Resources resources(budget);
  const std::string text(2000, 'a');
  EXPECT_THROW(resources.assign(0, floats({300}).view()), Error);
  EXPECT_THROW(resources.assign(0, strings({text}).view()), Error);
  EXPECT_THROW(resources.fill_table(0, ints({100}).view(), ints({100}).view()), Error);
  EXPECT_THROW(std::ignore = resources.keep(text), Error);
  EXPECT_EQ(budget->used(), 0);
  for (int turn = 0; turn < 100; ++turn) {
    const std::string fresh = text.substr(0, 100) + std::to_string(turn);
    resources.begin();
    resources.start_texts(0);
    resources.assign(0, strings({resources.keep(fresh)}).view());
  }
  EXPECT_GT(budget->used(), 0);
  resources.clear();
  EXPECT_EQ(budget->used(), 0);
}

TEST_F(SpecialOps, ATableKeepsItsFirstImportAndTheFirstOfEqualKeys) {
  const Inputs query = {ints({}), strings({"b", "", "c", "a"}), ints({}, {-1})};
  expect_refusal(TableFind{}, query, {kInt}, "before it is filled");
  expect_values(run(TableSize{}, {ints({})}, {kLong})[0], {1}, {0});
  run(TableImport{}, {ints({}), strings({"b", "a", "b", ""}), ints({4}, {1, 2, 3, 4})}, {});
  run(TableImport{}, {ints({}), strings({"c"}), ints({1}, {5})}, {});
  expect_values(run(TableFind{}, query, {kInt})[0], {4}, {1, 4, -1, 2});
  expect_values(run(TableSize{}, {ints({})}, {kLong})[0], {1}, {3});
  expect_refusal(TableFind{}, {ints({}), ints({1}), ints({})}, {kInt}, "maps string to int32");
  expect_refusal(TableImport{}, {ints({}), ints({2}), ints({3})}, {}, "must have [2]");
  expect_refusal(TableSize{}, {ints({0})}, {kLong}, "a handle has one element");
}

TEST_F(SpecialOps, UniformValuesAreThePublishedPhiloxWords) {
  // Random123's known answer for a counter and key of zero, cut to 23 bits.
  Reals want;
  for (const unsigned word : {0x6627e8d5U, 0xe169c58dU, 0xbc57ac4cU, 0x9b00dbd8U}) {
    want.push_back((word & 0x7FFFFFU) * 0x1p-23);
  }
  const auto first = run(Random{}, {ints({2}), {}, ints({1}, {4})}, {kFloat, kLong});
  expect_values(first[0], {4}, want, 0);
  const Reals next =
      run(Random{}, {ints({2}), first[1], ints({1}, {4})}, {kFloat, kLong})[0].reals();
  want.insert(want.end(), next.begin(), next.end());
  expect_values(run(Random{}, {ints({2}), {}, ints({1}, {8})}, {kFloat, kLong})[0], {8}, want, 0);
}

TEST_F(SpecialOps, NormalValuesHaveMeanZeroAndVarianceOne) {
  const Reals values =
      run(Random{true}, {ints({2}, {1, 2}), {}, ints({1}, {9999})}, {kFloat, kLong})[0].reals();
  EXPECT_NEAR(std::reduce(values.begin(), values.end()) / 9999, 0, 0.04);
  EXPECT_NEAR(std::inner_product(values.begin(), values.end(), values.begin(), 0.0) / 9999, 1,
              0.06);
  expect_refusal(Random{}, {ints({2}), {}, ints({1}, {-2})}, {kFloat, kLong}, "negative");
}

TEST_F(SpecialOps, DrawnClassesFollowTheLogitsAndTheSeeds) {
  const auto draw = [&](double seed) {
    const Data logits = floats({1, 4}, {500, -HUGE_VAL, 500 + std::log(3), NAN});
    return run(Multinomial{}, {ints({2}, {seed}), {}, logits, ints({}, {4000})}, {kInt, kLong})[0]
        .reals();
  };
  const Reals classes = draw(1);
  const auto zeros = std::count(classes.begin(), classes.end(), 0);
  EXPECT_NEAR(static_cast<double>(zeros), 1000, 100);
  EXPECT_EQ(zeros + std::count(classes.begin(), classes.end(), 2), 4000);
  EXPECT_EQ(draw(1), classes);
  EXPECT_NE(draw(2), classes);
  expect_refusal(Multinomial{}, {ints({2}), {}, floats({1, 0}), ints({})}, {kInt, kLong},
                 "no classes");
}

}  // namespace
}  // namespace neurun::core::ops
