// A float or hybrid LSTM with peepholes, a projection, normalisation, coupled gates or other
// activations.
#pragma once

#include <memory>

#include "backends/cpu/lowering.h"

namespace neurun::core::cpu {

Refusal full_lstm_refusal(const Graph& graph, const Node& node);
std::unique_ptr<const Kernel> make_full_lstm_kernel(const Lowering& lowering);

}  // namespace neurun::core::cpu
