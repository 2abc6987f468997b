#include "api/nnapi/device.h"
#include "api/nnapi/result.h"
#include "base/error.h"

using neurun::core::require;
using neurun::nnapi::devices;
using neurun::nnapi::kFeatureLevel;
using neurun::nnapi::require_pointers;
using neurun::nnapi::result_of;

int64_t ANeuralNetworks_getRuntimeFeatureLevel(void) { return kFeatureLevel; }

int ANeuralNetworks_getDeviceCount(uint32_t* numDevices) {
  return result_of(__func__, [&] {
    require_pointers(numDevices);
    *numDevices = static_cast<uint32_t>(devices().size());
  });
}

int ANeuralNetworks_getDevice(uint32_t devIndex, ANeuralNetworksDevice** device) {
  return result_of(__func__, [&] {
    require_pointers(device);
    require(devIndex < devices().size(), "there is no device {}", devIndex);
    *device = &devices()[devIndex];
  });
}

int ANeuralNetworksDevice_getName(const ANeuralNetworksDevice* device, const char** name) {
  return result_of(__func__, [&] {
    require_pointers(device, name);
    *name = device->name.c_str();
  });
}

int ANeuralNetworksDevice_getVersion(const ANeuralNetworksDevice* device, const char** version) {
  return result_of(__func__, [&] {
    require_pointers(device, version);
    *version = NEURUN_VERSION;
  });
}

int ANeuralNetworksDevice_getType(const ANeuralNetworksDevice* device, int32_t* type) {
  return result_of(__func__, [&] {
    require_pointers(device, type);
    *type = device->is_gpu ? ANEURALNETWORKS_DEVICE_GPU : ANEURALNETWORKS_DEVICE_CPU;
  });
}

int ANeuralNetworksDevice_getFeatureLevel(const ANeuralNetworksDevice* device,
                                          int64_t* featureLevel) {
  return result_of(__func__, [&] {
    require_pointers(device, featureLevel);
    *featureLevel = kFeatureLevel;
  });
}

int ANeuralNetworksDevice_wait(const ANeuralNetworksDevice* device) {
  return result_of(__func__, [&] { require_pointers(device); });
}
