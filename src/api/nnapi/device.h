#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "NeuralNetworks.h"

/// One for each backend.
struct ANeuralNetworksDevice {
  std::string backend;
  std::string name;
};

namespace neurun::nnapi {

inline constexpr std::int64_t kFeatureLevel = ANEURALNETWORKS_FEATURE_LEVEL_8;

/// Fastest first.
std::span<ANeuralNetworksDevice> devices();

/// The backends of a caller's list of devices, fastest first. Refuses a bad list.
std::vector<std::string> backends_of(std::span<const ANeuralNetworksDevice* const> chosen);

}  // namespace neurun::nnapi
