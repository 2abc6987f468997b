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

// Dot-product instructions change nothing but the integer matrix product.
namespace avxvnni {
void add_integer_gemm(Kernels& kernels);
}
namespace avx512vnni {
void add_integer_gemm(Kernels& kernels);
}
namespace neondot {
void add_integer_gemm(Kernels& kernels);
}

Kernels kernels_for(Isa isa) {
  Kernels kernels{};
  kernels.isa = isa;
#if defined(__aarch64__)
  baseline::add_all(kernels);
  if (isa == Isa::kNeonDot) neondot::add_integer_gemm(kernels);
#else
  if (isa >= Isa::kAvx512) {
    avx512::add_all(kernels);
  } else if (isa >= Isa::kAvx2) {
    avx2::add_all(kernels);
  } else {
    baseline::add_all(kernels);
  }
  if (isa == Isa::kAvxVnni) avxvnni::add_integer_gemm(kernels);
  if (isa == Isa::kAvx512Vnni) avx512vnni::add_integer_gemm(kernels);
#endif
  return kernels;
}

}  // namespace neurun::core::simd
