#include "backends/gpu/constants.h"

#include <bit>

namespace neurun::core::gpu {

Constant Constants::get(const SharedBytes& source, std::string recipe,
                        FunctionRef<Constant()> make) {
  const std::scoped_lock lock(mutex_);
  std::weak_ptr<const DeviceMemory>& known = uploaded_[{source.data(), std::move(recipe)}];
  if (Constant held = known.lock()) return held;
  // The source is held so that its address, the key, is not reused.
  const auto both = std::make_shared<std::pair<SharedBytes, Constant>>(source, make());
  source.evict();
  Constant constant(both, both->second.get());
  known = constant;
  if (std::has_single_bit(uploaded_.size())) {
    std::erase_if(uploaded_, [](const auto& entry) { return entry.second.expired(); });
  }
  return constant;
}

}  // namespace neurun::core::gpu
