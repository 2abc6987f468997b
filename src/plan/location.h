#pragma once

#include <cstddef>
#include <cstdint>

namespace neurun::core {

/// An address on the host that is not known yet: an offset from one of the bases that a run
/// supplies.
struct Location {
  static constexpr std::uint32_t kArena = 0;
  static constexpr std::uint32_t kFixed = UINT32_MAX;

  /// kArena, then the segment's inputs and outputs in order; or kFixed.
  std::uint32_t base;
  std::size_t offset = 0;
  /// With kFixed: a constant's address, or null for an input that the kernel does not read.
  const std::byte* fixed = nullptr;
};

}  // namespace neurun::core
