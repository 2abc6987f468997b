#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/storage.h"
#include "ops/op.h"
#include "tensor/view.h"

namespace neurun::core {

/// Ids index a graph's values and nodes. Values are never renumbered, so a front end can keep the
/// indexes of its file.
using ValueId = std::uint32_t;
using NodeId = std::uint32_t;
inline constexpr ValueId kOmitted = UINT32_MAX;
inline constexpr NodeId kNoNode = UINT32_MAX;

struct Value {
  /// The front end declares the element type and quantization. Only a constant's shape is binding:
  /// an input can be resized, and every other shape is inferred.
  TensorType type;
  std::string name{};
  /// Dense, and aligned for the element type.
  std::optional<SharedBytes> constant{};
  /// The extents that a file suggests where type.shape has unknown ones.
  std::optional<Shape> default_shape{};
  /// Cleared by a front end that leaves the element type to inference. verify() sets it again.
  bool is_typed = true;
  /// In a planned graph: it is computed from shapes and constants alone. It is then a constant for
  /// each set of shapes, unless it is too large.
  bool follows_shapes = false;

  /// Of a constant, which stays in memory from then on. A ByteReader is for weights.
  [[nodiscard]] TensorView view() const { return {type, constant ? constant->data() : nullptr}; }
};

struct Node {
  Op op;
  std::vector<ValueId> inputs;  ///< kOmitted stands for an optional input that is left out.
  std::vector<ValueId> outputs;
  /// The operation's index in the file or API that it came from, for messages and placement.
  std::uint32_t origin = 0;
};

/// Values, and nodes that compute them, with use-def lists that every edit keeps true. After
/// verify(), ascending node ids are an order in which the nodes can run.
class Graph {
 public:
  std::string name;
  /// Makes it an error for an inferred shape to contradict a declared one.
  bool declared_shapes_bind = false;
  /// The same for the inputs alone, whose declared extents the front end has relied on.
  bool input_shapes_bind = false;

  ValueId add_value(Value value);
  /// A constant with a copy of `elements`.
  template <class T>
  ValueId add_constant(TensorType type, std::span<const T> elements) {
    return add_value({.type = std::move(type), .constant = SharedBytes::copy_of(elements)});
  }
  /// An int64 constant of rank 1: a shape, axes and the like.
  ValueId add_integers(std::span<const std::int64_t> integers);

  /// Throws for an id out of range, and for an output that is a constant or has a producer.
  NodeId add_node(Node node);
  /// Puts `node` in the place of another, live or removed.
  void replace_node(NodeId id, Node node);
  void remove_node(NodeId id);
  /// Makes every node that reads `from` read `to`. The graph's outputs stay as they are.
  void replace_uses(ValueId from, ValueId to);
  /// Renumbers the nodes: `order` lists every live node once. Removed ones are forgotten.
  void reorder_nodes(std::span<const NodeId> order);

  /// Both throw for an id out of range.
  void set_inputs(std::vector<ValueId> inputs);
  void set_outputs(std::vector<ValueId> outputs);
  [[nodiscard]] const std::vector<ValueId>& inputs() const { return inputs_; }
  [[nodiscard]] const std::vector<ValueId>& outputs() const { return outputs_; }
  [[nodiscard]] bool is_input(ValueId id) const { return links_[id].is_input; }
  [[nodiscard]] bool is_output(ValueId id) const { return links_[id].is_output; }

  [[nodiscard]] ValueId value_count() const { return static_cast<ValueId>(values_.size()); }
  [[nodiscard]] const Value& value(ValueId id) const { return values_[id]; }
  [[nodiscard]] Value& value(ValueId id) { return values_[id]; }
  [[nodiscard]] const TensorType& type(ValueId id) const { return values_[id].type; }
  /// kNoNode for an input or a constant.
  [[nodiscard]] NodeId producer(ValueId id) const { return links_[id].producer; }
  /// A node stands here once for each time that it reads the value.
  [[nodiscard]] const std::vector<NodeId>& users(ValueId id) const { return links_[id].users; }
  /// The one reader of a value that is read once and is no output of the graph; else kNoNode.
  [[nodiscard]] NodeId sole_user(ValueId id) const;

  /// One past the largest node id, removed nodes included.
  [[nodiscard]] NodeId node_limit() const { return static_cast<NodeId>(nodes_.size()); }
  [[nodiscard]] bool is_live(NodeId id) const { return live_[id]; }
  [[nodiscard]] const Node& node(NodeId id) const { return nodes_[id]; }
  /// The live nodes, ascending.
  [[nodiscard]] std::vector<NodeId> node_ids() const;

  /// A run leaves the processor's caches full of weights. Fetching the graph in one sweep is far
  /// quicker than missing it pointer by pointer.
  void prefetch() const;

 private:
  struct Links {
    NodeId producer = kNoNode;
    std::vector<NodeId> users;
    bool is_input = false;
    bool is_output = false;
  };

  void check_id(ValueId id) const;
  void check_edges(const Node& node) const;
  void link(NodeId id);

  std::vector<Value> values_;
  std::vector<Links> links_;
  std::vector<Node> nodes_;
  std::vector<bool> live_;
  std::vector<ValueId> inputs_;
  std::vector<ValueId> outputs_;
};

/// Such as `operation 7 (Conv2D, "conv1/Relu")`: how messages name a node.
std::string describe(const Graph& graph, const Node& node);
/// Such as `tensor 3 ("input")`.
std::string describe(const Graph& graph, ValueId id);

}  // namespace neurun::core
