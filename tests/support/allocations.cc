#include "support/allocations.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <new>

#ifdef __has_feature
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define NEURUN_SANITIZER_ALLOCATES
#endif
#endif

namespace {
#ifdef NEURUN_SANITIZER_ALLOCATES
// A sanitizer itself allocates in each new thread, whenever that first runs.
thread_local std::size_t allocation_count = 0;
#else
std::atomic<std::size_t> allocation_count = 0;
#endif
}  // namespace

std::size_t neurun::test::allocations() { return allocation_count; }

#ifdef NEURUN_SANITIZER_ALLOCATES

extern "C" __attribute__((visibility("default"))) void __sanitizer_malloc_hook(
    const volatile void* /*memory*/, std::size_t /*size*/) {
  ++allocation_count;
}

#else

// The library's other forms of new come down to these two, and its delete to free().
// NOLINTBEGIN(misc-new-delete-overloads)
void* operator new(std::size_t size, std::align_val_t alignment) {
  ++allocation_count;
  void* memory = nullptr;
  const std::size_t least = std::max(static_cast<std::size_t>(alignment), sizeof(void*));
  if (posix_memalign(&memory, least, size) != 0) throw std::bad_alloc();
  return memory;
}

void* operator new(std::size_t size) {
  return operator new(size, std::align_val_t{__STDCPP_DEFAULT_NEW_ALIGNMENT__});
}
// NOLINTEND(misc-new-delete-overloads)

#endif
