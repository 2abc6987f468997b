#include "base/buffer.h"

#include <sys/mman.h>

#include <new>

#include "base/error.h"
#include "base/pages.h"

namespace neurun::core {
namespace {

std::align_val_t alignment_for(std::size_t size) {
  return std::align_val_t{size >= kHugePage ? kHugePage : Buffer::kAlignment};
}

struct BufferStorage final : Storage {
  explicit BufferStorage(std::shared_ptr<const Buffer> shared) : buffer(std::move(shared)) {}
  std::shared_ptr<const Buffer> buffer;
};

}  // namespace

Buffer::Buffer(std::size_t size, std::shared_ptr<MemoryBudget> budget) {
  if (budget) budget->take(size);
  auto* memory = static_cast<std::byte*>(operator new(size, alignment_for(size), std::nothrow));
  if (memory == nullptr) {
    if (budget) budget->give_back(size);
    fail(ErrorCode::kOutOfMemory, "out of memory: the system refused {} bytes", size);
  }
  if (size >= kHugePage) madvise(memory, size / kHugePage * kHugePage, MADV_HUGEPAGE);
  memory_ = {memory, Release{size, std::move(budget)}};
}

void Buffer::Release::operator()(std::byte* memory) const noexcept {
  operator delete(memory, alignment_for(size));
  if (budget) budget->give_back(size);
}

void Buffer::reserve(std::size_t size, const std::shared_ptr<MemoryBudget>& budget) {
  if (memory_ && size <= this->size()) return;
  memory_.reset();
  *this = Buffer(size, budget);
}

void Buffer::drop_if_oversized(std::size_t size) {
  const MemoryBudget* budget = this->size() > size ? memory_.get_deleter().budget.get() : nullptr;
  if (budget != nullptr && this->size() - size > budget->limit() / 64) memory_.reset();
}

SharedBytes share(std::shared_ptr<const Buffer> buffer) {
  const std::span<const std::byte> bytes(buffer->data(), buffer->size());
  return {bytes, std::make_shared<const BufferStorage>(std::move(buffer))};
}

}  // namespace neurun::core
