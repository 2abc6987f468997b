// TFLite and NNAPI list the tensors of a bidirectional layer alike. It is two nodes, one reversed,
// and these give the position in that list of each input of one node; SIZE_MAX if it is omitted.
//
// A second input that has no weights of its own is the backward node's only input.
#pragma once

#include <cstddef>
#include <vector>

#include "base/function_ref.h"

namespace neurun::core::ops {

using HasInput = FunctionRef<bool(std::size_t position)>;

/// Layer normalisation is left out, since only NNAPI has it.
std::vector<std::size_t> lstm_direction(bool backward, HasInput has);
std::vector<std::size_t> rnn_direction(bool backward, HasInput has);

}  // namespace neurun::core::ops
