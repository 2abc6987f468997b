#include "api/options/backends.h"

#include <algorithm>
#include <array>

#include "backends/cpu/cpu_backend.h"
#include "backends/gpu/gpu_backend.h"
#include "backends/reference/reference_backend.h"
#include "base/error.h"

namespace neurun::core {
namespace {

struct BackendRow {
  std::string_view name;
  std::shared_ptr<const Backend> (*make)(const BackendSettings& settings);
  /// Never empty: it throws instead.
  std::vector<DeviceDescription> (*devices)();
  bool is_on_host = false;
};

std::vector<DeviceDescription> cpu_devices() {
  return {{.name = "host",
           .detail = fmt::format("{}, {} usable cores", lowest_cap_for(best_isa()).name,
                                 usable_cores())}};
}

std::vector<DeviceDescription> reference_devices() {
  return {{.name = "host", .detail = "every operation, slowly, on one thread"}};
}

constexpr std::array kBackends{
    BackendRow{.name = "cpu",
               .make =
                   [](const BackendSettings& settings) {
                     return make_cpu_backend(settings.isa, settings.bf16);
                   },
               .devices = cpu_devices,
               .is_on_host = true},
    BackendRow{.name = "reference",
               .make = [](const BackendSettings& /*settings*/) { return make_reference_backend(); },
               .devices = reference_devices,
               .is_on_host = true},
    BackendRow{.name = "cuda", .make = make_cuda_backend, .devices = cuda_devices},
    BackendRow{.name = "opencl", .make = make_opencl_backend, .devices = opencl_devices},
};

const BackendRow& backend_named(std::string_view name) {
  return *std::ranges::find(kBackends, name, &BackendRow::name);
}

}  // namespace

std::vector<std::string_view> backend_names() {
  std::vector<std::string_view> names(kBackends.size());
  std::ranges::transform(kBackends, names.begin(), &BackendRow::name);
  return names;
}

std::vector<std::string_view> host_backend_names() {
  std::vector<std::string_view> names = backend_names();
  std::erase_if(names, [](std::string_view name) { return !backend_named(name).is_on_host; });
  return names;
}

std::shared_ptr<const Backend> make_backend(std::string_view name,
                                            const BackendSettings& settings) {
  return with_context([&] { return fmt::format("the {} backend is unusable", name); },
                      [&] { return backend_named(name).make(settings); });
}

std::vector<DeviceInfo> devices_of(std::string_view name) {
  std::vector<DeviceInfo> devices;
  try {
    for (const DeviceDescription& device : backend_named(name).devices()) {
      devices.push_back({std::string(name), device.name, true, device.is_gpu, device.detail});
    }
  } catch (const Error& error) {
    devices.push_back({.backend = std::string(name), .name = {}, .detail = error.what()});
  }
  return devices;
}

}  // namespace neurun::core

namespace neurun {

std::vector<DeviceInfo> list_devices() {
  std::vector<DeviceInfo> all;
  for (const std::string_view backend : core::backend_names()) {
    const std::vector<DeviceInfo> devices = core::devices_of(backend);
    all.insert(all.end(), devices.begin(), devices.end());
  }
  return all;
}

std::vector<DeviceInfo> list_devices(std::string_view backend) {
  if (std::ranges::count(core::backend_names(), backend) == 0) {
    core::fail(ErrorCode::kInvalidArgument, "there is no backend {}", core::quote(backend));
  }
  return core::devices_of(backend);
}

}  // namespace neurun
