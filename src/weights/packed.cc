#include "weights/packed.h"

#include "weights/weight_file.h"

namespace neurun::core {

Packed::Packed(Digest key, std::size_t size, std::shared_ptr<MemoryBudget> budget)
    : key_(key), budget_(std::move(budget)) {
  budget_->take(size);
  try {
    if (size >= kLeastPagedWeights) {
      pages_ = Pages::dense(size);
    } else {
      small_ = Buffer(size, nullptr);
    }
  } catch (...) {
    budget_->give_back(size);
    throw;
  }
  bytes_ = {room(), size};
}

Packed::Packed(Digest key, SharedBytes cached, std::shared_ptr<MemoryBudget> budget)
    : key_(key), bytes_(cached.span()), budget_(std::move(budget)), cached_(std::move(cached)) {
  budget_->take(bytes_.size());
}

}  // namespace neurun::core
