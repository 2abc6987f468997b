#include "weights/weight_store.h"

#include <bit>

namespace neurun::core {

std::shared_ptr<const Buffer> WeightStore::get(const SharedBytes& source, std::string recipe,
                                               std::size_t size,
                                               FunctionRef<void(std::byte*)> pack) {
  struct Entry {
    SharedBytes source;  // Held so that its address, the key, is not reused.
    Buffer packed;
  };
  const std::scoped_lock lock(mutex_);
  std::weak_ptr<const Buffer>& known = entries_[{source.data(), std::move(recipe)}];
  if (auto packed = known.lock()) return packed;

  const auto entry = std::make_shared<Entry>(Entry{source, allocate(size)});
  pack(entry->packed.data());
  source.evict();
  std::shared_ptr<const Buffer> packed(entry, &entry->packed);
  known = packed;
  if (std::has_single_bit(++packings_)) {
    std::erase_if(entries_, [](const auto& each) { return each.second.expired(); });
  }
  return packed;
}

std::size_t WeightStore::bytes() const {
  const std::scoped_lock lock(mutex_);
  std::size_t total = 0;
  for (const auto& [key, entry] : entries_) {
    if (const auto packed = entry.lock()) total += packed->size();
  }
  return total;
}

std::size_t WeightStore::packings() const {
  const std::scoped_lock lock(mutex_);
  return packings_;
}

}  // namespace neurun::core
