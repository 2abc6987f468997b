#include "backends/cpu/simd/plain_loops.h"

namespace neurun::core::simd::NEURUN_SIMD {

void add_plain_loops(Kernels& kernels) {
  add_integers(kernels);
  add_casts(kernels);
  add_choices(kernels);
  add_folds(kernels);
}

}  // namespace neurun::core::simd::NEURUN_SIMD
