#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "NeuralNetworks.h"

/// One for each backend that this machine can use.
struct ANeuralNetworksDevice {
  std::string backend;
  std::string name;
  bool is_gpu = false;
};

namespace neurun::nnapi {

inline constexpr std::int64_t kFeatureLevel = ANEURALNETWORKS_FEATURE_LEVEL_8;

/// The first call loads the drivers of GPUs.
std::span<ANeuralNetworksDevice> devices();

/// The backends of a caller's list of devices, fastest first. Refuses a bad list.
std::vector<std::string> backends_of(std::span<const ANeuralNetworksDevice* const> chosen);

}  // namespace neurun::nnapi
