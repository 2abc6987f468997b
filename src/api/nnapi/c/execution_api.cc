#include <algorithm>

#include "api/nnapi/c/handles.h"

using neurun::core::require;
using neurun::nnapi::array_of;
using neurun::nnapi::Binding;
using neurun::nnapi::create;
using neurun::nnapi::Direction;
using neurun::nnapi::kDefaultLoopTimeout;
using neurun::nnapi::kMaximumLoopTimeout;
using neurun::nnapi::Refusal;
using neurun::nnapi::Request;
using neurun::nnapi::require_pointers;
using neurun::nnapi::result_of;

namespace {

void require_sufficient(const Binding& output) {
  if (output.was_sufficient()) return;
  throw Refusal(ANEURALNETWORKS_OUTPUT_INSUFFICIENT_SIZE, "the output's buffer was too short");
}

}  // namespace

int ANeuralNetworksExecution_create(ANeuralNetworksCompilation* compilation,
                                    ANeuralNetworksExecution** execution) {
  return create(
      __func__, execution, [&] { return std::make_shared<Request>(compilation->shared); },
      compilation);
}

int ANeuralNetworksExecution_enableInputAndOutputPadding(ANeuralNetworksExecution* execution,
                                                         bool enable) {
  return result_of(__func__, [&] {
    require_pointers(execution);
    execution->shared->allow_padding(enable);
  });
}

int ANeuralNetworksExecution_setInput(ANeuralNetworksExecution* execution, int32_t index,
                                      const ANeuralNetworksOperandType* type, const void* buffer,
                                      size_t length) {
  return result_of(__func__, [&] {
    require_pointers(execution);
    // Inputs and outputs are bound alike. An input is never written.
    auto* bytes = const_cast<std::byte*>(static_cast<const std::byte*>(buffer));
    execution->shared->bind(Direction::kInput, index, type, array_of(bytes, length));
  });
}

int ANeuralNetworksExecution_setInputFromMemory(ANeuralNetworksExecution* execution, int32_t index,
                                                const ANeuralNetworksOperandType* type,
                                                const ANeuralNetworksMemory* memory, size_t offset,
                                                size_t length) {
  return result_of(__func__, [&] {
    require_pointers(execution, memory);
    execution->shared->bind(Direction::kInput, index, type, memory->shared, offset, length);
  });
}

int ANeuralNetworksExecution_setOutput(ANeuralNetworksExecution* execution, int32_t index,
                                       const ANeuralNetworksOperandType* type, void* buffer,
                                       size_t length) {
  return result_of(__func__, [&] {
    require_pointers(execution);
    execution->shared->bind(Direction::kOutput, index, type,
                            array_of(static_cast<std::byte*>(buffer), length));
  });
}

int ANeuralNetworksExecution_setOutputFromMemory(ANeuralNetworksExecution* execution, int32_t index,
                                                 const ANeuralNetworksOperandType* type,
                                                 const ANeuralNetworksMemory* memory, size_t offset,
                                                 size_t length) {
  return result_of(__func__, [&] {
    require_pointers(execution, memory);
    execution->shared->bind(Direction::kOutput, index, type, memory->shared, offset, length);
  });
}

int ANeuralNetworksExecution_setReusable(ANeuralNetworksExecution* execution, bool reusable) {
  return result_of(__func__, [&] {
    require_pointers(execution);
    execution->shared->set_reusable(reusable);
  });
}

int ANeuralNetworksExecution_setMeasureTiming(ANeuralNetworksExecution* execution, bool measure) {
  return result_of(__func__, [&] {
    require_pointers(execution);
    execution->shared->set_measured(measure);
  });
}

int ANeuralNetworksExecution_setTimeout(ANeuralNetworksExecution* execution, uint64_t duration) {
  return result_of(__func__, [&] {
    require_pointers(execution);
    execution->shared->set_timeout(duration);
  });
}

int ANeuralNetworksExecution_setLoopTimeout(ANeuralNetworksExecution* execution,
                                            uint64_t duration) {
  return result_of(__func__, [&] {
    require_pointers(execution);
    execution->shared->set_loop_timeout(duration);
  });
}

uint64_t ANeuralNetworks_getDefaultLoopTimeout(void) { return kDefaultLoopTimeout.count(); }

uint64_t ANeuralNetworks_getMaximumLoopTimeout(void) { return kMaximumLoopTimeout.count(); }

int ANeuralNetworksExecution_getOutputOperandRank(ANeuralNetworksExecution* execution,
                                                  int32_t index, uint32_t* rank) {
  return result_of(__func__, [&] {
    require_pointers(execution, rank);
    const Binding& output = execution->shared->output(index);
    *rank = static_cast<uint32_t>(output.result_dimensions().size());
    require_sufficient(output);
  });
}

int ANeuralNetworksExecution_getOutputOperandDimensions(ANeuralNetworksExecution* execution,
                                                        int32_t index, uint32_t* dimensions) {
  return result_of(__func__, [&] {
    require_pointers(execution, dimensions);
    const Binding& output = execution->shared->output(index);
    require(output.type().is_tensor(), "output {} is a scalar", index);
    std::ranges::copy(output.result_dimensions(), dimensions);
    require_sufficient(output);
  });
}

int ANeuralNetworksExecution_getDuration(const ANeuralNetworksExecution* execution,
                                         int32_t durationCode, uint64_t* duration) {
  return result_of(__func__, [&] {
    require_pointers(execution, duration);
    require(durationCode >= ANEURALNETWORKS_DURATION_ON_HARDWARE &&
                durationCode <= ANEURALNETWORKS_FENCED_DURATION_IN_DRIVER,
            "{} is not a DurationCode", durationCode);
    *duration = UINT64_MAX;
    const bool with_wait = durationCode == ANEURALNETWORKS_DURATION_IN_DRIVER;
    *duration = static_cast<uint64_t>(execution->shared->duration(with_wait).count());
  });
}

void ANeuralNetworksExecution_free(ANeuralNetworksExecution* execution) { delete execution; }
