#include "api/nnapi/c/handles.h"
#include "api/nnapi/device.h"
#include "base/buffer.h"

using neurun::core::require;
using neurun::nnapi::backends_of;
using neurun::nnapi::Compilation;
using neurun::nnapi::create;
using neurun::nnapi::Direction;
using neurun::nnapi::require_pointers;
using neurun::nnapi::result_of;

namespace {

/// No kernel reads or writes past an operand, so padding gains nothing. A cache line's alignment
/// does.
constexpr uint32_t kPreferredPadding = 1;
constexpr uint32_t kPreferredAlignment = neurun::core::Buffer::kAlignment;

int give_preference(const char* function, const ANeuralNetworksCompilation* compilation,
                    Direction direction, uint32_t index, uint32_t preference, uint32_t* answer) {
  return result_of(function, [&] {
    require_pointers(compilation, answer);
    compilation->shared->require_ready();
    static_cast<void>(compilation->shared->type_of(direction, index));
    *answer = preference;
  });
}

}  // namespace

int ANeuralNetworksCompilation_create(ANeuralNetworksModel* model,
                                      ANeuralNetworksCompilation** compilation) {
  return create(
      __func__, compilation,
      [&] {
        return std::make_shared<Compilation>(model->builder.finished(), std::vector<std::string>());
      },
      model);
}

int ANeuralNetworksCompilation_createForDevices(ANeuralNetworksModel* model,
                                                const ANeuralNetworksDevice* const* devices,
                                                uint32_t numDevices,
                                                ANeuralNetworksCompilation** compilation) {
  return create(
      __func__, compilation,
      [&] {
        auto backends = backends_of({devices, numDevices});
        return std::make_shared<Compilation>(model->builder.finished(), std::move(backends));
      },
      model, devices);
}

int ANeuralNetworksCompilation_setPreference(ANeuralNetworksCompilation* compilation,
                                             int32_t preference) {
  return result_of(__func__, [&] {
    require_pointers(compilation);
    compilation->shared->require_open();
    require(preference >= ANEURALNETWORKS_PREFER_LOW_POWER &&
                preference <= ANEURALNETWORKS_PREFER_SUSTAINED_SPEED,
            "{} is not a PreferenceCode", preference);
  });
}

int ANeuralNetworksCompilation_setPriority(ANeuralNetworksCompilation* compilation, int priority) {
  return result_of(__func__, [&] {
    require_pointers(compilation);
    compilation->shared->require_open();
    require(priority == ANEURALNETWORKS_PRIORITY_LOW ||
                priority == ANEURALNETWORKS_PRIORITY_MEDIUM ||
                priority == ANEURALNETWORKS_PRIORITY_HIGH,
            "{} is not a PriorityCode", priority);
  });
}

int ANeuralNetworksCompilation_setCaching(ANeuralNetworksCompilation* compilation,
                                          const char* cacheDir, const uint8_t* token) {
  return result_of(__func__, [&] {
    require_pointers(compilation, cacheDir, token);
    compilation->shared->require_open();
  });
}

int ANeuralNetworksCompilation_setTimeout(ANeuralNetworksCompilation* compilation,
                                          uint64_t /*duration*/) {
  return result_of(__func__, [&] {
    require_pointers(compilation);
    compilation->shared->require_open();
    compilation->shared->require_one_device();
  });
}

int ANeuralNetworksCompilation_finish(ANeuralNetworksCompilation* compilation) {
  return result_of(__func__, [&] {
    require_pointers(compilation);
    compilation->shared->finish();
  });
}

int ANeuralNetworksCompilation_getPreferredMemoryAlignmentForInput(
    const ANeuralNetworksCompilation* compilation, uint32_t index, uint32_t* alignment) {
  return give_preference(__func__, compilation, Direction::kInput, index, kPreferredAlignment,
                         alignment);
}

int ANeuralNetworksCompilation_getPreferredMemoryAlignmentForOutput(
    const ANeuralNetworksCompilation* compilation, uint32_t index, uint32_t* alignment) {
  return give_preference(__func__, compilation, Direction::kOutput, index, kPreferredAlignment,
                         alignment);
}

int ANeuralNetworksCompilation_getPreferredMemoryPaddingForInput(
    const ANeuralNetworksCompilation* compilation, uint32_t index, uint32_t* padding) {
  return give_preference(__func__, compilation, Direction::kInput, index, kPreferredPadding,
                         padding);
}

int ANeuralNetworksCompilation_getPreferredMemoryPaddingForOutput(
    const ANeuralNetworksCompilation* compilation, uint32_t index, uint32_t* padding) {
  return give_preference(__func__, compilation, Direction::kOutput, index, kPreferredPadding,
                         padding);
}

void ANeuralNetworksCompilation_free(ANeuralNetworksCompilation* compilation) {
  delete compilation;
}
