// Fourier transforms of rows, and the real parts and magnitudes of what they give.
#pragma once

#include <memory>

#include "backends/cpu/lowering.h"

namespace neurun::core::cpu {

bool is_spectrum_operation(const Graph& graph, const Node& node);
Refusal spectrum_refusal(const Graph& graph, const Node& node);
std::unique_ptr<const Kernel> make_spectrum_kernel(const Lowering& lowering);

}  // namespace neurun::core::cpu
