#pragma once

#include <cstddef>

namespace neurun::core::cpu {

template <class Byte>
struct Strided {
  Byte* data;
  std::ptrdiff_t stride;
};

/// Copies `count` runs of `size` bytes. Far quicker than a memcpy for each when they are short.
void copy_runs(Strided<const std::byte> from, Strided<std::byte> to, std::ptrdiff_t count,
               std::ptrdiff_t size);

}  // namespace neurun::core::cpu
