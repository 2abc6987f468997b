// Finding and opening devices. A device is opened once, and stays open until the process ends:
// opening takes a large part of a second, and drivers do not survive being closed at exit.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "backends/gpu/driver.h"
#include "device/settings.h"

namespace neurun::core::gpu {

/// Both list at least one device, the best first, or throw kUnsupported.
std::vector<DeviceDescription> list_opencl();
std::vector<DeviceDescription> list_cuda();

/// By position in the list.
std::shared_ptr<const Driver> open_opencl(std::size_t device);
std::shared_ptr<const Driver> open_cuda(std::size_t device);

/// The position of the device that BackendSettings::device asks for.
std::size_t choose_device(std::span<const DeviceDescription> devices, std::string_view wanted);

/// Of an NVIDIA GPU with this name and compute capability. No driver tells it.
bool has_tensor_cores(std::string_view name, int capability);

}  // namespace neurun::core::gpu
