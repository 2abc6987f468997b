// Rotary embeddings, as a sum of two products or as two halves that are joined.
#include "ops/nn/rope.h"

#include <algorithm>
#include <array>

#include "ops/tensor/gather.h"
#include "ops/tensor/join.h"
#include "ops/tensor/rearrange.h"
#include "ops/tensor/slice.h"
#include "passes/fusions/steps_back.h"
#include "passes/rules.h"
#include "tensor/values.h"

namespace neurun::core {
namespace {

using ValuePair = std::array<ValueId, 2>;

/// Which elements of each row a node's output holds, if it takes from all the rows.
std::optional<ops::AxisRun> columns_taken(Rewriter& rewriter, const Node& node, ValueId output) {
  const Shape from = rewriter.type(node.inputs[0]).shape;
  const auto is_last = [&](std::int64_t axis) {
    return resolve_axis(axis, from.rank()) == from.rank() - 1;
  };
  const std::int64_t half = from.last() / 2;
  const std::int64_t place = output == node.outputs[0] ? 0 : 1;
  if (const auto* unpack = node.op.as<ops::Unpack>(); unpack != nullptr && is_last(unpack->axis)) {
    return ops::AxisRun{place, 1, 1};
  }
  if (node.op.is<ops::Split>() && node.outputs.size() == 2 &&
      rewriter.type(output).shape.last() == half) {
    return ops::AxisRun{place * half, 1, half};
  }
  const auto* gather = node.op.as<ops::Gather>();
  const auto* strided = node.op.as<ops::StridedSlice>();
  if (gather != nullptr
          ? !is_last(gather->axis) || rewriter.type(node.inputs[1]).shape.elements() != 1
          : strided == nullptr && !node.op.is<ops::Slice>()) {
    return std::nullopt;
  }
  std::vector<Integers> lists;
  for (const ValueId id : std::span(node.inputs).subspan(1)) {
    const std::optional<TensorView> list = rewriter.fixed(id);
    if (!list) return std::nullopt;
    lists.push_back(read_integers(*list));
  }
  if (gather != nullptr) return ops::AxisRun{lists[0][0], 1, 1};
  const std::vector<ops::AxisRun> runs = strided != nullptr
                                             ? strided->runs(from, lists[0], lists[1], lists[2])
                                             : ops::Slice::runs(from, lists[0], lists[1]);
  const bool goes_forward =
      std::ranges::all_of(runs, [](const ops::AxisRun& run) { return run.step > 0; });
  return goes_forward && !runs.empty() ? std::optional(runs.back()) : std::nullopt;
}

/// A tensor whose rows are pairs.
struct RopePairs {
  ValueId source;
  bool is_interleaved;
  /// Whether it is [..., pairs, 2].
  bool has_pair_axis;
  bool operator==(const RopePairs&) const = default;
};

/// What the value holds the first or the second element of each pair of.
std::optional<RopePairs> pairs_with_member(Rewriter& rewriter, ValueId value, std::int64_t member) {
  const ValueId taken = behind_reshapes(rewriter, value);
  const Node* node = maker_of(rewriter, taken);
  if (node == nullptr || node->inputs.empty() || node->inputs[0] == kOmitted) return std::nullopt;
  const ValueId source = node->inputs[0];
  const TensorType whole = rewriter.type(source);
  if (whole.dtype != DType::kFloat32 ||
      whole.shape.elements() != 2 * rewriter.type(value).shape.elements()) {
    return std::nullopt;
  }
  const std::int64_t width = whole.shape.last();
  const std::optional<ops::AxisRun> run = columns_taken(rewriter, *node, taken);
  const bool has_pair_axis = width == 2 && rewriter.type(value).shape.rank() < whole.shape.rank();
  const bool is_interleaved = has_pair_axis || (run && run->step == 2);
  if (!run || 2 * run->count != width || run->step > 2 ||
      run->start != member * (is_interleaved ? 1 : run->count)) {
    return std::nullopt;
  }
  const bool fits = holds_for_shapes(rewriter, {value, source}, [=](auto of) {
    Shape shape = of[1];
    shape[shape.rank() - 1] /= 2;
    if (has_pair_axis) shape.erase(shape.rank() - 1);
    return shape.rank() > 0 && of[1].last() == width && of[0] == shape;
  });
  return fits ? std::optional(RopePairs{source, is_interleaved, has_pair_axis}) : std::nullopt;
}

std::optional<RopePairs> pairs_of(Rewriter& rewriter, ValueId first, ValueId second) {
  const std::optional<RopePairs> pairs = pairs_with_member(rewriter, first, 0);
  return pairs && pairs == pairs_with_member(rewriter, second, 1) ? pairs : std::nullopt;
}

/// Two tensors that are joined along the last axis.
struct RopeParts {
  ValuePair parts;
  bool is_interleaved;
};

std::optional<RopeParts> parts_joined_by(const Rewriter& rewriter, const Node* node) {
  if (node == nullptr || node->inputs.size() != 2) return std::nullopt;
  const auto* concat = node->op.as<ops::Concat>();
  const auto* pack = node->op.as<ops::Pack>();
  const int rank = rewriter.type(node->outputs[0]).shape.rank();
  if ((concat == nullptr && pack == nullptr) ||
      resolve_axis(concat != nullptr ? concat->axis : pack->axis, rank) != rank - 1) {
    return std::nullopt;
  }
  const ValuePair parts{node->inputs[0], node->inputs[1]};
  const auto is_column = [&](ValueId id) {
    return rewriter.type(id).shape.last() == 1 && is_reshape(rewriter, maker_of(rewriter, id));
  };
  if (pack != nullptr || !std::ranges::all_of(parts, is_column))
    return RopeParts{parts, pack != nullptr};
  return RopeParts{{behind_reshapes(rewriter, parts[0]), behind_reshapes(rewriter, parts[1])},
                   true};
}

/// Both ways round. None unless such a node makes the value.
std::vector<ValuePair> operands_of(const Rewriter& rewriter, ValueId value, ops::BinaryKind kind) {
  const Node* node = maker_of(rewriter, value);
  if (!is_binary(rewriter, node, kind)) return {};
  return {{node->inputs[0], node->inputs[1]}, {node->inputs[1], node->inputs[0]}};
}

/// Calls `test` with each way to read the value as a * b + c * d, or with a minus, until it holds.
bool any_two_products(const Rewriter& rewriter, ValueId value, ops::BinaryKind kind,
                      FunctionRef<bool(ValuePair, ValuePair)> test) {
  std::vector<ValuePair> terms = operands_of(rewriter, value, kind);
  if (kind == ops::BinaryKind::kSub && !terms.empty()) terms.pop_back();
  for (const auto& [first, second] : terms) {
    for (const ValuePair& a : operands_of(rewriter, first, ops::BinaryKind::kMul)) {
      for (const ValuePair& b : operands_of(rewriter, second, ops::BinaryKind::kMul)) {
        if (test(a, b)) return true;
      }
    }
  }
  return false;
}

ValueId negated_in(const Rewriter& rewriter, ValueId value) {
  const Node* node = maker_of(rewriter, value);
  if (is_unary(rewriter, node, ops::UnaryKind::kNeg)) return node->inputs[0];
  const std::optional<Scaling> scaling = scaling_of(rewriter, node);
  return scaling && scaling->factor == -1 && rewriter.is_weight(scaling->number) ? scaling->operand
                                                                                 : kOmitted;
}

/// If the input is transposed, so is the result instead, which brings that nearer to its inverse.
ValueId emit_rope(Rewriter& rewriter, ValueId x, ValuePair tables, bool is_interleaved) {
  const Integers order =
      transpose_order(rewriter, rewriter.graph().producer(x)).value_or(Integers());
  const int rank = static_cast<int>(order.size());
  const auto untransposed = [order, rank](auto of) {
    Integers shape(order.size(), 1);
    for (int axis = 1; axis <= of[0].rank(); ++axis)
      shape[order[rank - axis]] = of[0][of[0].rank() - axis];
    return shape;
  };
  const auto stays_in_order = [&](ValueId table) {
    const Shape shape = rewriter.type(table).shape;
    Integers places;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (shape[axis] != 1) places.push_back(order[rank - shape.rank() + axis]);
    }
    return std::ranges::is_sorted(places);
  };
  const bool moves_up = rank > 0 && order.back() == rank - 1 && maker_of(rewriter, x) != nullptr &&
                        std::ranges::all_of(tables, stays_in_order);
  if (moves_up) {
    x = maker_of(rewriter, x)->inputs[0];
    for (ValueId& table : tables)
      table = rewriter.reshape_to(table, rewriter.from_shapes({table}, untransposed));
  }
  const ValueId turned =
      rewriter.emit(ops::Rope{is_interleaved}, {x, tables[0], tables[1]}, {DType::kFloat32});
  return moves_up ? rewriter.move_with(ops::Transpose{}, turned, order) : turned;
}

/// x * cosines + joined(-q, p) * sines.
bool fuse_turned_sum(Rewriter& rewriter, ValueId result) {
  return any_two_products(
      rewriter, result, ops::BinaryKind::kAdd, [&](ValuePair kept, ValuePair turned) {
        const ValueId x = kept[0];
        const auto joined =
            parts_joined_by(rewriter, maker_of(rewriter, behind_reshapes(rewriter, turned[0])));
        const ValueId second = joined ? negated_in(rewriter, joined->parts[0]) : kOmitted;
        if (!joined || second == kOmitted) return false;
        const std::optional<RopePairs> pairs = pairs_of(rewriter, joined->parts[1], second);
        if (!pairs || pairs->is_interleaved != joined->is_interleaved ||
            (pairs->has_pair_axis
                 ? behind_reshapes(rewriter, pairs->source) != behind_reshapes(rewriter, x)
                 : pairs->source != x) ||
            !holds_for_shapes(rewriter, {x, turned[0], result}, [](auto of) {
              return of[0] == of[1] && of[0] == of[2] && of[0].last() % 2 == 0;
            })) {
          return false;
        }
        emit_rope(rewriter, x, {turned[1], kept[1]}, pairs->is_interleaved);
        return true;
      });
}

/// joined(p * cosines - q * sines, q * cosines + p * sines).
bool fuse_turned_parts(Rewriter& rewriter, const Node& node) {
  const std::optional<RopeParts> joined = parts_joined_by(rewriter, &node);
  if (!joined) return false;
  return any_two_products(
      rewriter, joined->parts[0], ops::BinaryKind::kSub, [&](ValuePair p, ValuePair q) {
        const auto is_other_part = [&](ValuePair a, ValuePair b) {
          return a == ValuePair{q[0], p[1]} && b == ValuePair{p[0], q[1]};
        };
        if (!any_two_products(rewriter, joined->parts[1], ops::BinaryKind::kAdd, is_other_part))
          return false;
        const std::optional<RopePairs> pairs = pairs_of(rewriter, p[0], q[0]);
        if (!pairs || pairs->is_interleaved != joined->is_interleaved ||
            !have_same_shape(rewriter, p[0], joined->parts[0])) {
          return false;
        }
        ValueId x = pairs->source;
        if (pairs->has_pair_axis) {
          x = rewriter.reshape_to(x, rewriter.from_shapes({p[0]}, [](auto of) {
            Integers shape(of[0].begin(), of[0].end());
            shape.back() *= 2;
            return shape;
          }));
        }
        const ValueId turned = emit_rope(rewriter, x, {q[1], p[1]}, pairs->is_interleaved);
        if (pairs->is_interleaved)
          rewriter.reshape_to(turned, rewriter.shape_of(rewriter.old_output()));
        return true;
      });
}

}  // namespace

bool fuse_rope(Rewriter& rewriter, const Node& node) {
  if (maker_of(rewriter, node.outputs[0]) == nullptr) return false;
  return node.op.is<ops::Binary>() ? fuse_turned_sum(rewriter, node.outputs[0])
                                   : fuse_turned_parts(rewriter, node);
}

}  // namespace neurun::core
