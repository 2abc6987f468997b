// Folding runs of stored elements into others, in their own type.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "ops/math/reduce.h"
#include "tensor/tensor_type.h"

namespace neurun::core::ops {

/// Combines `count` elements of `from` into as many of `to`. Steps are in bytes, and no element is
/// in both runs.
using CombineLoop = void (*)(std::byte* to, std::int64_t to_step, const std::byte* from,
                             std::int64_t from_step, std::int64_t count);

/// Without a kind, the loop overwrites. Integers wrap, and bools add as "or" and multiply as "and".
/// Null where stored elements cannot be combined so, as for a mean or a quantized sum.
CombineLoop combine_loop(const TensorType& type, std::optional<ReduceKind> kind);

}  // namespace neurun::core::ops
