#include "api/nnapi/device.h"

#include <algorithm>
#include <atomic>

#include "api/nnapi/result.h"
#include "api/options/backends.h"
#include "base/error.h"
#include "base/mutex.h"

namespace neurun::nnapi {

std::span<ANeuralNetworksDevice> devices() {
  // Not a static's initialiser, whose lock a fork could inherit while a driver is loading.
  static constinit core::LongMutex listing;
  static constinit std::atomic<std::vector<ANeuralNetworksDevice>*> all = nullptr;
  const std::scoped_lock alone(listing);
  if (all != nullptr) return *all;
  std::vector<ANeuralNetworksDevice> list;
  for (const std::string_view backend : core::backend_names()) {
    const DeviceInfo usual = core::devices_of(backend).front();
    if (usual.usable)
      list.push_back({usual.backend, fmt::format("neurun-{}", backend), usual.is_gpu});
  }
  all = new std::vector(std::move(list));
  return *all;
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
