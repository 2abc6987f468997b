#include "exec/arena.h"

#include <algorithm>

namespace neurun::core {

std::shared_ptr<Arena> Arena::make(const std::shared_ptr<MemoryBudget>& budget) {
  auto arena = std::make_shared<Arena>(budget);
  budget->add(arena);
  return arena;
}

Arena::Lease::Lease(Arena& arena, std::size_t size)
    : arena_(arena), buffer_(arena.idle_.exchange(nullptr, std::memory_order_acquire)) {
  if (!buffer_) buffer_ = std::make_unique<Buffer>();
  if (size > buffer_->size()) {
    // Shapes that keep growing would otherwise pay for fresh pages every time.
    const std::size_t ample = buffer_->size() + buffer_->size() / 2;
    if (arena.budget_->can_spare(ample)) size = std::max(size, ample);
  }
  buffer_->reserve(size, arena.budget_);
}

bool Arena::release_some() {
  const std::unique_ptr<Buffer> idle(idle_.exchange(nullptr));
  return idle != nullptr;
}

}  // namespace neurun::core
