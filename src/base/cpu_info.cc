#include "base/cpu_info.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <string>

#include "base/cgroup.h"

#ifdef __aarch64__
#include <asm/hwcap.h>
#include <sys/auxv.h>
#else
#include <cpuid.h>
#endif

namespace neurun::core {
namespace {

using enum CpuFeature;

struct FeatureProbe {
  CpuFeature feature;
  std::string_view name;
  bool (*is_present)();
};

#ifdef __aarch64__

constexpr std::string_view kFeatureOfAll = "neon";

constexpr std::array kFeatureProbes{
    FeatureProbe{kNeonDot, "neondot", [] { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0; }},
    FeatureProbe{kNeonI8mm, "i8mm", [] { return (getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0; }}};

constexpr std::array kIsaCaps{IsaCap{"baseline", {}}, IsaCap{"neondot", {kNeonDot}},
                              IsaCap{"i8mm", {kNeonDot, kNeonI8mm}}};

#else

constexpr std::string_view kFeatureOfAll = "sse2";

bool has_f16c() {
  unsigned ecx = 0;
  unsigned unused = 0;
  return __get_cpuid(1, &unused, &unused, &ecx, &unused) != 0 && (ecx & 1U << 29U) != 0;
}

// The builtin also checks that the operating system saves the wide registers.
bool has_avx2() {
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
         __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2") && has_f16c();
}

bool has_avx_vnni() {
  unsigned eax = 0;
  unsigned unused = 0;
  return __get_cpuid_count(7, 1, &eax, &unused, &unused, &unused) != 0 && (eax & 0x10U) != 0 &&
         has_avx2();
}

bool has_avx512() {
  return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
         __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
}

constexpr std::array kFeatureProbes{
    FeatureProbe{kSsse3, "ssse3", []() -> bool { return __builtin_cpu_supports("ssse3"); }},
    FeatureProbe{kAvx2, "avx2", has_avx2},
    FeatureProbe{kAvxVnni, "avxvnni", has_avx_vnni},
    FeatureProbe{kAvx512, "avx512", has_avx512},
    FeatureProbe{kAvx512Vnni, "avx512vnni",
                 []() -> bool { return __builtin_cpu_supports("avx512vnni"); }},
    FeatureProbe{kAvx512Bf16, "avx512bf16",
                 []() -> bool { return __builtin_cpu_supports("avx512bf16"); }}};

constexpr std::array kIsaCaps{
    IsaCap{"baseline", {kSsse3}}, IsaCap{"avx2", {kSsse3, kAvx2}},
    IsaCap{"avxvnni", {kSsse3, kAvx2, kAvxVnni}},
    IsaCap{"avx512", {kSsse3, kAvx2, kAvxVnni, kAvx512}},
    IsaCap{"avx512vnni", {kSsse3, kAvx2, kAvxVnni, kAvx512, kAvx512Vnni, kAvx512Bf16}}};

#endif

static_assert(std::ranges::all_of(kFeatureProbes, [](const FeatureProbe& probe) {
  return kIsaCaps.back().allowed.includes({probe.feature});
}));

}  // namespace

std::string to_string(Isa isa) {
  std::string text(kFeatureOfAll);
  for (const FeatureProbe& probe : kFeatureProbes) {
    if (isa.includes({probe.feature})) text.append("+").append(probe.name);
  }
  return text;
}

Isa best_isa() {
  Isa present;
  for (const FeatureProbe& probe : kFeatureProbes) {
    if (probe.is_present()) present = present | Isa{probe.feature};
  }
  return present;
}

std::span<const IsaCap> isa_caps() { return kIsaCaps; }

const IsaCap& lowest_cap_for(Isa isa) {
  return *std::ranges::find_if(kIsaCaps,
                               [&](const IsaCap& cap) { return cap.allowed.includes(isa); });
}

std::size_t l2_cache_bytes() {
  // Arm's C library reports nothing, and its small cores have about this much.
  constexpr long kSmallest = 256L << 10U;
  // With no lock, which a fork could inherit.
  static constinit std::atomic<long> size = 0;
  if (size == 0) size = std::max(sysconf(_SC_LEVEL2_CACHE_SIZE), kSmallest);
  return static_cast<std::size_t>(size);
}

int usable_cores() {
  cpu_set_t allowed;
  const long cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                         ? CPU_COUNT(&allowed)
                         : sysconf(_SC_NPROCESSORS_ONLN);
  const long paid_for = Cgroups().cores();
  return static_cast<int>(std::max(paid_for > 0 ? std::min(cores, paid_for) : cores, 1L));
}

}  // namespace neurun::core
