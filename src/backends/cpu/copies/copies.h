// The operations that only move elements.
#pragma once

#include <memory>

#include "backends/cpu/lowering.h"

namespace neurun::core::cpu {

bool is_copy(const Op& op);
Refusal copy_refusal(const Graph& graph, const Node& node);

/// It honours row pitches, except for an operation that keeps the bytes.
std::unique_ptr<const Kernel> make_copy(const Lowering& lowering);

}  // namespace neurun::core::cpu
