// Builds, compiles and executes a model through NNAPI, with stray calls between the right ones.
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "model_maker.h"

namespace neurun::fuzz {
namespace {

constexpr std::size_t kFileBytes = 256;
constexpr std::uint64_t kLoopTimeout = 1'000'000;

/// Calls `create` with the place for a new handle as its last argument.
template <class T>
Owned<T> make(void (*free)(T*), auto create, auto... arguments) {
  T* handle = nullptr;
  create(arguments..., &handle);
  return {handle, free};
}

Owned<ANeuralNetworksMemory> make_file_memory(Choices& choices) {
  const int file = memfd_create("nnapi_fuzzer", 0);
  if (ftruncate(file, kFileBytes) != 0) std::abort();
  auto memory = make(ANeuralNetworksMemory_free, ANeuralNetworksMemory_createFromFd,
                     kFileBytes >> choices.below(8), 3 - static_cast<int>(choices.below(4)), file,
                     std::size_t{choices.below(3)});
  close(file);
  return memory;
}

/// Every call gets whatever handles exist by then; a failed creation leaves a null one.
class Session {
 public:
  explicit Session(Choices& choices) : choices_(choices), maker_(choices) {}

  void run() {
    maker_.describe();
    stray_calls();
    if (ANeuralNetworksModel_finish(maker_.model()) != ANEURALNETWORKS_NO_ERROR) return;
    ANeuralNetworksDevice* device = nullptr;
    ANeuralNetworks_getDevice(choices_.below(2), &device);
    compilation_ = make(ANeuralNetworksCompilation_free,
                        ANeuralNetworksCompilation_createForDevices, maker_.model(), &device, 1U);
    stray_calls();
    if (ANeuralNetworksCompilation_finish(compilation_.get()) != ANEURALNETWORKS_NO_ERROR) return;
    for (std::uint32_t left = 1 + choices_.below(3); left > 0; --left) execute();
  }

 private:
  std::vector<std::byte>& keep(std::vector<std::byte> bytes) {
    return buffers_.emplace_back(std::move(bytes));
  }

  void execute() {
    execution_ =
        make(ANeuralNetworksExecution_free, ANeuralNetworksExecution_create, compilation_.get());
    ANeuralNetworksExecution_setLoopTimeout(execution_.get(), kLoopTimeout);
    stray_calls();
    std::int32_t index = 0;
    for (const Operand& input : maker_.inputs()) {
      const ANeuralNetworksOperandType type = input.type();
      const auto& bytes =
          keep(choices_.rarely() ? std::vector<std::byte>() : make_elements(choices_, input));
      ANeuralNetworksExecution_setInput(execution_.get(), index++, &type, bytes.data(),
                                        bytes.size());
    }
    for (index = 0; static_cast<std::size_t>(index) < maker_.output_count(); ++index) {
      auto& bytes =
          keep(std::vector<std::byte>(choices_.PickValueInArray({4096U, 4U, 0U, 16U, 1U, 64U})));
      ANeuralNetworksExecution_setOutput(execution_.get(), index, nullptr, bytes.data(),
                                         bytes.size());
    }
    compute();
    stray_calls();
  }

  void compute() {
    const std::uint32_t way = choices_.below(8);
    if (way == 5) {
      const auto burst =
          make(ANeuralNetworksBurst_free, ANeuralNetworksBurst_create, compilation_.get());
      ANeuralNetworksExecution_burstCompute(execution_.get(), burst.get());
    } else if (way == 6) {
      event_ =
          make(ANeuralNetworksEvent_free, ANeuralNetworksExecution_startCompute, execution_.get());
    } else if (way == 7) {
      const ANeuralNetworksEvent* earlier = event_.get();
      event_ =
          make(ANeuralNetworksEvent_free, ANeuralNetworksExecution_startComputeWithDependencies,
               execution_.get(), &earlier, choices_.below(2), std::uint64_t{choices_.below(2)});
    } else {
      ANeuralNetworksExecution_compute(execution_.get());
    }
    ANeuralNetworksEvent_wait(event_.get());
  }

  void stray_calls() {
    while (choices_.below(8) == 7) {
      const std::int32_t index = choices_.integer();
      const auto size = static_cast<std::size_t>(choices_.integer()) * 4;
      switch (choices_.below(3)) {
        case 0:
          stray_model_call(index, size);
          break;
        case 1:
          stray_memory_call(index, size);
          break;
        default:
          stray_execution_call(index, size);
      }
    }
  }

  void stray_model_call(std::int32_t index, std::size_t size) {
    ANeuralNetworksModel* model = maker_.model();
    std::array<std::uint32_t, 4> numbers{};
    for (std::uint32_t& number : numbers) number = static_cast<std::uint32_t>(choices_.integer());
    const ANeuralNetworksOperandType type{index, choices_.below(5), numbers.data(), 0, 0};
    const auto& bytes = keep(std::vector<std::byte>(size % kFileBytes));
    switch (choices_.below(7)) {
      case 0:
        ANeuralNetworksModel_addOperand(model, &type);
        break;
      case 1:
        ANeuralNetworksModel_setOperandValue(model, index, bytes.data(), bytes.size());
        break;
      case 2:
        ANeuralNetworksModel_setOperandValueFromMemory(model, index, memory(), numbers[0], size);
        break;
      case 3:
        ANeuralNetworksModel_setOperandValueFromModel(model, index, model);
        break;
      case 4:
        ANeuralNetworksModel_identifyInputsAndOutputs(model, choices_.below(3), numbers.data(), 1,
                                                      &numbers[3]);
        break;
      case 5:
        ANeuralNetworksModel_addOperation(model, static_cast<int>(choices_.below(107)),
                                          choices_.below(4), numbers.data(), 1, &numbers[3]);
        break;
      default:
        ANeuralNetworksCompilation_finish(compilation_.get());
    }
  }

  void stray_memory_call(std::int32_t index, std::size_t size) {
    const auto position = static_cast<std::uint32_t>(index);
    const auto extent = static_cast<std::uint32_t>(size % kFileBytes);
    const std::uint32_t way = choices_.below(3);
    if (way == 0) {
      memories_.push_back(make_file_memory(choices_));
    } else if (way == 1) {
      const auto descriptor =
          make(ANeuralNetworksMemoryDesc_free, ANeuralNetworksMemoryDesc_create);
      ANeuralNetworksMemoryDesc_setDimensions(descriptor.get(), choices_.below(2), &extent);
      ANeuralNetworksMemoryDesc_addInputRole(descriptor.get(), compilation_.get(), position, 1);
      ANeuralNetworksMemoryDesc_addOutputRole(descriptor.get(), compilation_.get(),
                                              choices_.below(2), 1);
      ANeuralNetworksMemoryDesc_finish(descriptor.get());
      memories_.push_back(
          make(ANeuralNetworksMemory_free, ANeuralNetworksMemory_createFromDesc, descriptor.get()));
    } else {
      const ANeuralNetworksMemory* source = memory();
      ANeuralNetworksMemory_copy(source, memory());
    }
  }

  void stray_execution_call(std::int32_t index, std::size_t size) {
    ANeuralNetworksExecution* execution = execution_.get();
    const std::size_t offset = choices_.below(3);
    std::array<std::uint32_t, core::Shape::kMaxRank> dimensions{};
    std::uint64_t duration = 0;
    switch (choices_.below(10)) {
      case 0:
        ANeuralNetworksExecution_setInputFromMemory(execution, index, nullptr, memory(), offset,
                                                    size);
        break;
      case 1:
        ANeuralNetworksExecution_setOutputFromMemory(execution, index, nullptr, memory(), offset,
                                                     size);
        break;
      case 2:
        ANeuralNetworksExecution_setReusable(execution, true);
        break;
      case 3:
        ANeuralNetworksExecution_enableInputAndOutputPadding(execution, true);
        break;
      case 4:
        ANeuralNetworksExecution_setMeasureTiming(execution, true);
        break;
      case 5:
        ANeuralNetworksExecution_setTimeout(execution, size);
        break;
      case 6:
        ANeuralNetworksExecution_getOutputOperandRank(execution, index, dimensions.data());
        break;
      case 7:
        ANeuralNetworksExecution_getOutputOperandDimensions(execution, index, dimensions.data());
        break;
      case 8:
        ANeuralNetworksExecution_getDuration(execution, index, &duration);
        break;
      default:
        compute();
    }
  }

  ANeuralNetworksMemory* memory() {
    return memories_.empty() ? nullptr : memories_[choices_.below(memories_.size())].get();
  }

  Choices& choices_;
  std::deque<std::vector<std::byte>> buffers_;
  std::vector<Owned<ANeuralNetworksMemory>> memories_;
  ModelMaker maker_;
  Owned<ANeuralNetworksCompilation> compilation_{nullptr, ANeuralNetworksCompilation_free};
  Owned<ANeuralNetworksExecution> execution_{nullptr, ANeuralNetworksExecution_free};
  Owned<ANeuralNetworksEvent> event_{nullptr, ANeuralNetworksEvent_free};
};

}  // namespace
}  // namespace neurun::fuzz

extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*arguments*/) {
  setenv("NEURUN_MEMORY_LIMIT", "4M", 0);
  setenv("NEURUN_THREADS", "1", 0);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  neurun::fuzz::Choices choices(data, size);
  neurun::fuzz::Session(choices).run();
  return 0;
}
