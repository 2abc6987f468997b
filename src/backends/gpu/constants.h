#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <utility>

#include "backends/gpu/driver.h"
#include "base/function_ref.h"
#include "base/storage.h"

namespace neurun::core::gpu {

using Constant = std::shared_ptr<const DeviceMemory>;

/// A model's constants on the device, uploaded once for all its plans. An entry lives as long as a
/// kernel holds it.
class Constants {
 public:
  explicit Constants(const Driver& driver) : driver_(driver) {}

  /// What `make` uploads, unless a kernel already holds it. `recipe` names all that it depends on
  /// besides the source, whose pages are given back afterwards.
  Constant get(const SharedBytes& source, std::string recipe, FunctionRef<Constant()> make);

  [[nodiscard]] Constant upload(std::span<const std::byte> bytes) const {
    return driver_.upload(bytes);
  }

 private:
  const Driver& driver_;
  std::mutex mutex_;
  std::map<std::pair<const std::byte*, std::string>, std::weak_ptr<const DeviceMemory>> uploaded_;
};

}  // namespace neurun::core::gpu
