// A run flushes subnormals, and nothing else notices.
#include <gtest/gtest.h>

#include <atomic>
#include <bit>
#include <cmath>

#include "base/error.h"
#include "base/float_mode.h"
#include "base/thread_pool.h"
#include "engine/harness.h"
#include "ops/convert/convert.h"
#include "ops/math/binary.h"
#include "ops/math/compare.h"

namespace neurun::test {
namespace {

using namespace core;  // NOLINT(google-build-using-namespace)

constexpr float kSubnormal = 0x1p-140F;

bool flushes() {
  const volatile float tiny = kSubnormal;
  const volatile float doubled = tiny + tiny;
  return std::bit_cast<std::uint32_t>(float{doubled}) == 0;
}

/// As a custom operator or an observer, it counts the calls in each mode.
struct ModeWitness final : StepObserver, Interrupter {
  void note() { ++(flushes() ? flushed : exact); }
  void step_ran(const StepReport& /*step*/, const StepTiming& /*timing*/) override { note(); }
  bool interrupts() override {
    note();
    return false;
  }
  bool interrupts_at_end() override { return interrupts(); }

  std::atomic<int> flushed = 0;
  std::atomic<int> exact = 0;
};

struct WitnessedOp {
  static constexpr std::string_view kName = "Witnessed";
  ModeWitness* witness;
  bool fails = false;

  static void infer(InferContext& context) { context.set_shape(0, {1}); }
  void eval(const EvalContext& context) const {
    witness->note();
    context.output().as<float>()[0] = 0;
    require(!fails, "it was asked to fail");
  }
};

TEST(Subnormals, AreZeroOnEveryThread) {
  constexpr std::int64_t kCount = 1 << 20;
  TestGraph g;
  const ValueId x = g.input(floats({kCount}));
  const Model model =
      g.model({g.add(ops::Binary{ops::BinaryKind::kMul}, {x, g.input(floats({}))})});
  for (int threads = 1; threads <= 3; ++threads) {
    Instance execution(compile(model, usual_settings(threads)));
    // One product has a subnormal operand, and the other a subnormal result.
    for (const auto& [a, b] : {std::pair(kSubnormal, 0x1p100F), std::pair(0x1p-70F, 0x1p-70F)}) {
      const Floats many(kCount, a);
      const Floats one{b};
      EXPECT_EQ(
          std::ranges::count(run(execution, {argument({kCount}, many), argument({}, one)}), 0),
          kCount);
      EXPECT_FALSE(flushes());
    }
  }
}

TEST(Subnormals, WorkersFollowTheCaller) {
  ThreadPool pool(3);
  const ThreadPool::Run under_way(pool);
  const auto count_flushing = [&] {
    ModeWitness witness;
    pool.for_each(200'000, [&](std::size_t /*index*/, int /*thread*/) { witness.note(); });
    return witness.flushed.load();
  };
  {
    const FlushedSubnormals flushed;
    EXPECT_EQ(count_flushing(), 200'000);
    const CallersFloatMode restored;
    EXPECT_EQ(count_flushing(), 0);
  }
  EXPECT_EQ(count_flushing(), 0);
}

TEST(Subnormals, TheUsersCodeHasTheCallersMode) {
  for (const bool fails : {false, true}) {
    ModeWitness witness;
    TestGraph g;
    const ValueId x = g.input(floats({1}));
    const ValueId sum = g.add(ops::Binary{}, {x, x});
    const WitnessedOp op{&witness, fails};
    CompileSettings settings = usual_settings(2);
    settings.executor = ExecutorKind::kParallel;
    Instance execution(compile(g.model({g.add(op, {sum}), g.add(op, {sum})}), settings));
    const auto call = [&] {
      const Floats one{1};
      try {
        run(execution, {argument({1}, one)}, {.observer = &witness, .interrupter = &witness});
      } catch (const Error&) {
        return true;
      }
      return false;
    };
    EXPECT_EQ(call(), fails);
    EXPECT_FALSE(flushes());
    EXPECT_EQ(witness.flushed, 0);
    EXPECT_GE(witness.exact.exchange(0), 3);

    const FloatMode usual = FloatMode::current();
    FloatMode{usual.flushing().control, 0}.adopt();
    EXPECT_EQ(call(), fails);
    EXPECT_TRUE(flushes());
    usual.adopt();
    EXPECT_EQ(witness.exact, 0);
  }
}

TEST(Subnormals, SurviveCastsAndCountAsNotZero) {
  const auto convert = [](Op op, const TensorType& type, const Floats& values) {
    TestGraph g;
    const Shape shape{std::ssize(values)};
    Instance execution(compile(g.model({g.add(std::move(op), {g.input(floats(shape))}, type)})));
    return run(execution, {argument(shape, values)});
  };
  const Floats values{0, kSubnormal, -kSubnormal};
  EXPECT_EQ(convert(ops::Cast{}, {DType::kFloat64}, values), (Reals{0, kSubnormal, -kSubnormal}));
  EXPECT_EQ(convert(ops::Cast{}, {DType::kBool}, values), (Reals{0, 1, 1}));
  EXPECT_EQ(convert(ops::Where{}, {DType::kInt64}, values), (Reals{1, 2}));
  EXPECT_EQ(convert(ops::Quantize{}, {DType::kInt8, {}, {kSubnormal}}, values),
            (Reals{0, kSubnormal, -kSubnormal}));
  EXPECT_EQ(convert(ops::Cast{}, {DType::kFloat16}, {0x1p-24F, -0x3p-20F}),
            (Reals{0x1p-24, -0x3p-20}));
}

TEST(Subnormals, ThoseOfFloat16AreNumbers) {
  const FlushedSubnormals flushed;
  for (std::uint16_t bits = 0; bits <= 0x400; ++bits) {
    ASSERT_EQ(half_to_float(bits), static_cast<float>(bits) * 0x1p-24F);
    ASSERT_EQ(float_to_half(half_to_float(bits)), bits);
  }
}

TEST(Subnormals, StayInFoldedConstants) {
  TestGraph g;
  const ValueId tiny = g.constant(floats({}), {kSubnormal});
  Instance execution(compile(g.model({g.add(ops::Binary{}, {tiny, tiny})})));
  EXPECT_EQ(run(execution, {}), Reals{2 * kSubnormal});
}

}  // namespace
}  // namespace neurun::test
