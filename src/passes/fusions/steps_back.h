// For rules that follow a chain of nodes whose length is not fixed, which a Pattern cannot.
#pragma once

#include <optional>

#include "ops/math/binary.h"
#include "ops/math/unary.h"
#include "passes/rewriter.h"

namespace neurun::core {

/// The node that makes a float32 value. Null if there is none, or the user has placed it. It is
/// good until a node is emitted.
inline const Node* maker_of(const Rewriter& rewriter, ValueId value) {
  const Graph& graph = rewriter.graph();
  if (graph.producer(value) == kNoNode || graph.type(value).dtype != DType::kFloat32)
    return nullptr;
  const Node& node = graph.node(graph.producer(value));
  return rewriter.is_pinned(node) ? nullptr : &node;
}

/// The same for a value that only one node reads.
inline const Node* maker_for_one(const Rewriter& rewriter, ValueId value) {
  return rewriter.graph().sole_user(value) != kNoNode ? maker_of(rewriter, value) : nullptr;
}

/// Without a clamp, and from float32.
inline bool is_binary(const Rewriter& rewriter, const Node* node, ops::BinaryKind kind) {
  const auto* op = node != nullptr ? node->op.as<ops::Binary>() : nullptr;
  return op != nullptr && op->kind == kind && op->clamp.is_none() &&
         rewriter.graph().type(node->inputs[0]).dtype == DType::kFloat32 &&
         rewriter.graph().type(node->inputs[1]).dtype == DType::kFloat32;
}

inline bool is_unary(const Rewriter& rewriter, const Node* node, ops::UnaryKind kind) {
  const auto* op = node != nullptr ? node->op.as<ops::Unary>() : nullptr;
  return op != nullptr && op->kind == kind &&
         rewriter.graph().type(node->inputs[0]).dtype == DType::kFloat32;
}

inline bool is_reshape(const Rewriter& rewriter, const Node* node) {
  return node != nullptr && node->op.keeps_bytes() &&
         rewriter.graph().type(node->inputs[0]).dtype == DType::kFloat32;
}

/// What the value is a reshape of, however many there are.
inline ValueId behind_reshapes(const Rewriter& rewriter, ValueId value) {
  while (is_reshape(rewriter, maker_of(rewriter, value)))
    value = maker_of(rewriter, value)->inputs[0];
  return value;
}

/// A float32 constant of one element. A rule that relies on it has to call Rewriter::fixed().
inline std::optional<float> single_number(const Rewriter& rewriter, ValueId id) {
  const Value& value = rewriter.graph().value(id);
  if (!value.constant || value.type.dtype != DType::kFloat32 || value.type.shape.elements() != 1) {
    return std::nullopt;
  }
  return value.view().as<float>()[0];
}

/// A value times or over such a number.
struct Scaling {
  ValueId operand;
  ValueId number;
  float factor;
};

inline std::optional<Scaling> scaling_of(const Rewriter& rewriter, const Node* node) {
  const bool divides = is_binary(rewriter, node, ops::BinaryKind::kDiv);
  if (!divides && !is_binary(rewriter, node, ops::BinaryKind::kMul)) return std::nullopt;
  for (std::size_t side = 0; side < (divides ? 1U : 2U); ++side) {
    const ValueId other = node->inputs[1 - side];
    if (const std::optional<float> number = single_number(rewriter, other);
        number && *number != 0) {
      return Scaling{node->inputs[side], other, divides ? 1 / *number : *number};
    }
  }
  return std::nullopt;
}

/// Whether a test of some values' shapes passes. If so, the rewrite holds only for shapes that
/// pass.
template <class Test>
bool holds_for_shapes(Rewriter& rewriter, std::vector<ValueId> values, const Test& test) {
  std::vector<Shape> shapes;
  shapes.reserve(values.size());
  for (const ValueId id : values) shapes.push_back(rewriter.graph().type(id).shape);
  if (!test(std::span<const Shape>(shapes))) return false;
  rewriter.assume(std::move(values), [test](auto of) { return Integers{test(of) ? 1 : 0}; });
  return true;
}

inline bool have_same_shape(Rewriter& rewriter, ValueId a, ValueId b) {
  return a == b || holds_for_shapes(rewriter, {a, b}, [](auto of) { return of[0] == of[1]; });
}

}  // namespace neurun::core
