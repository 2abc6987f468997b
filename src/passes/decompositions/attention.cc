// Attention and rotary embeddings, as products, moves and elementwise operations.
#include "ops/nn/attention.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "ops/math/binary.h"
#include "ops/math/compare.h"
#include "ops/math/reduce.h"
#include "ops/math/unary.h"
#include "ops/nn/matmul.h"
#include "ops/nn/rope.h"
#include "ops/nn/softmax.h"
#include "ops/tensor/join.h"
#include "ops/tensor/rearrange.h"
#include "ops/tensor/slice.h"
#include "passes/rules.h"

namespace neurun::core {
namespace {

using ops::BinaryKind;
using ops::CompareKind;
using ops::HeadAxes;

Integers extents_of(const Shape& shape) { return {shape.begin(), shape.end()}; }

/// The formula of ops::Attention, with all the scores in memory. Hidden values are weighed by zero,
/// so they have to be finite.
class AttentionParts {
 public:
  AttentionParts(Rewriter& rewriter, const Node& node, const ops::Attention& op)
      : rewriter_(rewriter),
        node_(node),
        op_(op),
        rank_(rewriter.type(node.outputs[0]).shape.rank()) {}

  void emit() {
    const ValueId query = by_head(input(0), op_.query);
    const ValueId key = by_head(input(1), op_.key);
    const ValueId value = by_head(input(2), op_.value);
    const bool are_values_turned = op_.value == HeadAxes::kDepthFirst;
    const ValueId products = product(query, key, op_.key != HeadAxes::kDepthFirst);
    by_head(product(weights(products), value, are_values_turned), op_.output);
  }

 private:
  [[nodiscard]] bool has(std::size_t index) const { return input(index) != kOmitted; }
  [[nodiscard]] ValueId input(std::size_t index) const {
    return index < node_.inputs.size() ? node_.inputs[index] : kOmitted;
  }

  ValueId number(float value) {
    return rewriter_.graph().add_constant<float>({DType::kFloat32}, std::array{value});
  }
  ValueId binary(BinaryKind kind, ValueId a, ValueId b) {
    return rewriter_.emit(ops::Binary{kind}, {a, b}, rewriter_.type(a));
  }
  ValueId unary(ops::UnaryKind kind, ValueId x) {
    return rewriter_.emit(ops::Unary{kind}, {x}, rewriter_.type(x));
  }
  ValueId compare(CompareKind kind, ValueId a, ValueId b) {
    return rewriter_.emit(ops::Compare{kind}, {a, b}, {DType::kBool});
  }
  ValueId select(ValueId condition, ValueId a, ValueId b) {
    return rewriter_.emit(ops::Select{}, {condition, a, b}, {DType::kFloat32});
  }
  ValueId over_keys(ops::ReduceKind kind, ValueId scores) {
    return rewriter_.move_with(ops::Reduce{kind, true, true}, scores, {-1});
  }

  ValueId by_head(ValueId id, HeadAxes axes) {
    if (axes != HeadAxes::kTokensFirst) return id;
    return rewriter_.move_with(ops::Transpose{}, id, ops::head_order(axes, rank_));
  }

  /// The rows of the heads that share a right side are multiplied as one matrix.
  ValueId product(ValueId left, ValueId right, bool transposes) {
    const ops::BatchMatMul op{.transpose_b = transposes};
    const int axis = rank_ - 3;
    const auto is_grouped = [axis](auto of) {
      return Integers{of[1][axis] > 1 && of[0][axis] > of[1][axis] ? 1 : 0};
    };
    if (axis < 0 || rewriter_.assume({left, right}, is_grouped)[0] == 0) {
      return rewriter_.emit(op, {left, right}, {DType::kFloat32});
    }
    const auto with_heads_of = [&](ValueId rows, ValueId other) {
      return rewriter_.reshape_to(rows, rewriter_.from_shapes({rows, other}, [axis](auto of) {
        Shape shape = of[0];
        shape[axis + 1] = shape[axis] * shape[axis + 1] / of[1][axis];
        shape[axis] = of[1][axis];
        return extents_of(shape);
      }));
    };
    const ValueId joined = with_heads_of(left, right);
    return with_heads_of(rewriter_.emit(op, {joined, right}, {DType::kFloat32}), left);
  }

  /// The indexes along one of the last two axes of the scores, plus `offset`.
  ValueId places(ValueId scores, int from_end, std::int64_t offset = 0) {
    const ValueId list = rewriter_.from_shapes({scores}, [=](auto of) {
      Integers indexes(static_cast<std::size_t>(of[0][of[0].rank() + from_end]));
      std::iota(indexes.begin(), indexes.end(), offset);
      return indexes;
    });
    return from_end == -2 ? rewriter_.reshape(list, {-1, 1}) : list;
  }

  ValueId hide_keys(ValueId scores) {
    const auto hide = [&](CompareKind kind, ValueId bound) {
      scores = select(compare(kind, places(scores, -1), bound), number(-HUGE_VALF), scores);
    };
    const auto from_queries = [&](std::int64_t offset) {
      const ValueId bound = places(scores, -2, offset);
      return has(ops::Attention::kStarts)
                 ? binary(BinaryKind::kAdd, bound, input(ops::Attention::kStarts))
                 : bound;
    };
    if (op_.before) hide(CompareKind::kLess, from_queries(-*op_.before));
    if (op_.after) hide(CompareKind::kGreater, from_queries(*op_.after));
    if (has(ops::Attention::kLengths)) {
      hide(CompareKind::kGreaterEqual, input(ops::Attention::kLengths));
    }
    return scores;
  }

  ValueId softmax_with_sinks(ValueId scores) {
    const ValueId sinks = input(ops::Attention::kSinks);
    const ValueId largest =
        binary(BinaryKind::kMaximum, over_keys(ops::ReduceKind::kMax, scores), sinks);
    const auto weight_of = [&](ValueId x) {
      return unary(ops::UnaryKind::kExp, binary(BinaryKind::kSub, x, largest));
    };
    const ValueId all = weight_of(scores);
    const ValueId total = over_keys(ops::ReduceKind::kSum, all);
    return binary(BinaryKind::kDiv, all, binary(BinaryKind::kAdd, total, weight_of(sinks)));
  }

  ValueId weights(ValueId scores) {
    float factor = op_.scale;
    if (op_.cap > 0) {
      scores = binary(BinaryKind::kMul, scores, number(std::exchange(factor, op_.cap) / op_.cap));
      scores = unary(ops::UnaryKind::kTanh, scores);
    }
    if (factor != 1 && (has(ops::Attention::kMask) || has(ops::Attention::kSinks))) {
      scores = binary(BinaryKind::kMul, scores, number(std::exchange(factor, 1)));
    }
    if (has(ops::Attention::kMask)) {
      scores = binary(BinaryKind::kAdd, scores, input(ops::Attention::kMask));
    }
    scores = hide_keys(scores);
    const ValueId shares =
        has(ops::Attention::kSinks)
            ? softmax_with_sinks(scores)
            : rewriter_.emit(ops::Softmax{.beta = factor}, {scores}, {DType::kFloat32});
    if (op_.zeroed == ops::ZeroedQueries::kNone) return shares;
    const ValueId is_zeroed =
        op_.zeroed == ops::ZeroedQueries::kAllNan
            ? compare(CompareKind::kNotEqual, shares, shares)
            : compare(CompareKind::kEqual, over_keys(ops::ReduceKind::kMax, scores),
                      number(-HUGE_VALF));
    return select(is_zeroed, number(0), shares);
  }

  Rewriter& rewriter_;
  const Node& node_;
  const ops::Attention& op_;
  int rank_;
};

/// Of an input whose rows turn as a whole.
ValueId turn_rows(Rewriter& rewriter, const Node& node, ValueId x, bool is_interleaved) {
  // The two elements of a pair get an axis of their own.
  const auto in_pairs = [&](ValueId id) {
    return rewriter.reshape_to(id, rewriter.from_shapes({id, x}, [is_interleaved](auto of) {
      Integers shape = extents_of(of[0]);
      if (shape.empty()) return shape;
      const std::int64_t members = shape.back() == of[1].last() ? 2 : 1;
      shape.back() /= members;
      shape.insert(shape.end() - (is_interleaved ? 0 : 1), members);
      return shape;
    }));
  };
  const auto binary = [&](BinaryKind kind, ValueId a, ValueId b) {
    return rewriter.emit(ops::Binary{kind}, {a, b}, {DType::kFloat32});
  };
  const ValueId pairs = in_pairs(x);
  const ValueId signs = rewriter.graph().add_constant<float>(
      {DType::kFloat32, is_interleaved ? Shape{2} : Shape{2, 1}}, std::array{-1.0F, 1.0F});
  const ValueId sines = binary(BinaryKind::kMul, in_pairs(node.inputs[1]), signs);
  const ValueId swapped = rewriter.move_with(ops::Reverse{}, pairs, {is_interleaved ? -1 : -2});
  const ValueId kept = binary(BinaryKind::kMul, pairs, in_pairs(node.inputs[2]));
  const ValueId sum = binary(BinaryKind::kAdd, kept, binary(BinaryKind::kMul, swapped, sines));
  return rewriter.reshape_to(sum, rewriter.shape_of(x));
}

}  // namespace

bool decompose_attention(Rewriter& rewriter, const Node& node) {
  const auto* op = node.op.as<ops::Attention>();
  if (op == nullptr || !rewriter.is_refused()) return false;
  AttentionParts(rewriter, node, *op).emit();
  return true;
}

bool decompose_rope(Rewriter& rewriter, const Node& node) {
  const auto* op = node.op.as<ops::Rope>();
  const auto is_float32 = [&](ValueId id) { return rewriter.type(id).dtype == DType::kFloat32; };
  if (op == nullptr || !std::ranges::all_of(node.inputs, is_float32) || !rewriter.is_refused()) {
    return false;
  }
  const ValueId x = node.inputs[0];
  const int rank = rewriter.type(x).shape.rank();
  if (rank == Shape::kMaxRank) return false;
  const auto has_rest = [op = *op](auto of) {
    return Integers{op.width_in(of[0]) < of[0].last() ? 1 : 0};
  };
  if (rewriter.assume({x}, has_rest)[0] == 0) {
    turn_rows(rewriter, node, x, op->interleaved);
    return true;
  }
  const auto columns = [&](std::int64_t first, std::int64_t count) {
    Integers begin(static_cast<std::size_t>(rank), 0);
    Integers size(begin.size(), -1);
    begin.back() = first;
    size.back() = count;
    Graph& graph = rewriter.graph();
    return rewriter.emit(ops::Slice{}, {x, graph.add_integers(begin), graph.add_integers(size)},
                         {DType::kFloat32});
  };
  const ValueId turned = turn_rows(rewriter, node, columns(0, op->width), op->interleaved);
  rewriter.emit(ops::Concat{rank - 1}, {turned, columns(op->width, -1)}, {DType::kFloat32});
  return true;
}

}  // namespace neurun::core
