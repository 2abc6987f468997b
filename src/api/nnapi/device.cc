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
      list.push_back({.backend = std::string(backend), .name = fmt::format("neurun-{}", backend)});
    }
    return list;
  }();
  return all;
}

std::vector<std::string> backends_of(std::span<const ANeuralNetworksDevice* const> chosen) {
  core::require(!chosen.empty(), "the list of devices is empty");
  for (const ANeuralNetworksDevice* device : chosen) require_pointers(device);
  std::vector<std::string> backends;
  for (const ANeuralNetworksDevice& device : devices()) {
    if (std::ranges::count(chosen, &device) != 0) backends.push_back(device.backend);
  }
  core::require(backends.size() == chosen.size(), "a device is listed twice, or is none of ours");
  return backends;
}

}  // namespace neurun::nnapi
