#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <span>
#include <string>

#include "neurun/tensor.h"

namespace neurun::python {

/// Dense elements in a GPU's memory. neurun.GpuArray derives from it.
struct DeviceTensor {
  std::uintptr_t address;
  std::size_t size;
  Dims shape;
  /// As to_string() names a DType.
  std::string dtype;

  [[nodiscard]] std::span<std::byte> bytes() const {
    return {reinterpret_cast<std::byte*>(address), size};  // NOLINT(performance-no-int-to-ptr)
  }
};

/// Also adds the functions that read and write DLPack's capsules.
void bind_device_tensor(nanobind::module_& module);

}  // namespace neurun::python
