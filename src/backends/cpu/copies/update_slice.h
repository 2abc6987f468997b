// DynamicUpdateSlice. If its output lies where its input does, it writes only the update.
#pragma once

#include <memory>

#include "backends/cpu/lowering.h"

namespace neurun::core::cpu {

Refusal update_slice_refusal(const Graph& graph, const Node& node);
std::unique_ptr<const Kernel> make_update_slice_kernel(const Lowering& lowering);

}  // namespace neurun::core::cpu
