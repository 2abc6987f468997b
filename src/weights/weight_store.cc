#include "weights/weight_store.h"

#include "weights/weight_cache.h"

namespace neurun::core {

WeightStore::WeightStore(std::shared_ptr<MemoryBudget> budget)
    : WeightStore(std::move(budget), nullptr) {}

WeightStore::WeightStore(std::shared_ptr<MemoryBudget> budget, std::unique_ptr<WeightCache> cache)
    : budget_(std::move(budget)), cache_(std::move(cache)) {}

WeightStore::~WeightStore() = default;

std::shared_ptr<const Packed> WeightStore::pack(std::span<const SharedBytes> sources,
                                                std::string_view recipe, std::size_t size,
                                                FunctionRef<void(std::byte*)> fill) {
  Identity identity = derived_identity(recipe, sources);
  const Digest key = identity.digest = combine(identity.digest, size);
  const std::scoped_lock alone(packing_);
  if (auto held = find(key)) return std::static_pointer_cast<const Packed>(std::move(held));

  const bool is_cached = cache_ && identity.scope == Identity::Scope::kModel;
  std::shared_ptr<Packed> packed;
  if (std::optional<SharedBytes> cached = is_cached ? cache_->find(key, size) : std::nullopt) {
    packed = std::make_shared<Packed>(key, *std::move(cached), budget_);
  } else {
    packed = std::make_shared<Packed>(key, size, budget_);
    fill(packed->room());
    ++packings_;
    if (is_cached) cache_->add(packed);
  }
  return std::static_pointer_cast<const Packed>(remember(identity, sources, packed, size));
}

std::shared_ptr<const Storage> WeightStore::upload(
    std::span<const SharedBytes> sources, std::string_view recipe,
    FunctionRef<std::shared_ptr<const Storage>()> make) {
  const Identity identity = derived_identity(recipe, sources);
  const std::scoped_lock alone(packing_);
  if (auto held = find(identity.digest)) return held;
  return remember(identity, sources, make(), 0);
}

std::shared_ptr<const Storage> WeightStore::find(Digest key) const {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(key);
  return found != entries_.end() ? found->second.storage.lock() : nullptr;
}

std::shared_ptr<const Storage> WeightStore::remember(Identity identity,
                                                     std::span<const SharedBytes> sources,
                                                     std::shared_ptr<const Storage> made,
                                                     std::size_t host_bytes) {
  if (identity.scope == Identity::Scope::kProcess) {
    // The sources are held so that their addresses, which name them, are not used again.
    const auto both = std::make_shared<std::pair<decltype(made), std::vector<SharedBytes>>>(
        made, std::vector(sources.begin(), sources.end()));
    made = {both, made.get()};
  }
  const std::scoped_lock lock(mutex_);
  entries_[identity.digest] = {made, host_bytes};
  if (entries_.size() >= next_sweep_) {
    std::erase_if(entries_, [](const auto& each) { return each.second.storage.expired(); });
    next_sweep_ = 2 * entries_.size() + 64;
  }
  return made;
}

void WeightStore::save_soon() {
  if (cache_) cache_->save_soon();
}

void WeightStore::save_now() {
  if (cache_) cache_->save_now();
}

std::size_t WeightStore::bytes() const {
  const std::scoped_lock lock(mutex_);
  std::size_t total = 0;
  for (const auto& [key, entry] : entries_) total += entry.storage.expired() ? 0 : entry.host_bytes;
  return total;
}

}  // namespace neurun::core
