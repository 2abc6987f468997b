#include "block_pool.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <limits>
#include <new>

namespace neurun::python {
namespace {

/// A block's capacity is stored in the line before it.
constexpr std::size_t kLine = 64;

/// As NumPy does for its own arrays.
void ask_for_huge_pages(std::byte* block, std::size_t size) {
  constexpr std::size_t kLeast = std::size_t{4} << 20U;
  if (size < kLeast) return;
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const std::size_t skipped = page - reinterpret_cast<std::uintptr_t>(block) % page;
  madvise(block + skipped, size - skipped, MADV_HUGEPAGE);
}

std::byte* allocate_block(std::size_t size) {
  if (size > std::numeric_limits<std::size_t>::max() / 2) return nullptr;
  // A cache is a little larger at each call. Until it gets there, the rest is only addresses.
  const std::size_t capacity = size + size / 4;
  auto* line = static_cast<std::byte*>(operator new(kLine + capacity, std::align_val_t{kLine},
                                                    std::nothrow));
  if (line == nullptr) return nullptr;
  std::memcpy(line, &capacity, sizeof capacity);
  ask_for_huge_pages(line + kLine, size);
  return line + kLine;
}

void free_block(std::byte* block) { operator delete(block - kLine, std::align_val_t{kLine}); }

}  // namespace

std::size_t BlockPool::capacity(const std::byte* block) {
  std::size_t stored = 0;
  std::memcpy(&stored, block - kLine, sizeof stored);
  return stored;
}

void BlockPool::start_call() {
  std::shift_right(taken_by_calls_.begin(), taken_by_calls_.end(), 1);
  taken_by_calls_.front() = 0;
  trim();
}

std::byte* BlockPool::take(std::size_t size) noexcept {
  const auto fitting = std::ranges::find_if(idle_, [&](const std::byte* block) {
    return capacity(block) >= size && capacity(block) / 2 <= size;
  });
  std::byte* block = nullptr;
  if (fitting == idle_.end()) {
    block = allocate_block(size);
  } else {
    block = *fitting;
    idle_.erase(fitting);
    idle_bytes_ -= capacity(block);
  }
  if (block != nullptr) taken_by_calls_.front() += capacity(block);
  return block;
}

void BlockPool::give_back(std::byte* block) noexcept try {
  if (block == nullptr) return;
  idle_.push_front(block);
  idle_bytes_ += capacity(block);
  trim();
} catch (const std::bad_alloc&) {
  free_block(block);
}

void BlockPool::close() {
  taken_by_calls_.fill(0);
  trim();
}

void BlockPool::trim() {
  for (const std::size_t limit = std::ranges::max(taken_by_calls_); idle_bytes_ > limit;) {
    idle_bytes_ -= capacity(idle_.back());
    free_block(idle_.back());
    idle_.pop_back();
  }
}

}  // namespace neurun::python
