#include "api/nnapi/device.h"

#include <algorithm>

#include "api/nnapi/result.h"
#include "api/options/backends.h"
#include "base/error.h"

namespace neurun::nnapi {

std::span<ANeuralNetworksDevice> devices() {
  static std::vector<ANeuralNetworksDevice> all = [] {
    std::vector<ANeuralNetworksDevice> list;
    for (const std::string_view backend : core::backend_names()) {
      const DeviceInfo usual = core::devices_of(backend).front();
      if (usual.usable)
        list.push_back({usual.backend, fmt::format("neurun-{}", backend), usual.is_gpu});
    }
    return list;
  }();
  return all;
}

std::vector<std::string> backends_of(std::span<const ANeuralNetworksDevice* const> chosen) {
  core::require(!chosen.empty(), "the list of devices is empty");
  for (const ANeuralNetworksDevice* device : chosen) require_pointers(device);
  std::vector<std::string> backends;
  for (const bool is_gpu : {true, false}) {
    for (const ANeuralNetworksDevice& device : devices()) {
      if (device.is_gpu == is_gpu && std::ranges::count(chosen, &device) != 0) {
        backends.push_back(device.backend);
      }
    }
  }
  core::require(backends.size() == chosen.size(), "a device is listed twice, or is none of ours");
  return backends;
}

}  // namespace neurun::nnapi
