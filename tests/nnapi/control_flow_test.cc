#include "nnapi/client.h"

namespace neurun::test {
namespace {

Type truth() { return {ANEURALNETWORKS_TENSOR_BOOL8, {1}}; }

/// (x, limit) -> code(x, limit), or code(x, x).
Model two_argument_model(std::int32_t code, bool reads_limit) {
  Model model;
  const std::uint32_t x = model.input(f32({1}));
  const std::uint32_t limit = model.input(f32({1}));
  Indexes inputs = {x, reads_limit ? limit : x};
  if (code != ANEURALNETWORKS_LESS) inputs.push_back(model.integer(0));
  model.add(code, inputs, {model.output(code == ANEURALNETWORKS_LESS ? truth() : f32({1}))});
  model.finish();
  return model;
}

struct ControlFlow : testing::Test {
  /// Doubles its input until it reaches 100.
  [[nodiscard]] Model loop() const {
    Model model;
    model.add(ANEURALNETWORKS_WHILE,
              {model.reference(below), model.reference(twice), model.input(f32({1})),
               model.constant(f32({1}), Floats{100})},
              {model.output(f32({1}))});
    model.finish();
    return model;
  }

  Model below = two_argument_model(ANEURALNETWORKS_LESS, true);
  Model twice = two_argument_model(ANEURALNETWORKS_ADD, false);
};

TEST_F(ControlFlow, WhileRunsUntilItsConditionFails) {
  const Compilation compilation = loop().compile();
  EXPECT_EQ(run<float>(compilation, Floats{3}, 1), Floats{192});
  EXPECT_EQ(run<float>(compilation, Floats{500}, 1), Floats{500});
}

TEST_F(ControlFlow, AnEndlessLoopMissesEitherDeadline) {
  EXPECT_LT(ANeuralNetworks_getDefaultLoopTimeout(), ANeuralNetworks_getMaximumLoopTimeout());
  const Compilation compilation = loop().compile("neurun-cpu");
  for (const auto limit :
       {ANeuralNetworksExecution_setLoopTimeout, ANeuralNetworksExecution_setTimeout}) {
    const Floats zero = {0};
    Floats output(1);
    Execution execution(compilation);
    execution.input(0, zero);
    execution.output(0, output);
    ASSERT_EQ(limit(execution, 1'000'000), kOk);
    EXPECT_EQ(execution.compute(), ANEURALNETWORKS_MISSED_DEADLINE_TRANSIENT);
  }
  EXPECT_EQ(run<float>(compilation, Floats{64}, 1), Floats{128});
}

TEST_F(ControlFlow, ParametersAndConstantsReachIntoBranches) {
  Model branch;
  const Indexes operands = {branch.input(f32({0})), branch.input(f32({})),
                            branch.input({ANEURALNETWORKS_INT32})};
  branch.add(ANEURALNETWORKS_SUB, operands, {branch.output(f32({0}))});
  branch.finish();
  Model model;
  const std::uint32_t callee = model.reference(branch);
  model.add(ANEURALNETWORKS_IF,
            {model.constant(truth(), std::vector<char>{1}), callee, callee,
             model.constant(f32({2}), Floats{1, 9}), model.constant(f32({1}), Floats{2}),
             model.input({ANEURALNETWORKS_INT32})},
            {model.output(f32({2}))});
  model.finish();
  const Compilation compilation = model.compile();
  EXPECT_EQ(run<float>(compilation, Integers{ANEURALNETWORKS_FUSED_NONE}, 2), (Floats{-1, 7}));
  EXPECT_EQ(run<float>(compilation, Integers{ANEURALNETWORKS_FUSED_RELU6}, 2), (Floats{0, 6}));
}

TEST_F(ControlFlow, ModelsMustFitTheirOperation) {
  Model m;
  const std::uint32_t test = m.reference(below);
  const std::uint32_t body = m.reference(twice);
  const std::uint32_t unset = m.operand({ANEURALNETWORKS_MODEL});
  const std::uint32_t x = m.operand(f32({1}));
  const std::uint32_t pair = m.operand(f32({2}));
  const std::uint32_t yes = m.operand(truth());
  EXPECT_EQ(m.try_add(ANEURALNETWORKS_IF, {yes, body, body, x, x}, {x}), kOk);
  EXPECT_EQ(m.try_add(ANEURALNETWORKS_WHILE, {test, body, x, x}, {x}), kOk);
  const std::vector<std::tuple<std::int32_t, Indexes, Indexes>> cases = {
      {ANEURALNETWORKS_IF, {x, body, body, x, x}, {x}},
      {ANEURALNETWORKS_IF, {m.operand({ANEURALNETWORKS_TENSOR_BOOL8, {2}}), body, body, x, x}, {x}},
      {ANEURALNETWORKS_IF, {yes, body, test, x, x}, {x}},
      {ANEURALNETWORKS_IF, {yes, body, unset, x, x}, {x}},
      {ANEURALNETWORKS_IF, {yes, body, body, x}, {x}},
      {ANEURALNETWORKS_IF, {yes, body, body, x, pair}, {x}},
      {ANEURALNETWORKS_IF, {yes, body, body, x, x}, {x, x}},
      {ANEURALNETWORKS_WHILE, {body, body, x, x}, {x}},
      {ANEURALNETWORKS_WHILE, {test, test, x, x}, {yes}},
      {ANEURALNETWORKS_WHILE, {test, body, x, x, x}, {x}},
      {ANEURALNETWORKS_WHILE, {test, body, x, x}, {pair}},
      {ANEURALNETWORKS_WHILE, {test, body, x, x}, {}},
  };
  for (const auto& entry : cases) {
    const auto& [code, inputs, outputs] = entry;
    EXPECT_EQ(m.try_add(code, inputs, outputs), kBadData) << &entry - cases.data();
  }
}

TEST_F(ControlFlow, NestingIsLimited) {
  std::vector<Model> levels;
  levels.push_back(doubling_model());
  while (levels.size() < 64) {
    Model model;
    const std::uint32_t inner = model.reference(levels.back());
    model.add(ANEURALNETWORKS_IF,
              {model.constant(truth(), std::vector<char>{1}), inner, inner, model.input(f32({2}))},
              {model.output(f32({2}))});
    model.finish();
    levels.push_back(std::move(model));
  }
  EXPECT_EQ(run<float>(levels.back().compile(), Floats{1, 2}, 2), (Floats{2, 4}));
  Model model;
  EXPECT_EQ(ANeuralNetworksModel_setOperandValueFromModel(
                model, model.operand({ANEURALNETWORKS_MODEL}), levels.back()),
            kBadData);
}

}  // namespace
}  // namespace neurun::test
