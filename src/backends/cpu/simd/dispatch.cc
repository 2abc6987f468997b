#include <array>

#include "backends/cpu/simd/kernels.h"

namespace neurun::core::simd {

// One namespace for each neurun_isa() in CMakeLists.txt.
// clang-format off
namespace baseline { void add_all(Kernels& kernels); void add_plain_loops(Kernels& kernels); }
namespace ssse3 { void add_table_look_up(Kernels& kernels); }
namespace avx2 { void add_all(Kernels& kernels); void add_plain_loops(Kernels& kernels); }
namespace avx2 { void add_screened_gemm(Kernels& kernels); }
namespace avxvnni { void add_dot_products(Kernels& kernels); }
namespace avx512 { void add_all(Kernels& kernels); }
namespace avx512vnni { void add_dot_products(Kernels& kernels); }
namespace avx512bf16 { void add_bfloat_gemm(Kernels& kernels); }
namespace neondot { void add_dot_products(Kernels& kernels); }
namespace neoni8mm { void add_matrix_products(Kernels& kernels); }
// clang-format on

namespace {

using enum CpuFeature;

struct LoopSet {
  Index lanes;
  Isa needs;
  void (*add)(Kernels& kernels);
  bool rounds_to_bfloat = false;
};

/// Widest first. The first two rows of a width have every loop. The others need more, and replace
/// some.
constexpr std::array kLoopSets{
#ifdef __aarch64__
    LoopSet{4, {}, baseline::add_all},
    LoopSet{4, {}, baseline::add_plain_loops},
    LoopSet{4, {kNeonDot}, neondot::add_dot_products},
    LoopSet{4, {kNeonDot, kNeonI8mm}, neoni8mm::add_matrix_products},
#else
    LoopSet{16, {kAvx2, kAvx512}, avx512::add_all},
    LoopSet{16, {kAvx2, kAvx512}, avx2::add_plain_loops},
    LoopSet{16, {kAvx2, kAvx512, kAvx512Vnni}, avx512vnni::add_dot_products},
    LoopSet{16, {kAvx2, kAvx512, kAvx512Bf16}, avx512bf16::add_bfloat_gemm, true},
    LoopSet{8, {kAvx2}, avx2::add_all},
    LoopSet{8, {kAvx2}, avx2::add_plain_loops},
    LoopSet{8, {kAvx2}, avx2::add_screened_gemm},
    LoopSet{8, {kAvx2, kAvxVnni}, avxvnni::add_dot_products},
    LoopSet{4, {}, baseline::add_all},
    LoopSet{4, {}, baseline::add_plain_loops},
    LoopSet{4, {kSsse3}, ssse3::add_table_look_up},
#endif
};

}  // namespace

bool splits_wide_vectors() {
#ifdef __aarch64__
  return false;
#else
  return __builtin_cpu_is("amdfam19h");
#endif
}

std::vector<Kernels> kernels_for(Isa isa, bool allows_bfloat) {
  std::vector<Kernels> by_width;
  for (const LoopSet& set : kLoopSets) {
    if (!isa.includes(set.needs) || (set.rounds_to_bfloat && !allows_bfloat)) continue;
    if (by_width.empty() || by_width.back().lanes != set.lanes) by_width.emplace_back();
    Kernels& kernels = by_width.back();
    set.add(kernels);
    kernels.isa = kernels.isa | set.needs;
  }
  return by_width;
}

}  // namespace neurun::core::simd
