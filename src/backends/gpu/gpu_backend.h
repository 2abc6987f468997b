#pragma once

#include <memory>
#include <vector>

#include "device/backend.h"
#include "device/settings.h"

namespace neurun::core {

/// All four throw kUnsupported, with what is missing, if there is no device. Lists start with the
/// default choice.
std::shared_ptr<const Backend> make_opencl_backend(const BackendSettings& settings);
std::shared_ptr<const Backend> make_cuda_backend(const BackendSettings& settings);
std::vector<DeviceDescription> opencl_devices();
std::vector<DeviceDescription> cuda_devices();

namespace gpu {

class Driver;
struct Tuning;

std::shared_ptr<const Backend> make_backend(std::shared_ptr<const Driver> driver,
                                            const BackendSettings& settings, const Tuning& tuning);

/// Whether a device with double precision takes the node. It needs no driver.
bool has_kernel(const Graph& graph, NodeId node);

}  // namespace gpu
}  // namespace neurun::core
