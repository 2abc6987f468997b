#include "base/pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>

#include "base/error.h"
#include "base/rounding.h"

namespace neurun::core {
namespace {

// Linux 5.14 has these. An older one refuses them, and then faults the pages in one by one.
constexpr int kPopulateRead = 22;
constexpr int kPopulateWrite = 23;

std::byte* map_zeros(std::size_t size, int flags) {
  auto* start = static_cast<std::byte*>(
      mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0));
  if (start == MAP_FAILED) {
    fail(ErrorCode::kOutOfMemory, "out of memory: the system refused {} bytes", size);
  }
  return start;
}

std::size_t past_multiple(const std::byte* address, std::size_t multiple) {
  return reinterpret_cast<std::uintptr_t>(address) % multiple;
}

}  // namespace

std::size_t page_size() { return static_cast<std::size_t>(sysconf(_SC_PAGESIZE)); }

Pages Pages::sparse(std::size_t size) {
  Pages pages({map_zeros(size, MAP_NORESERVE), size});
  madvise(pages.data(), size, MADV_NOHUGEPAGE);
  return pages;
}

Pages Pages::dense(std::size_t size) {
  if (size < kHugePage) return Pages({map_zeros(size, MAP_POPULATE), size});
  const std::size_t whole = round_up(size, page_size());
  std::byte* mapped = map_zeros(whole + kHugePage, 0);
  const std::size_t skipped = (kHugePage - past_multiple(mapped, kHugePage)) % kHugePage;
  if (skipped != 0) munmap(mapped, skipped);
  munmap(mapped + skipped + whole, kHugePage - skipped);
  Pages pages({mapped + skipped, size});
  const std::size_t huge = size / kHugePage * kHugePage;
  madvise(pages.data(), huge, MADV_HUGEPAGE);
  madvise(pages.data() + huge, whole - huge, kPopulateWrite);
  return pages;
}

Pages Pages::of_file(int descriptor, std::size_t size) {
  auto* start = static_cast<std::byte*>(mmap(nullptr, size, PROT_READ, MAP_SHARED, descriptor, 0));
  return start == MAP_FAILED ? Pages() : Pages({start, size});
}

Pages::~Pages() {
  if (!bytes_.empty()) munmap(data(), size());
}

void Pages::share_with_file(int descriptor, std::size_t offset) const {
  // Mapping straight over them could fail after the old pages are gone. Moving cannot.
  auto* shared = static_cast<std::byte*>(mmap(nullptr, size(), PROT_READ, MAP_SHARED | MAP_POPULATE,
                                              descriptor, static_cast<off_t>(offset)));
  if (shared == MAP_FAILED) return;
  if (mremap(shared, size(), size(), MREMAP_MAYMOVE | MREMAP_FIXED, data()) == MAP_FAILED) {
    munmap(shared, size());
  }
}

void touch_pages(std::span<const std::byte> bytes) {
  const std::size_t before = past_multiple(bytes.data(), page_size());
  madvise(const_cast<std::byte*>(bytes.data()) - before, before + bytes.size(), kPopulateRead);
}

}  // namespace neurun::core
