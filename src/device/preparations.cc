#include "device/preparations.h"

#include <algorithm>

namespace neurun::core {

bool Preparations::reads_what_varies(const Graph& graph, const Node& node) {
  return std::ranges::any_of(node.inputs, [&](ValueId id) {
    return id != kOmitted && graph.value(id).follows_shapes && graph.value(id).constant;
  });
}

std::shared_ptr<const Prepared> Preparations::find_or_make(
    ValueId output, Key key, bool is_small, FunctionRef<std::shared_ptr<const Prepared>()> make) {
  std::vector<Entry>& entries = known_[output];
  std::unique_lock lock(mutex_);
  if (const auto found = std::ranges::find(entries, key, &Entry::key); found != entries.end()) {
    if (std::shared_ptr<const Prepared> held = found->prepared.lock()) return held;
  }
  lock.unlock();
  std::shared_ptr<const Prepared> made = make();
  lock.lock();
  std::erase_if(entries,
                [&](const Entry& entry) { return entry.key == key || entry.prepared.expired(); });
  entries.push_back({key, made, is_small ? made : nullptr});
  return made;
}

}  // namespace neurun::core
