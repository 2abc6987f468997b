// The one list of backends.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "device/backend.h"
#include "device/settings.h"
#include "neurun/report.h"

namespace neurun::core {

inline constexpr std::string_view kDefaultBackend = "cpu";
/// Runs every operation, so it takes what the chosen backends leave.
inline constexpr std::string_view kFallbackBackend = "reference";

/// Stands alone in the place of a list of backends, and lets measurements decide.
inline constexpr std::string_view kAutoBackend = "auto";

/// Whether or not this machine can use them. Those of the host come first, and need no driver.
std::vector<std::string_view> backend_names();
std::vector<std::string_view> host_backend_names();

/// `name` is one of backend_names(), and the CPU has the settings' instruction set. Throws, saying
/// what is missing, if the backend is unusable.
std::shared_ptr<const Backend> make_backend(std::string_view name, const BackendSettings& settings);

/// The backend's devices, with its default first; or one entry that says why it is unusable.
std::vector<DeviceInfo> devices_of(std::string_view name);

}  // namespace neurun::core
