#include "api/fixtures.h"
#include "api/running_sum.h"

namespace neurun::test {
namespace {

Floats add_to(Execution& sum, const Floats& values, const RunOptions& options = {}) {
  sum.set_input(0, tensor_ref(values, {std::ssize(values), 1}));
  sum.run(options);
  return floats_of(sum.output(0));
}

TEST(State, IsResizedSetAndRead) {
  Execution sum{CompiledModel(load(running_sum()))};
  ASSERT_EQ(sum.signature().states.size(), 1);
  EXPECT_EQ(add_to(sum, {7}), Floats{7});
  const Dims batch{2, 1};
  sum.resize_input(0, batch);
  sum.resize_state(0, batch);
  EXPECT_EQ(dims(sum.state_shape(0)), batch);
  sum.state(0).as<float>()[1] = 10;
  EXPECT_EQ(add_to(sum, {1, 2}), (Floats{1, 12}));
  EXPECT_EQ(sum.state(0).as<float>()[1], 12);
  sum.reset_state_tensors();
  EXPECT_EQ(add_to(sum, {1, 2}), (Floats{1, 2}));
  expect_refusal([&] { sum.resize_state(1, batch); }, "there is no state 1");
}

TEST(State, OutlivesARunThatIsInterruptedAtAnyPoint) {
  struct Countdown : Interrupter {
    bool interrupts() override { return left-- == 0; }
    bool interrupts_at_end() override { return left >= 0; }
    int left = 0;
  } countdown;
  for (int steps = 0; steps < 8; ++steps) {
    Execution sum{CompiledModel(load(running_sum()))};
    add_to(sum, {2});
    countdown.left = steps;
    expect_error([&] { add_to(sum, {100}, {.interrupter = &countdown}); }, "interrupted",
                 ErrorCode::kCancelled);
    EXPECT_EQ(add_to(sum, {1}), Floats{3});
  }
}

}  // namespace
}  // namespace neurun::test
