#include "backends/cpu/simd/kernels.h"

namespace neurun::core::simd {

namespace baseline {
void add_all(Kernels& kernels);
}
namespace avx2 {
void add_all(Kernels& kernels);
}
namespace avx512 {
void add_all(Kernels& kernels);
}

namespace avxvnni {
void add_dot_products(Kernels& kernels);
}
namespace avx512vnni {
void add_dot_products(Kernels& kernels);
}
namespace neondot {
void add_dot_products(Kernels& kernels);
}

namespace avx512bf16 {
void add_bfloat_gemm(Kernels& kernels);
}

bool splits_wide_vectors() {
#ifdef __aarch64__
  return false;
#else
  return __builtin_cpu_is("amdfam19h");
#endif
}

Kernels kernels_for(Isa isa) {
  Kernels kernels{};
  kernels.isa = isa;
#ifdef __aarch64__
  baseline::add_all(kernels);
  if (isa == Isa::kNeonDot) neondot::add_dot_products(kernels);
#else
  if (isa >= Isa::kAvx512) {
    avx512::add_all(kernels);
  } else if (isa >= Isa::kAvx2) {
    avx2::add_all(kernels);
  } else {
    baseline::add_all(kernels);
  }
  if (isa == Isa::kAvxVnni) avxvnni::add_dot_products(kernels);
  if (isa == Isa::kAvx512Vnni) {
    avx512vnni::add_dot_products(kernels);
    if (__builtin_cpu_supports("avx512bf16")) avx512bf16::add_bfloat_gemm(kernels);
  }
#endif
  return kernels;
}

}  // namespace neurun::core::simd
