#pragma once

#include <cstdint>
#include <string_view>

#include "NeuralNetworks.h"

namespace neurun::nnapi {

inline constexpr std::int32_t kOperationCount = ANEURALNETWORKS_REVERSE + 1;
/// A vendor's own operation. A model may hold it, and no device supports it.
inline constexpr std::int32_t kOemOperation = 10000;

/// Such as "CONV_2D".
std::string_view operation_name(std::int32_t code);

}  // namespace neurun::nnapi
