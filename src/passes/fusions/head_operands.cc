#include "passes/fusions/head_operands.h"

#include <algorithm>
#include <cmath>

#include "ops/tensor/rearrange.h"
#include "passes/fusions/steps_back.h"

namespace neurun::core {
namespace {

using ops::HeadAxes;
using Role = ProductOperand::Role;

/// The order in which a tensor holds the elements of another: nested loops, the outermost first.
class ElementOrder {
 public:
  void add_loop(std::int64_t extent, std::int64_t stride) {
    if (extent == 1) return;
    if (!loops_.empty() && loops_.back().stride == extent * stride) {
      loops_.back() = {loops_.back().extent * extent, stride};
    } else {
      loops_.push_back({extent, stride});
    }
  }
  void add_loops(const ElementOrder& inner) {
    for (const Loop& loop : inner.loops_) add_loop(loop.extent, loop.stride);
  }

  /// For a tensor of this shape. Nothing if an axis ends inside a loop that it does not divide.
  [[nodiscard]] std::optional<std::vector<ElementOrder>> by_axis(const Shape& shape) const {
    std::vector<ElementOrder> axes(static_cast<std::size_t>(shape.rank()));
    std::vector<Loop> rest(loops_.rbegin(), loops_.rend());
    for (int axis = 0; axis < shape.rank(); ++axis) {
      for (std::int64_t left = shape[axis]; left > 1;) {
        if (rest.empty()) return std::nullopt;
        Loop& loop = rest.back();
        const std::int64_t taken = std::min(left, loop.extent);
        if (left % taken != 0 || loop.extent % taken != 0) return std::nullopt;
        left /= taken;
        loop.extent /= taken;
        axes[axis].add_loop(taken, loop.stride * loop.extent);
        if (loop.extent == 1) rest.pop_back();
      }
    }
    return axes;
  }

  bool operator==(const ElementOrder&) const = default;

 private:
  struct Loop {
    std::int64_t extent;
    std::int64_t stride;
    bool operator==(const Loop&) const = default;
  };

  std::vector<Loop> loops_;
};

/// A step that only moves elements: a transpose, one that repeats along axes, or else a reshape.
struct HeadMove {
  Integers order{};
  bool repeats = false;
  [[nodiscard]] bool is_reshape() const { return order.empty() && !repeats; }
};

/// Shape i is the result of move i, and the last is the source's.
std::optional<ElementOrder> order_after(std::span<const HeadMove> moves,
                                        std::span<const Shape> shapes) {
  ElementOrder order;
  order.add_loop(shapes.back().elements(), 1);
  for (std::size_t i = moves.size(); i-- > 0;) {
    if (moves[i].is_reshape()) continue;
    Shape from = shapes[i + 1];
    while (from.rank() < shapes[i].rank()) from.insert(0, 1);
    const std::optional<std::vector<ElementOrder>> axes = order.by_axis(from);
    if (!axes) return std::nullopt;
    order = {};
    for (int axis = 0; axis < from.rank(); ++axis) {
      if (moves[i].repeats) order.add_loop(shapes[i][axis] / from[axis], 0);
      order.add_loops((*axes)[moves[i].repeats ? axis : moves[i].order[axis]]);
    }
  }
  return order;
}

/// The operand's shape as the operation sees it, with its heads first.
std::optional<Shape> framed_shape(const ProductOperand& operand, Shape own, const Shape& frame,
                                  const Shape& product) {
  if (operand.is_turned) own = ops::swap_head_axes(HeadAxes::kDepthFirst, own);
  const int rank = operand.product != kOmitted ? product.rank() : frame.rank();
  while (own.rank() < rank) own.insert(0, 1);
  if (own.rank() != rank) return std::nullopt;
  if (operand.product == kOmitted) return own;

  // Each of its matrices must serve a run of the product's, and then of the frame's.
  int axis = 0;
  while (axis < rank - 2 && own[axis] == product[axis]) ++axis;
  const std::int64_t matrices = own.product(0, rank - 2);
  Shape shape = frame;
  const int heads = frame.rank() - 3;
  shape[heads + 2] = own.last();
  if (operand.role == Role::kQuery) return axis == rank - 2 ? std::optional(shape) : std::nullopt;
  if (own.product(axis, rank - 2) != 1 || frame.product(0, heads + 1) % matrices != 0) {
    return std::nullopt;
  }
  shape[heads + 1] = own[rank - 2];
  std::int64_t sharers = frame.product(0, heads + 1) / matrices;
  for (axis = heads; sharers > 1; --axis) {
    const std::int64_t taken = std::min(sharers, shape[axis]);
    if (sharers % taken != 0 || (axis == heads ? shape[axis] % taken : shape[axis] - taken) != 0) {
      return std::nullopt;
    }
    shape[axis] /= taken;
    sharers /= taken;
  }
  return shape;
}

/// One way for the operation to read what some moves were made from.
struct HeadReading {
  /// Of the frame, the product, and then as for order_after(). The source's shape as the operation
  /// takes it, or none if it would not see the same.
  Integers operator()(std::span<const Shape> of) const {
    const std::optional<Shape> seen = framed_shape(operand, of[2], of[0], of[1]);
    if (!seen ||
        std::ranges::any_of(of, [](const Shape& shape) { return shape.elements() == 0; })) {
      return {};
    }
    const int rank = seen->rank();
    const std::int64_t copies = seen->elements() / of.back().elements();
    Shape stored = *seen;
    if (copies > 1) {
      if (operand.role == Role::kQuery || rank < 3 || stored[rank - 3] % copies != 0) return {};
      stored[rank - 3] /= copies;
    }
    const Shape shape = ops::swap_head_axes(axes, stored);
    const Shape strides = ops::HeadStrides(shape, axes, rank).strides;
    ElementOrder wanted;
    for (int axis = 0; axis < rank; ++axis) {
      const int taken = operand.is_turned && axis >= rank - 2 ? 2 * rank - 3 - axis : axis;
      wanted.add_loop(stored[taken], strides[taken]);
      if (axis == rank - 3) wanted.add_loop(copies, 0);
    }
    return order_after(moves, of.subspan(2)) == wanted ? Integers(shape.begin(), shape.end())
                                                       : Integers();
  }

  ProductOperand operand;
  std::vector<HeadMove> moves;
  HeadAxes axes;
};

std::vector<ValueId> framing_values(const ProductOperand& operand) {
  return {operand.frame, operand.product != kOmitted ? operand.product : operand.frame,
          operand.value};
}

/// The moves that lead to an operand, the last first.
struct HeadMoves {
  HeadMoves(Rewriter& rewriter, const ProductOperand& operand, float scale)
      : values(framing_values(operand)) {
    constexpr std::size_t kMostMoves = 12;
    while (moves.size() < kMostMoves) {
      const Node* node = maker_of(rewriter, values.back());
      if (node == nullptr || node->inputs.empty() || node->inputs[0] == kOmitted) return;
      const std::optional<Scaling> scaling = scaling_of(rewriter, node);
      const ValueId source = scaling ? scaling->operand : node->inputs[0];
      HeadMove move{.repeats = node->op.is<ops::BroadcastTo>() || node->op.is<ops::Tile>()};
      if (rewriter.graph().type(source).dtype != DType::kFloat32) return;
      if (scaling) {
        scale *= scaling->factor;
        if (operand.role == Role::kValue || !std::isnormal(scale) || scale < 0) return;
      } else if (const auto order =
                     transpose_order(rewriter, rewriter.graph().producer(values.back()))) {
        move.order = *order;
      } else if (!move.repeats && !node->op.keeps_bytes()) {
        return;
      }
      scalings.push_back(scaling);
      moves.push_back(std::move(move));
      values.push_back(source);
    }
  }

  /// As HeadReading takes their shapes.
  std::vector<ValueId> values;
  std::vector<HeadMove> moves;
  std::vector<std::optional<Scaling>> scalings;
};

}  // namespace

bool fits_frame(Rewriter& rewriter, const ProductOperand& operand) {
  if (operand.product == kOmitted) {
    return rewriter.type(operand.value).shape.rank() <= rewriter.type(operand.frame).shape.rank();
  }
  return holds_for_shapes(rewriter, framing_values(operand), [operand](auto of) {
    return framed_shape(operand, of[2], of[0], of[1]).has_value();
  });
}

HeadOperand head_operand(Rewriter& rewriter, const ProductOperand& operand, float& scale) {
  HeadMoves chain(rewriter, operand, scale);
  std::vector<Shape> shapes;
  shapes.reserve(chain.values.size());
  for (const ValueId id : chain.values) shapes.push_back(rewriter.type(id).shape);
  HeadReading reading{operand, chain.moves, HeadAxes::kHeadsFirst};
  const auto finds_axes = [&] {
    std::optional<HeadAxes> found;
    for (const HeadAxes axes :
         {HeadAxes::kDepthFirst, HeadAxes::kTokensFirst, HeadAxes::kHeadsFirst}) {
      if (axes == HeadAxes::kDepthFirst && operand.role == Role::kQuery) continue;
      reading.axes = axes;
      const Integers shape = reading(shapes);
      if (shape.empty()) continue;
      found = axes;
      if (std::ranges::equal(shape, shapes.back())) break;
    }
    reading.axes = found.value_or(HeadAxes::kHeadsFirst);
    return found.has_value();
  };
  // It can always read the operand itself, and gains nothing by looking behind a mere reshape.
  while (!reading.moves.empty() &&
         ((reading.moves.back().is_reshape() && !chain.scalings.back()) || !finds_axes())) {
    reading.moves.pop_back();
    chain.scalings.pop_back();
    chain.values.pop_back();
    shapes.pop_back();
  }
  if (reading.moves.empty())
    reading.axes = operand.is_turned ? HeadAxes::kDepthFirst : HeadAxes::kHeadsFirst;
  for (const std::optional<Scaling>& scaling : chain.scalings) {
    if (scaling && rewriter.fixed(scaling->number)) scale *= scaling->factor;
  }
  const ValueId source = chain.values.back();
  const bool is_as_given = reading.moves.empty() && operand.product == kOmitted &&
                           shapes.back().rank() == shapes.front().rank();
  if (is_as_given) return {source, reading.axes};
  const bool has_shape = holds_for_shapes(rewriter, chain.values, [reading](auto of) {
    return std::ranges::equal(reading(of), of.back());
  });
  return {
      has_shape ? source : rewriter.reshape_to(source, rewriter.from_shapes(chain.values, reading)),
      reading.axes};
}

}  // namespace neurun::core
