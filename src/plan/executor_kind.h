#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace neurun::core {

enum class ExecutorKind : std::uint8_t { kLinear, kDataflow, kParallel };
inline constexpr std::array<std::string_view, 3> kExecutorNames{"linear", "dataflow", "parallel"};

}  // namespace neurun::core
