#include <cstdlib>
#include <new>

#include "api/fixtures.h"

namespace {

thread_local std::size_t allocations = 0;
/// The allocation of this number fails.
thread_local std::size_t failing_allocation = 0;

}  // namespace

void* operator new(std::size_t size) {
  void* memory = ++allocations == failing_allocation ? nullptr : std::malloc(size);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return std::malloc(size);
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }

namespace neurun::test {
namespace {

TEST(Allocation, NoneInAWarmRun) {
  Execution execution(CompiledModel(adder(), {.backends = {{"cpu"}}}));
  const Floats input{1, 2, 3, 4};
  const Dims small{1, 2};
  const Dims large{2, 2};
  const auto infer = [&] {
    execution.set_input(0, tensor_ref(input, large));
    execution.run();
    execution.bind_input(0, tensor_ref(std::span(input).first(2), small));
    execution.run();
    return execution.output(0).as<float>()[1];
  };
  infer();
  const std::size_t before = allocations;
  const float result = infer();
  EXPECT_EQ(allocations, before);
  EXPECT_EQ(result, 22);
}

/// Makes each allocation of `action` fail in turn, and then calls `afterwards`.
void fail_each_allocation(const std::function<void()>& action,
                          const std::function<void()>& afterwards) {
  for (std::size_t nth = 1;; ++nth) {
    failing_allocation = allocations + nth;
    try {
      action();
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), ErrorCode::kOutOfMemory) << error.what();
    }
    if (std::exchange(failing_allocation, 0) > allocations) return;
    afterwards();
  }
}

TEST(Allocation, AFailureWhileLoadingOrCompilingIsAnError) {
  const std::string bytes = ModelFile().bytes();
  int failures = 0;
  fail_each_allocation([&] { CompiledModel(Model::load(std::as_bytes(std::span(bytes)))); },
                       [&] { ++failures; });
  EXPECT_GT(failures, 10);
}

TEST(Allocation, AnExecutionWorksAfterAFailure) {
  const Model model = adder();
  Execution execution{CompiledModel(model)};
  fail_each_allocation([&] { execution.run(); },
                       [&] {
                         execution.run();
                         EXPECT_EQ(floats_of(execution.output(0)), (Floats{10, 20}));
                         execution = Execution(CompiledModel(model));
                       });
}

}  // namespace
}  // namespace neurun::test
