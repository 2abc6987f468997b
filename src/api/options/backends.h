// The one list of backends.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "backend/backend.h"
#include "base/cpu_info.h"

namespace neurun::core {

inline constexpr std::string_view kDefaultBackend = "cpu";
/// Runs every operation, so it takes what the chosen backends leave.
inline constexpr std::string_view kFallbackBackend = "reference";

/// Fastest first.
std::vector<std::string_view> backend_names();

/// `name` is one of backend_names(), and the CPU has `isa`.
std::shared_ptr<const Backend> make_backend(std::string_view name, Isa isa);

}  // namespace neurun::core
