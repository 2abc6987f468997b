#include "base/buffer.h"

#include <sys/mman.h>
#include <unistd.h>

#include <new>

#include "base/error.h"

namespace neurun::core {
namespace {

constexpr std::size_t kHugePage = std::size_t{2} << 20U;

// Huge pages save most page faults at start-up and most TLB misses afterwards.
std::align_val_t alignment_for(std::size_t size) {
  return std::align_val_t{size >= kHugePage ? kHugePage : Buffer::kAlignment};
}

std::size_t physical_memory() {
  return static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) *
         static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
}

struct BufferStorage final : Storage {
  explicit BufferStorage(std::shared_ptr<const Buffer> shared) : buffer(std::move(shared)) {}
  std::shared_ptr<const Buffer> buffer;
};

}  // namespace

MemoryBudget::MemoryBudget(std::size_t limit) : limit_(limit != 0 ? limit : physical_memory()) {}

void MemoryBudget::take(std::size_t bytes) {
  std::size_t used = used_;
  do {
    if (bytes > limit_ - used) {
      fail(ErrorCode::kOutOfMemory,
           "out of memory: {} more bytes are needed, and {} of the limit of {} are in use", bytes,
           used, limit_);
    }
  } while (!used_.compare_exchange_weak(used, used + bytes));
}

Buffer::Buffer(std::size_t size, std::shared_ptr<MemoryBudget> budget) {
  budget->take(size);
  auto* memory = static_cast<std::byte*>(operator new(size, alignment_for(size), std::nothrow));
  if (memory == nullptr) {
    budget->give_back(size);
    fail(ErrorCode::kOutOfMemory, "out of memory: the system refused {} bytes", size);
  }
  if (size >= kHugePage) madvise(memory, size / kHugePage * kHugePage, MADV_HUGEPAGE);
  memory_ = {memory, Release{size, std::move(budget)}};
}

void Buffer::Release::operator()(std::byte* memory) const noexcept {
  operator delete(memory, alignment_for(size));
  budget->give_back(size);
}

void Buffer::reserve(std::size_t size, const std::shared_ptr<MemoryBudget>& budget) {
  if (memory_ && size <= this->size()) return;
  memory_.reset();
  *this = Buffer(size, budget);
}

SharedBytes share(std::shared_ptr<const Buffer> buffer) {
  const std::span<const std::byte> bytes(buffer->data(), buffer->size());
  return {bytes, std::make_shared<const BufferStorage>(std::move(buffer))};
}

}  // namespace neurun::core
