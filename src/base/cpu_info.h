#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace neurun::core {

/// The instruction-set levels that kernels are compiled for, slowest first on each architecture.
enum class Isa : std::uint8_t {
  kBaseline,  ///< SSSE3 on x86-64, NEON on AArch64.
  kAvx2,
  kAvxVnni,
  kAvx512,
  kAvx512Vnni,
  kNeonDot,
};

std::string_view to_string(Isa isa);

/// The levels of this architecture, slowest first, whether or not this CPU has them.
std::span<const Isa> known_isas();

bool cpu_has(Isa isa);

/// The fastest level that this CPU has, up to and including `cap`.
Isa best_isa(Isa cap = known_isas().back());

/// The size of one core's second-level cache.
std::size_t l2_cache_bytes();

/// How many threads this process can keep busy, given its affinity and its cgroup's CPU quota.
int usable_cores();

}  // namespace neurun::core
