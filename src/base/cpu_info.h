#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>

namespace neurun::core {

/// Instructions that some kernels need, beyond SSE2 on x86-64 and NEON on AArch64.
enum class CpuFeature : std::uint8_t {
  kSsse3,
  kAvx2,  ///< With FMA, BMI and BMI2.
  kAvxVnni,
  kAvx512,  ///< F, VL, DQ and BW.
  kAvx512Vnni,
  kAvx512Bf16,
  kNeonDot,
  kNeonI8mm,
};

/// An instruction set: any combination of features. With none, every CPU runs it.
class Isa {
 public:
  constexpr Isa() = default;
  constexpr Isa(std::initializer_list<CpuFeature> features) {
    for (const CpuFeature feature : features) bits_ |= 1U << static_cast<unsigned>(feature);
  }

  [[nodiscard]] constexpr bool includes(Isa other) const { return (*this & other) == other; }
  constexpr Isa operator|(Isa other) const { return Isa(bits_ | other.bits_); }
  constexpr Isa operator&(Isa other) const { return Isa(bits_ & other.bits_); }
  constexpr bool operator==(const Isa&) const = default;

 private:
  constexpr explicit Isa(std::uint32_t bits) : bits_(bits) {}

  std::uint32_t bits_ = 0;
};

/// Such as "sse2+ssse3+avx2". No two sets have the same text, even on two architectures.
std::string to_string(Isa isa);

/// All that this CPU has.
Isa best_isa();

/// A value of the `isa` option, and the features that it allows.
struct IsaCap {
  std::string_view name;
  Isa allowed;
};

/// Those of this architecture. Each allows more than the one before, and the last allows all.
std::span<const IsaCap> isa_caps();

/// The first that takes nothing away from `isa`.
const IsaCap& lowest_cap_for(Isa isa);

/// The size of one core's second-level cache.
std::size_t l2_cache_bytes();

/// How many threads this process can keep busy, given its affinity and its cgroup's CPU quota.
int usable_cores();

}  // namespace neurun::core
