#include "backends/cpu/simd/families.h"

namespace neurun::core::simd::NEURUN_SIMD {

void add_all(Kernels& kernels) {
  add_float_gemm(kernels);
  add_half_gemm(kernels);
  add_integer_gemm(kernels);
  kernels.pairs = kernels.integer;  // Dot-product instructions come on top of this.
  add_block_products(kernels);
  add_hybrid(kernels);
  add_depthwise(kernels);
  add_pools(kernels);
  add_winograd(kernels);
  add_float_elementwise(kernels);
  add_quantized_elementwise(kernels);
  add_table_look_up(kernels);
  add_int16_elementwise(kernels);
  add_rows(kernels);
  add_columns(kernels);
  add_arg_reduce(kernels);
  add_integer_winograd(kernels);
  add_cells(kernels);
  add_attention(kernels);
  add_fourier(kernels);
  add_resize(kernels);
  add_transpose(kernels);
}

}  // namespace neurun::core::simd::NEURUN_SIMD
