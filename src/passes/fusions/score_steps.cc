#include "passes/fusions/score_steps.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <ranges>

#include "ops/math/compare.h"
#include "ops/nn/matmul.h"
#include "passes/fusions/steps_back.h"

namespace neurun::core {

bool is_product_of_activations(const Graph& graph, const Node& node) {
  const auto* op = node.op.as<ops::BatchMatMul>();
  return op != nullptr && !op->transpose_a && std::ranges::all_of(node.inputs, [&](ValueId id) {
           return id != kOmitted && !graph.value(id).constant &&
                  graph.type(id).dtype == DType::kFloat32 && graph.type(id).shape.rank() >= 2;
         });
}

bool ScoreSteps::trace(ValueId value, ValueId turned) {
  constexpr std::size_t kMostSteps = 10;
  const Graph& graph = rewriter_.graph();
  const Node* node = maker_for_one(rewriter_, value);
  if (node == nullptr || steps_.size() == kMostSteps) return false;
  const int rank = graph.type(value).shape.rank();
  const ValueId upright = turned != kOmitted ? turned : value;
  if (is_product_of_activations(graph, *node)) {
    products_ = upright;
    multiplied_ = value;
    return rank == graph.type(upright).shape.rank();
  }
  const auto leads_on = [&](ValueId earlier, Step step) {
    step.result = upright;
    steps_.push_back(step);
    const bool is_found = trace(earlier, turned);
    if (!is_found) steps_.pop_back();
    return is_found;
  };
  const std::vector<ValueId>& inputs = node->inputs;
  if (is_unary(rewriter_, node, ops::UnaryKind::kTanh)) return leads_on(inputs[0], {.caps = true});
  if (const std::optional<Scaling> scaling = scaling_of(rewriter_, node)) {
    return leads_on(scaling->operand, {.number = scaling->number, .factor = scaling->factor});
  }
  if (turned != kOmitted || rank < 2) return false;
  if (const std::optional<Integers> order = transpose_order(rewriter_, graph.producer(value))) {
    return order == ops::head_order(ops::HeadAxes::kDepthFirst, rank) && trace(inputs[0], value);
  }
  if (is_reshape(rewriter_, node)) return leads_on(inputs[0], {});
  if (is_binary(rewriter_, node, ops::BinaryKind::kAdd)) {
    return leads_on(inputs[0], {.mask = inputs[1]}) || leads_on(inputs[1], {.mask = inputs[0]});
  }
  const auto* select = node->op.as<ops::Select>();
  const auto hides_with = [&](std::size_t side) {
    return single_number(rewriter_, inputs[side]).value_or(0) <= ops::Attention::kHiding &&
           leads_on(inputs[3 - side],
                    {.mask = inputs[0], .number = inputs[side], .hides_if = side == 1});
  };
  return select != nullptr && !select->rows && (hides_with(1) || hides_with(2));
}

ValueId ScoreSteps::frame() const {
  const auto last = std::ranges::find_if(steps_, &Step::has_mask);
  return last != steps_.end() ? last->result : products_;
}

bool ScoreSteps::hides_what_is_zeroed(const Node& select) const {
  if (std::ranges::count_if(steps_, &Step::has_mask) != 1) return false;
  const Step& step = *std::ranges::find_if(steps_, &Step::has_mask);
  const ValueId zero = select.inputs[step.hides_if ? 1 : 2];
  return step.mask == select.inputs[0] && !select.op.as<ops::Select>()->rows &&
         single_number(rewriter_, zero) == 0 && rewriter_.fixed(zero) &&
         have_same_shape(rewriter_, step.result, select.outputs[0]);
}

bool ScoreSteps::describe(float beta, ops::Attention& op) const {
  bool is_masked = false;
  std::optional<float> before_tanh;
  float factor = 1;
  for (const Step& step : steps_ | std::views::reverse) {
    if (step.number != kOmitted && !rewriter_.fixed(step.number)) return false;
    if ((is_masked && (step.caps || step.factor != 1)) || (step.caps && before_tanh)) return false;
    if (step.caps) before_tanh = std::exchange(factor, 1);
    factor *= step.factor;
    is_masked = is_masked || step.has_mask();
  }
  factor *= beta;
  op.scale = before_tanh.value_or(1) * factor;
  op.cap = before_tanh ? factor : 0;
  return std::isnormal(op.scale) && op.scale > 0 && std::isnormal(factor) && factor > 0 &&
         (!is_masked || beta == 1);
}

bool ScoreSteps::fit(ValueId weights) const {
  // Of a mask, the scores that it was applied to, and the frame.
  const auto lies_alike = [](auto of) {
    const auto* first =
        std::ranges::find_if(of[0], [](std::int64_t extent) { return extent != 1; });
    const std::ptrdiff_t axes = of[0].end() - first;
    return of[0].rank() <= of[2].rank() &&
           std::equal(of[1].end() - axes, of[1].end(), of[2].end() - axes);
  };
  std::vector<ValueId> all{weights, products_};
  for (const Step& step : steps_) {
    all.push_back(step.result);
    if (step.has_mask() && step.result != frame() &&
        !holds_for_shapes(rewriter_, {step.mask, step.result, frame()}, lies_alike)) {
      return false;
    }
  }
  return holds_for_shapes(rewriter_, std::move(all), [](auto of) {
    return std::ranges::all_of(of, [&](const Shape& shape) {
      return shape.rank() >= 2 && shape.last() == of[0].last() &&
             shape.elements() == of[0].elements();
    });
  });
}

ValueId ScoreSteps::emit_mask(bool blinds) const {
  const TensorType real{DType::kFloat32};
  const auto number = [&](float value) {
    return rewriter_.graph().add_constant<float>(real, std::array{value});
  };
  // Where the only mask hides a whole row, the scores have to drown.
  float highest = blinds ? -HUGE_VALF : std::numeric_limits<float>::lowest();
  if (std::ranges::count_if(steps_, &Step::has_mask) > 1) highest = 0;
  ValueId sum = kOmitted;
  for (const Step& step : steps_ | std::views::reverse | std::views::filter(&Step::has_mask)) {
    if (step.number != kOmitted) {
      std::vector inputs{
          step.mask, sum != kOmitted ? sum : number(0),
          number(std::min(single_number(rewriter_, step.number).value_or(0), highest))};
      if (step.hides_if) std::swap(inputs[1], inputs[2]);
      sum = rewriter_.emit(ops::Select{}, std::move(inputs), real);
    } else if (sum != kOmitted) {
      sum = rewriter_.emit(ops::Binary{ops::BinaryKind::kAdd}, {sum, step.mask}, real);
    } else {
      sum = step.mask;
    }
  }
  return sum;
}

}  // namespace neurun::core
