#include "base/cpu_info.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <fstream>
#include <string>

#include "base/rounding.h"

#ifdef __aarch64__
#include <asm/hwcap.h>
#include <sys/auxv.h>
#else
#include <cpuid.h>
#endif

namespace neurun::core {
namespace {

#ifdef __aarch64__

constexpr std::array kIsas{Isa::kBaseline, Isa::kNeonDot};

bool probe(Isa isa) {
  return isa == Isa::kBaseline ||
         (isa == Isa::kNeonDot && (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0);
}

#else

constexpr std::array kIsas{Isa::kBaseline, Isa::kAvx2, Isa::kAvxVnni, Isa::kAvx512,
                           Isa::kAvx512Vnni};

bool has_avx_vnni() {
  unsigned eax = 0;
  unsigned unused = 0;
  return __get_cpuid_count(7, 1, &eax, &unused, &unused, &unused) != 0 && (eax & 0x10U) != 0;
}

// The builtin also checks that the operating system saves the wide registers.
bool probe(Isa isa) {
  switch (isa) {
    case Isa::kBaseline:
      return true;
    case Isa::kAvx2:
      return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
             __builtin_cpu_supports("bmi2");
    case Isa::kAvxVnni:
      return probe(Isa::kAvx2) && has_avx_vnni();
    case Isa::kAvx512:
      return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
             __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
    case Isa::kAvx512Vnni:
      return probe(Isa::kAvx512) && __builtin_cpu_supports("avx512vnni");
    default:
      return false;
  }
}

#endif

/// The cores that one cgroup's quota pays for, in either version's files, or 0 if it has none.
long quota_cores(const std::string& folder) {
  long quota = 0;
  long period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? ceil_div(quota, period) : 0;
}

/// Narrows `cores` by the quota of each cgroup that holds this process.
long within_quotas(long cores) {
  std::ifstream memberships("/proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {  // id:controllers:path
    const std::size_t first = line.find(':');
    const std::size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string root = "/sys/fs/cgroup/" + line.substr(first + 1, second - first - 1);
    for (std::string path = line.substr(second + 1) + "/"; path.find('/') != std::string::npos;) {
      path.resize(path.rfind('/'));
      if (const long quota = quota_cores(root + path); quota > 0) cores = std::min(cores, quota);
    }
  }
  return cores;
}

}  // namespace

std::string_view to_string(Isa isa) {
  constexpr std::array<std::string_view, 6> kNames{"baseline", "avx2",       "avxvnni",
                                                   "avx512",   "avx512vnni", "neondot"};
  return kNames.at(static_cast<std::size_t>(isa));
}

std::span<const Isa> known_isas() { return kIsas; }

bool cpu_has(Isa isa) { return probe(isa); }

Isa best_isa(Isa cap) {
  Isa best = Isa::kBaseline;
  for (const Isa isa : kIsas) {
    if (isa <= cap && cpu_has(isa)) best = isa;
  }
  return best;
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
  return static_cast<int>(std::max(within_quotas(cores), 1L));
}

}  // namespace neurun::core
