// The float32 cells with one state: a Gru with sigmoid and tanh, and an Rnn.
#pragma once

#include <memory>

#include "backends/cpu/lowering.h"

namespace neurun::core::cpu {

/// Whether the input is a matrix or a bias.
bool is_rnn_constant(const Node& node, std::size_t input);

Refusal rnn_refusal(const Graph& graph, const Node& node);
std::unique_ptr<const Kernel> make_rnn_kernel(const Lowering& lowering);

}  // namespace neurun::core::cpu
