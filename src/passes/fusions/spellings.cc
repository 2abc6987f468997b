// Detours that converters take, written as the other rules expect them.
#include <algorithm>
#include <cmath>
#include <ranges>

#include "ops/convert/convert.h"
#include "ops/math/reduce.h"
#include "passes/fusions/steps_back.h"
#include "passes/rules.h"
#include "tensor/values.h"

namespace neurun::core {
namespace {

/// Null unless the node reduces the last axis of float32 rows.
const ops::Reduce* row_reduction(Rewriter& rewriter, const Node* node) {
  const auto* reduce = node != nullptr ? node->op.as<ops::Reduce>() : nullptr;
  if (reduce == nullptr || node->inputs.size() < 2 || node->inputs[1] == kOmitted) return nullptr;
  const TensorType rows = rewriter.type(node->inputs[0]);
  const int rank = rows.shape.rank();
  const std::optional<TensorView> axes = rewriter.fixed(node->inputs[1]);
  const bool is_of_rows = rows.dtype == DType::kFloat32 && rank > 0 && axes && axes->size() == 1 &&
                          resolve_axis(read_integers(*axes)[0], rank) == rank - 1;
  return is_of_rows ? reduce : nullptr;
}

/// A row's sum over its length.
bool respell_mean(Rewriter& rewriter, const Node& node) {
  const std::optional<Scaling> scaling = scaling_of(rewriter, &node);
  const Node* sum = scaling ? maker_of(rewriter, scaling->operand) : nullptr;
  const ops::Reduce* reduce = row_reduction(rewriter, sum);
  if (!scaling || reduce == nullptr || reduce->kind != ops::ReduceKind::kSum ||
      !rewriter.is_weight(scaling->number) ||
      rewriter.graph().sole_user(scaling->operand) == kNoNode ||
      rewriter.type(scaling->operand) != rewriter.type(node.outputs[0]) ||
      !holds_for_shapes(rewriter, {sum->inputs[0]}, [factor = double{scaling->factor}](auto of) {
        return std::abs(static_cast<double>(of[0].last()) * factor - 1) < 2e-7;
      })) {
    return false;
  }
  rewriter.emit(ops::Reduce{ops::ReduceKind::kMean, reduce->keep_dims}, sum->inputs,
                rewriter.type(node.outputs[0]));
  return true;
}

/// A reshape that gives back the axis which a mean has dropped, perhaps some steps later.
bool respell_kept_axis(Rewriter& rewriter, const Node& node) {
  constexpr std::size_t kMostSteps = 3;
  if (!is_reshape(rewriter, &node) || rewriter.type(node.outputs[0]).shape.last() != 1)
    return false;
  std::vector<Node> steps;
  const Node* earlier = maker_of(rewriter, node.inputs[0]);
  const auto is_plain_step = [&] {
    const bool adds_number = is_binary(rewriter, earlier, ops::BinaryKind::kAdd) &&
                             rewriter.type(earlier->inputs[1]).shape.rank() <= 1 &&
                             single_number(rewriter, earlier->inputs[1]);
    return adds_number || is_unary(rewriter, earlier, ops::UnaryKind::kRsqrt) ||
           is_unary(rewriter, earlier, ops::UnaryKind::kSqrt);
  };
  for (; steps.size() < kMostSteps && is_plain_step();
       earlier = maker_of(rewriter, earlier->inputs[0])) {
    steps.push_back(*earlier);
  }
  const ops::Reduce* reduce = row_reduction(rewriter, earlier);
  if (reduce == nullptr || reduce->keep_dims || reduce->kind != ops::ReduceKind::kMean ||
      rewriter.graph().sole_user(earlier->outputs[0]) == kNoNode ||
      !holds_for_shapes(rewriter, {earlier->inputs[0], node.outputs[0]}, [](auto of) {
        return of[0].rank() == of[1].rank() &&
               std::equal(of[0].begin(), of[0].end() - 1, of[1].begin());
      })) {
    return false;
  }
  const TensorType out = rewriter.type(node.outputs[0]);
  ValueId value = rewriter.emit(ops::Reduce{reduce->kind, true}, earlier->inputs, out);
  for (Node& step : steps | std::views::reverse) {
    step.inputs[0] = value;
    value = rewriter.emit_for(step, out);
  }
  return true;
}

/// Whether any or all of one boolean hold, as in the check of a gather's indexes.
bool respell_lone_truth(Rewriter& rewriter, const Node& node) {
  const auto* reduce = node.op.as<ops::Reduce>();
  const auto keeps_all = [](auto of) { return of[0].elements() == of[1].elements(); };
  if (reduce == nullptr || rewriter.type(node.inputs[0]).dtype != DType::kBool ||
      rewriter.is_pinned(node) || !rewriter.is_refused() ||
      !holds_for_shapes(rewriter, {node.inputs[0], rewriter.old_output()}, keeps_all)) {
    return false;
  }
  rewriter.reshape_to(node.inputs[0], rewriter.shape_of(rewriter.old_output()));
  return true;
}

/// One integer times zero, in any type.
bool is_always_zero(const Rewriter& rewriter, ValueId value) {
  const Graph& graph = rewriter.graph();
  while (graph.producer(value) != kNoNode && graph.type(value).shape.elements() == 1 &&
         !graph.type(value).is_quantized()) {
    const Node& node = graph.node(graph.producer(value));
    const auto* binary = node.op.as<ops::Binary>();
    if (binary != nullptr && binary->kind == ops::BinaryKind::kMul && binary->clamp.is_none()) {
      return is_integer(graph.type(value).dtype) &&
             std::ranges::any_of(node.inputs, [&](ValueId id) {
               return rewriter.is_weight(id) && read_integers(graph.value(id).view())[0] == 0;
             });
    }
    if (!node.op.keeps_bytes() && !node.op.is<ops::Cast>()) return false;
    value = node.inputs[0];
  }
  return false;
}

/// Such a term keeps an input in a composite whose formula has no use for it.
bool drop_zero_term(Rewriter& rewriter, const Node& node) {
  if (!is_binary(rewriter, &node, ops::BinaryKind::kAdd)) return false;
  for (const std::size_t side : {0, 1}) {
    if (is_always_zero(rewriter, node.inputs[side])) {
      rewriter.reshape_to(node.inputs[1 - side], rewriter.shape_of(rewriter.old_output()));
      return true;
    }
  }
  return false;
}

}  // namespace

bool respell(Rewriter& rewriter, const Node& node) {
  if (respell_lone_truth(rewriter, node)) return true;
  return maker_of(rewriter, node.outputs[0]) != nullptr &&
         (respell_mean(rewriter, node) || respell_kept_axis(rewriter, node) ||
          drop_zero_term(rewriter, node));
}

}  // namespace neurun::core
