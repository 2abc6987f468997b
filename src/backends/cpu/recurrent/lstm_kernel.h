// The plain LSTM that converters emit: four gates and tanh, in float32, hybrid or int8.
#pragma once

#include <memory>

#include "backends/cpu/lowering.h"

namespace neurun::core::cpu {

/// Whether the input is a gate's weights or its bias.
bool is_gate_constant(std::size_t input);

Refusal lstm_refusal(const Graph& graph, const Node& node);
std::unique_ptr<const Kernel> make_lstm_kernel(const Lowering& lowering);

}  // namespace neurun::core::cpu
