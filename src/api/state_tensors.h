// The variable tensors of a file: the state of its recurrent operations, which callers can reach.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "graph/model.h"

namespace neurun {

struct StateTensor {
  /// In the graph's list of tensors.
  core::ValueId index;
  /// Of the variable that holds it.
  std::int32_t key;
  core::TensorType type;
  /// Its position among the inputs of the graph that with_state_inputs() gives.
  std::size_t input;
  /// None if the file lists it as an input, which then holds the state between runs.
  core::NodeId reader = core::kNoNode;

  [[nodiscard]] bool is_listed_input() const { return reader == core::kNoNode; }
};

/// For each graph. One that another graph runs has none that callers can reach.
using StateTensors = std::vector<std::vector<StateTensor>>;

StateTensors find_state_tensors(const core::Model& model);

/// Gives each graph a further input for each state tensor that is none yet, which takes that
/// input's shape. So resizing state is a new plan like any other.
core::Model with_state_inputs(core::Model model, const StateTensors& states);

/// The keys of the state tensors of a graph, and of all that it runs.
std::vector<std::int32_t> state_keys_under(const core::Model& model, std::uint32_t graph);

}  // namespace neurun
