#include "decode/cache_writers.h"

#include <algorithm>

#include "base/error.h"
#include "ops/control/control_flow.h"
#include "ops/convert/convert.h"
#include "ops/math/compare.h"
#include "ops/math/reduce.h"
#include "ops/nn/token_cache.h"
#include "ops/tensor/formulas.h"
#include "ops/tensor/join.h"
#include "ops/tensor/slice.h"

namespace neurun::core::decode {
namespace {

bool appends_tokens(const Graph& graph, Ports::Passed passed, const CacheSlot& slot) {
  const Node* writer = writer_of(graph, passed);
  const auto* concat = writer != nullptr ? writer->op.as<ops::Concat>() : nullptr;
  const int rank = slot.type.shape.rank();
  return concat != nullptr && writer->inputs.size() == 2 &&
         resolve_axis(concat->axis, rank) == slot.token_axis;
}

/// Whether only the number of its ones can matter, and not where they stand.
bool is_only_counted(const Graph& graph, ValueId mask) {
  std::vector<ValueId> pending{mask};
  while (!pending.empty()) {
    const ValueId id = pending.back();
    pending.pop_back();
    for (const NodeId user : graph.users(id)) {
      const Node& node = graph.node(user);
      if (node.op.is<ops::Cast>()) {
        pending.insert(pending.end(), node.outputs.begin(), node.outputs.end());
      } else if (!node.op.is<ops::Reduce>() && !node.op.reads_shapes_only()) {
        return false;
      }
    }
  }
  return true;
}

/// Such as whether this is the first prompt, or which rotary tables suit a context of this size.
bool only_chooses(const Graph& graph, const Node& node) {
  const auto is_single = [&](ValueId id) {
    const Shape& shape = graph.type(id).shape;
    return shape.is_concrete() && shape.elements() == 1;
  };
  return node.op.is<ops::If>() ||
         (node.op.is<ops::Compare>() && std::ranges::all_of(node.outputs, is_single));
}

/// The inputs whose length is the cache's, each with that axis.
using LongInputs = std::map<ValueId, int>;

/// Whether a node reads that length. A formula over shapes is tried on two lengths.
bool reads_length(const Graph& graph, const Node& node, const LongInputs& inputs) {
  const auto is_long = [&](ValueId id) { return inputs.contains(id); };
  if (!node.op.reads_shapes_only() || std::ranges::none_of(node.inputs, is_long)) return false;
  const auto* op = node.op.as<ops::FromShapes>();
  const auto is_ranked = [&](ValueId id) { return graph.type(id).shape.has_rank(); };
  if (op == nullptr || !std::ranges::all_of(node.inputs, is_ranked)) return true;
  const auto result_at = [&](std::int64_t length) {
    std::vector<Shape> shapes;
    for (const ValueId id : node.inputs) {
      Shape& shape = shapes.emplace_back(graph.type(id).shape);
      for (int axis = 0; axis < shape.rank(); ++axis) {
        if (shape[axis] == Shape::kUnknown) shape[axis] = 1;
      }
      if (is_long(id)) shape[inputs.at(id)] = length;
    }
    return op->formula(shapes);
  };
  try {
    return result_at(2) != result_at(Shape::kMaxElements >> 16U);
  } catch (const Error&) {
    return true;
  }
}

/// Whether the logits may depend on it, as they do in a graph that derives positions from it.
bool depends_on_length(const Graph& graph, const LongInputs& inputs, ValueId logits) {
  std::vector<bool> depends(graph.value_count());
  for (const NodeId id : graph.node_ids()) {
    const Node& node = graph.node(id);
    if (node.op.is<ops::WriteTokens>() || only_chooses(graph, node)) continue;
    const auto is_dependent = [&](ValueId in) { return in != kOmitted && depends[in]; };
    const bool does =
        std::ranges::any_of(node.inputs, is_dependent) || reads_length(graph, node, inputs);
    for (const ValueId output : node.outputs) depends[output] = does;
  }
  return depends[logits];
}

}  // namespace

const Node* writer_of(const Graph& graph, Ports::Passed slot) {
  const NodeId id = graph.producer(slot.present);
  if (id == kNoNode || graph.is_output(slot.past)) return nullptr;
  const Node& writer = graph.node(id);
  const auto readers = std::ranges::count_if(graph.users(slot.past), [&](NodeId user) {
    return !graph.node(user).op.reads_shapes_only();
  });
  const bool is_writer = readers == 1 && writer.inputs.size() >= 2 && writer.outputs.size() == 1 &&
                         writer.inputs[0] == slot.past && writer.inputs[1] != kOmitted;
  return is_writer ? &writer : nullptr;
}

bool writes_in_place(const Graph& graph, Ports::Passed slot) {
  const Node* writer = writer_of(graph, slot);
  return writer != nullptr &&
         (writer->op.is<ops::WriteTokens>() || writer->op.is<ops::DynamicUpdateSlice>());
}

Addressing best_addressing(const Graph& graph, const Ports& ports,
                           std::span<const CacheSlot> slots) {
  const ValueId mask = ports.input(Role::kTokenMask);
  if (mask == kOmitted || ports.input(Role::kHasPast) != kOmitted) return Addressing::kGrowing;
  const auto is_read = [&](ValueId id) {
    return id != kOmitted && std::ranges::any_of(graph.users(id), [&](NodeId user) {
             return !graph.node(user).op.reads_shapes_only();
           });
  };
  // Padding is what batches of prompts have, so a graph with these two inputs expects it.
  bool can_pad = is_read(mask) && is_read(ports.input(Role::kPositions));
  bool can_fix = is_only_counted(graph, mask);
  LongInputs long_inputs{{mask, 1}};
  for (const CacheSlot& slot : slots) {
    const Ports::Passed passed = ports.cache.at(slot.name);
    can_pad = can_pad && slot.token_axis && appends_tokens(graph, passed, slot);
    if (!slot.token_axis) continue;
    can_fix = can_fix && writes_in_place(graph, passed);
    long_inputs[passed.past] = *slot.token_axis;
  }
  if (can_fix && !depends_on_length(graph, long_inputs, ports.logits)) return Addressing::kFixed;
  return can_pad ? Addressing::kPadded : Addressing::kGrowing;
}

ValueId write_at_end(Graph& graph, Ports::Passed slot) {
  const NodeId id = graph.producer(slot.present);
  Node writer = graph.node(id);
  const ValueId cache = graph.add_value({graph.type(slot.past), graph.value(slot.past).name});
  std::vector<ValueId> inputs = graph.inputs();
  inputs.push_back(cache);
  graph.set_inputs(std::move(inputs));
  // The start is clamped so that the update fits.
  const std::vector<std::int64_t> start(graph.type(cache).shape.rank(), INT32_MAX);
  writer.op = ops::DynamicUpdateSlice{};
  writer.inputs = {cache, writer.inputs[1], graph.add_integers(start)};
  graph.replace_node(id, std::move(writer));
  return cache;
}

}  // namespace neurun::core::decode
