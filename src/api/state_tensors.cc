#include "api/state_tensors.h"

#include <algorithm>
#include <set>

#include "ops/control/control_flow.h"
#include "ops/control/state.h"

namespace neurun {
namespace {

/// Also adds the graphs that it runs to `callees`.
std::vector<StateTensor> state_tensors_in(const core::Graph& graph,
                                          std::vector<std::uint32_t>& callees) {
  std::vector<StateTensor> states;
  std::size_t next_input = graph.inputs().size();
  for (const core::NodeId id : graph.node_ids()) {
    const core::Node& node = graph.node(id);
    for (const std::uint32_t callee : core::ops::child_graphs(node.op)) callees.push_back(callee);
    const auto key = [&] { return graph.value(node.inputs[0]).view().as<std::int32_t>()[0]; };
    const auto* read = node.op.as<core::ops::ReadVariable>();
    const auto* write = node.op.as<core::ops::AssignVariable>();
    if (read != nullptr && read->tensor) {
      const core::TensorType type = graph.type(node.outputs[0]).with_shape(*read->shape);
      states.push_back({*read->tensor, key(), type, next_input++, id});
    } else if (write != nullptr && write->input &&
               std::ranges::count(states, *write->input, &StateTensor::index) == 0) {
      const auto place = std::ranges::find(graph.inputs(), *write->input) - graph.inputs().begin();
      states.push_back(
          {*write->input, key(), graph.type(*write->input), static_cast<std::size_t>(place)});
    }
  }
  return states;
}

}  // namespace

StateTensors find_state_tensors(const core::Model& model) {
  StateTensors states;
  states.reserve(model.graphs.size());
  std::vector<std::uint32_t> callees;
  for (const core::Graph& graph : model.graphs) states.push_back(state_tensors_in(graph, callees));
  for (const std::uint32_t callee : callees) states[callee].clear();
  return states;
}

core::Model with_state_inputs(core::Model model, const StateTensors& states) {
  for (std::size_t i = 0; i < states.size(); ++i) {
    if (states[i].empty()) continue;
    core::Graph& graph = model.graphs[i];
    std::vector<core::ValueId> inputs = graph.inputs();
    for (const StateTensor& state : states[i]) {
      if (state.is_listed_input()) continue;
      inputs.push_back(
          graph.add_value({.type = state.type, .name = graph.value(state.index).name}));
      core::Node reader = graph.node(state.reader);
      reader.inputs.push_back(inputs.back());
      graph.replace_node(state.reader, std::move(reader));
    }
    graph.set_inputs(std::move(inputs));
  }
  return model;
}

std::vector<std::int32_t> state_keys_under(const core::Model& model, std::uint32_t graph) {
  std::vector<std::int32_t> keys;
  std::set<std::uint32_t> seen;
  for (std::vector<std::uint32_t> pending{graph}; !pending.empty();) {
    const std::uint32_t next = pending.back();
    pending.pop_back();
    if (!seen.insert(next).second) continue;
    for (const StateTensor& state : state_tensors_in(model.graphs[next], pending)) {
      keys.push_back(state.key);
    }
  }
  return keys;
}

}  // namespace neurun
