// The clamp that several operations apply to their result.
#pragma once

#include <optional>

#include "ops/op.h"
#include "tensor/requantize.h"

namespace neurun::core {

/// Nothing if the operation has no clamp.
std::optional<Clamp> clamp_of(const Op& op);

/// For an operation that has one.
Op with_clamp(const Op& op, Clamp clamp);

}  // namespace neurun::core
