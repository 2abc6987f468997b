// The sources of this folder, dispatch.cc aside, are compiled once for each instruction set, into
// the namespace that NEURUN_SIMD names. Each fills in its part of the table.
#pragma once

#include "backends/cpu/simd/kernels.h"

namespace neurun::core::simd::NEURUN_SIMD {

void add_float_gemm(Kernels& kernels);
void add_half_gemm(Kernels& kernels);
void add_integer_gemm(Kernels& kernels);
void add_block_products(Kernels& kernels);
void add_hybrid(Kernels& kernels);
void add_depthwise(Kernels& kernels);
void add_pools(Kernels& kernels);
void add_winograd(Kernels& kernels);
void add_float_elementwise(Kernels& kernels);
void add_quantized_elementwise(Kernels& kernels);
void add_table_look_up(Kernels& kernels);
void add_int16_elementwise(Kernels& kernels);
void add_rows(Kernels& kernels);
void add_columns(Kernels& kernels);
void add_arg_reduce(Kernels& kernels);
void add_integer_winograd(Kernels& kernels);
void add_cells(Kernels& kernels);
void add_attention(Kernels& kernels);
void add_fourier(Kernels& kernels);
void add_resize(Kernels& kernels);
void add_transpose(Kernels& kernels);
void add_integers(Kernels& kernels);
void add_casts(Kernels& kernels);
void add_choices(Kernels& kernels);
void add_folds(Kernels& kernels);

void add_all(Kernels& kernels);

/// These come on top of the others, where the CPU has the instructions.
void add_dot_products(Kernels& kernels);
void add_screened_gemm(Kernels& kernels);
void add_matrix_products(Kernels& kernels);
void add_bfloat_gemm(Kernels& kernels);

}  // namespace neurun::core::simd::NEURUN_SIMD
