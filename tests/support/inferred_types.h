#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "ops/op.h"

namespace neurun::test {

/// What an operation's outputs become if they are left undeclared, and nothing is known of any
/// shape. An omitted input is null.
std::vector<core::TensorType> inferred_types(const core::Op& op,
                                             std::span<const core::TensorType* const> inputs,
                                             std::size_t outputs);

}  // namespace neurun::test
