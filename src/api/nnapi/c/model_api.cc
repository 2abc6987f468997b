#include <algorithm>

#include "api/nnapi/c/handles.h"
#include "api/nnapi/device.h"
#include "api/nnapi/support.h"

using neurun::nnapi::array_of;
using neurun::nnapi::backends_of;
using neurun::nnapi::create;
using neurun::nnapi::ModelBuilder;
using neurun::nnapi::require_pointers;
using neurun::nnapi::result_of;
using neurun::nnapi::supported_operations;

int ANeuralNetworksModel_create(ANeuralNetworksModel** model) {
  return create(__func__, model, [&] { return ModelBuilder(); });
}

int ANeuralNetworksModel_addOperand(ANeuralNetworksModel* model,
                                    const ANeuralNetworksOperandType* type) {
  return result_of(__func__, [&] {
    require_pointers(model, type);
    model->builder.add_operand(*type);
  });
}

int ANeuralNetworksModel_setOperandValue(ANeuralNetworksModel* model, int32_t index,
                                         const void* buffer, size_t length) {
  return result_of(__func__, [&] {
    require_pointers(model);
    model->builder.set_value(index, array_of(static_cast<const std::byte*>(buffer), length));
  });
}

int ANeuralNetworksModel_setOperandValueFromMemory(ANeuralNetworksModel* model, int32_t index,
                                                   const ANeuralNetworksMemory* memory,
                                                   size_t offset, size_t length) {
  return result_of(__func__, [&] {
    require_pointers(model, memory);
    model->builder.set_value(index, *memory->shared, offset, length);
  });
}

int ANeuralNetworksModel_setOperandValueFromModel(ANeuralNetworksModel* model, int32_t index,
                                                  const ANeuralNetworksModel* value) {
  return result_of(__func__, [&] {
    require_pointers(model, value);
    model->builder.set_value(index, value->builder);
  });
}

int ANeuralNetworksModel_setOperandSymmPerChannelQuantParams(
    ANeuralNetworksModel* model, int32_t index,
    const ANeuralNetworksSymmPerChannelQuantParams* channelQuant) {
  return result_of(__func__, [&] {
    require_pointers(model, channelQuant);
    model->builder.set_per_channel(index, *channelQuant);
  });
}

int ANeuralNetworksModel_addOperation(ANeuralNetworksModel* model,
                                      ANeuralNetworksOperationType type, uint32_t inputCount,
                                      const uint32_t* inputs, uint32_t outputCount,
                                      const uint32_t* outputs) {
  return result_of(__func__, [&] {
    require_pointers(model, inputs, outputs);
    model->builder.add_operation(type, {inputs, inputCount}, {outputs, outputCount});
  });
}

int ANeuralNetworksModel_identifyInputsAndOutputs(ANeuralNetworksModel* model, uint32_t inputCount,
                                                  const uint32_t* inputs, uint32_t outputCount,
                                                  const uint32_t* outputs) {
  return result_of(__func__, [&] {
    require_pointers(model, inputs, outputs);
    model->builder.identify({inputs, inputCount}, {outputs, outputCount});
  });
}

int ANeuralNetworksModel_relaxComputationFloat32toFloat16(ANeuralNetworksModel* model, bool allow) {
  return result_of(__func__, [&] {
    require_pointers(model);
    model->builder.relax(allow);
  });
}

int ANeuralNetworksModel_finish(ANeuralNetworksModel* model) {
  return result_of(__func__, [&] {
    require_pointers(model);
    model->builder.finish();
  });
}

int ANeuralNetworksModel_getSupportedOperationsForDevices(
    const ANeuralNetworksModel* model, const ANeuralNetworksDevice* const* devices,
    uint32_t numDevices, bool* supportedOps) {
  return result_of(__func__, [&] {
    require_pointers(model, devices, supportedOps);
    const std::vector<std::string> backends = backends_of({devices, numDevices});
    std::ranges::copy(supported_operations(*model->builder.finished(), backends), supportedOps);
  });
}

void ANeuralNetworksModel_free(ANeuralNetworksModel* model) { delete model; }
