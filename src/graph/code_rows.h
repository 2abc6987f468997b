// Stored codes of 2, 4 or 8 bits, in the rows that BlockMatMul and BlockGather take. Nothing is
// read or moved before a kernel asks for it.
#pragma once

#include <cstdint>
#include <utility>

#include "base/storage.h"
#include "tensor/shape.h"

namespace neurun::core {

/// `stored` holds a matrix of `shape`, without gaps. Each of its rows, or if `is_transposed` each
/// of its columns, starts a new byte in the result.
SharedBytes code_rows(const SharedBytes& stored, int bits, const Shape& shape, bool is_transposed);

inline constexpr std::int64_t kGgmlBlock = 32;

/// The codes and the float16 scales of a matrix in ggml's q4_0 or q8_0.
std::pair<SharedBytes, SharedBytes> split_ggml_blocks(const SharedBytes& stored, int bits,
                                                      const Shape& shape);

}  // namespace neurun::core
