// Every function refuses each null pointer that it cannot take.
#include <sys/mman.h>

#include <array>
#include <tuple>

#include "nnapi/client.h"

namespace neurun::test {
namespace {

template <std::size_t kIndex, class... Parameters>
void expect_null_refused_at(const char* name, int (*function)(Parameters...),
                            std::tuple<Parameters...> arguments) {
  auto& argument = std::get<kIndex>(arguments);
  if constexpr (std::is_pointer_v<std::remove_reference_t<decltype(argument)>>) {
    if (std::exchange(argument, nullptr) == nullptr) return;
    EXPECT_EQ(std::apply(function, arguments), kNull) << name << ", argument " << kIndex;
  }
}

/// Makes each pointer null in turn, but for those that are null already because they may be.
template <class... Parameters>
void expect_nulls_refused(const char* name, int (*function)(Parameters...),
                          std::type_identity_t<Parameters>... arguments) {
  [&]<std::size_t... kIndex>(std::index_sequence<kIndex...>) {
    (expect_null_refused_at<kIndex>(name, function, std::tuple<Parameters...>(arguments...)), ...);
  }(std::index_sequence_for<Parameters...>());
}

#define NULLS(function, ...) expect_nulls_refused(#function, ANeuralNetworks##function, __VA_ARGS__)

struct NullPointers : testing::Test {
  Model model = doubling_model();
  Compilation compilation = model.compile();
  Memory memory = memory_with({1, 2}, PROT_READ | PROT_WRITE);
  const ANeuralNetworksDevice* device = device_named("neurun-cpu");
  std::array<std::uint32_t, 8> numbers{};
  std::uint32_t* number = numbers.data();
};

TEST_F(NullPointers, Devices) {
  ANeuralNetworksDevice* found = nullptr;
  const char* text = nullptr;
  std::int32_t type = 0;
  std::int64_t level = 0;
  NULLS(_getDeviceCount, number);
  NULLS(_getDevice, 0, &found);
  NULLS(Device_getName, device, &text);
  NULLS(Device_getVersion, device, &text);
  NULLS(Device_getType, device, &type);
  NULLS(Device_getFeatureLevel, device, &level);
  NULLS(Device_wait, device);
}

TEST_F(NullPointers, Memories) {
  Descriptor descriptor;
  NULLS(MemoryDesc_create, descriptor.out());
  ASSERT_EQ(ANeuralNetworksMemoryDesc_create(descriptor.out()), kOk);
  NULLS(MemoryDesc_addInputRole, descriptor, compilation, 0, 1);
  NULLS(MemoryDesc_addOutputRole, descriptor, compilation, 0, 1);
  NULLS(MemoryDesc_setDimensions, descriptor, 1, number);
  NULLS(MemoryDesc_finish, descriptor);
  NULLS(Memory_createFromDesc, descriptor, Memory().out());
  NULLS(Memory_createFromFd, 1, PROT_READ, -1, 0, Memory().out());
  NULLS(Memory_copy, memory, memory);
}

TEST_F(NullPointers, Models) {
  const ANeuralNetworksOperandType type{};
  const ANeuralNetworksSymmPerChannelQuantParams scales{};
  bool supported = false;
  ANeuralNetworksModel* created = nullptr;
  NULLS(Model_create, &created);
  NULLS(Model_addOperand, model, &type);
  NULLS(Model_setOperandValue, model, 0, number, 4);
  NULLS(Model_setOperandValueFromMemory, model, 0, memory, 0, 8);
  NULLS(Model_setOperandValueFromModel, model, 0, model);
  NULLS(Model_setOperandSymmPerChannelQuantParams, model, 0, &scales);
  NULLS(Model_addOperation, model, 0, 1, number, 1, number);
  NULLS(Model_identifyInputsAndOutputs, model, 1, number, 1, number);
  NULLS(Model_relaxComputationFloat32toFloat16, model, true);
  NULLS(Model_finish, model);
  NULLS(Model_getSupportedOperationsForDevices, model, &device, 1, &supported);
}

TEST_F(NullPointers, Compilations) {
  const std::array<std::uint8_t, ANEURALNETWORKS_BYTE_SIZE_OF_CACHE_TOKEN> token{};
  NULLS(Compilation_create, model, Compilation().out());
  NULLS(Compilation_createForDevices, model, &device, 1, Compilation().out());
  NULLS(Compilation_setPreference, compilation, 0);
  NULLS(Compilation_setPriority, compilation, 100);
  NULLS(Compilation_setCaching, compilation, ".", token.data());
  NULLS(Compilation_setTimeout, compilation, 1);
  NULLS(Compilation_finish, compilation);
  NULLS(Compilation_getPreferredMemoryAlignmentForInput, compilation, 0, number);
  NULLS(Compilation_getPreferredMemoryAlignmentForOutput, compilation, 0, number);
  NULLS(Compilation_getPreferredMemoryPaddingForInput, compilation, 0, number);
  NULLS(Compilation_getPreferredMemoryPaddingForOutput, compilation, 0, number);
}

TEST_F(NullPointers, Executions) {
  const Execution execution(compilation);
  std::uint64_t duration = 0;
  ANeuralNetworksExecution* created = nullptr;
  NULLS(Execution_create, compilation, &created);
  NULLS(Execution_enableInputAndOutputPadding, execution, true);
  NULLS(Execution_setInput, execution, 0, nullptr, number, 8);
  NULLS(Execution_setOutput, execution, 0, nullptr, number, 8);
  NULLS(Execution_setInputFromMemory, execution, 0, nullptr, memory, 0, 8);
  NULLS(Execution_setOutputFromMemory, execution, 0, nullptr, memory, 0, 8);
  NULLS(Execution_setReusable, execution, true);
  NULLS(Execution_setMeasureTiming, execution, true);
  NULLS(Execution_setTimeout, execution, 1);
  NULLS(Execution_setLoopTimeout, execution, 1);
  NULLS(Execution_getOutputOperandRank, execution, 0, number);
  NULLS(Execution_getOutputOperandDimensions, execution, 0, number);
  NULLS(Execution_getDuration, execution, 0, &duration);

  Burst burst;
  NULLS(Burst_create, compilation, burst.out());
  ASSERT_EQ(ANeuralNetworksBurst_create(compilation, burst.out()), kOk);
  const ANeuralNetworksEvent* no_event = nullptr;
  NULLS(Execution_compute, execution);
  NULLS(Execution_burstCompute, execution, burst);
  NULLS(Execution_startCompute, execution, Event().out());
  NULLS(Execution_startComputeWithDependencies, execution, &no_event, 1, 0, Event().out());
  NULLS(Event_createFromSyncFenceFd, 1, Event().out());
  int fence = 0;
  EXPECT_EQ(ANeuralNetworksEvent_getSyncFenceFd(nullptr, &fence), kNull);
  EXPECT_EQ(fence, -1);
  EXPECT_EQ(ANeuralNetworksEvent_wait(nullptr), kNull);
}

}  // namespace
}  // namespace neurun::test
