// Compare and Select, whose booleans are of another size than their other elements.
#pragma once

#include <memory>

#include "backends/cpu/lowering.h"

namespace neurun::core::cpu {

Refusal choice_refusal(const Graph& graph, const Node& node);
std::unique_ptr<const Kernel> make_choice_kernel(const Lowering& lowering);

}  // namespace neurun::core::cpu
