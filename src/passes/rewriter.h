#pragma once

#include <vector>

#include "passes/passes.h"

namespace neurun::core {

using Integers = std::vector<std::int64_t>;

/// Puts runs of new nodes in the places of old ones.
class Rewriter {
 public:
  /// A rule emits nodes, of which the last gives the old node's output, and returns true. Or else
  /// it emits nothing.
  using Rule = bool (*)(Rewriter& rewriter, const Node& node);

  Rewriter(Graph& graph, DeriveConstant derive) : graph_(graph), derive_(derive) {}

  /// Offers the rules each node that has one output and no empty tensor.
  void apply(std::span<const Rule> rules);

  [[nodiscard]] Graph& graph() const { return graph_; }
  [[nodiscard]] DeriveConstant derive() const { return derive_; }
  /// A copy, since new values move the graph's.
  [[nodiscard]] TensorType type(ValueId id) const { return graph_.type(id); }

  /// The result has the encoding of `like`.
  ValueId emit(Op op, std::vector<ValueId> inputs, TensorType like);
  /// For an operation that takes a list of integers and keeps the encoding.
  ValueId move_with(Op op, ValueId input, const Integers& parameter);
  ValueId reshape(ValueId input, const Shape& shape);
  /// Sees the input as `axes`, puts those in `order`, and sees that as `result`.
  ValueId rearrange(ValueId input, const Shape& axes, const Integers& order, const Shape& result);
  ValueId depth_to_space(ValueId image, std::int64_t height, std::int64_t width);

 private:
  Graph& graph_;
  DeriveConstant derive_;
  std::vector<NodeId> order_;
  std::uint32_t origin_ = 0;
};

/// The rules of decompose().
bool rewrite_as_layer(Rewriter& rewriter, const Node& node);
bool rewrite_as_moves(Rewriter& rewriter, const Node& node);
bool rewrite_as_arithmetic(Rewriter& rewriter, const Node& node);

}  // namespace neurun::core
