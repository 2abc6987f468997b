// Two products with a softmax between them. Converters put factors, masks and reshapes around that
// in every order, so this follows the chain back rather than matching fixed patterns.
#include "ops/nn/attention.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <ranges>

#include "ops/math/compare.h"
#include "ops/nn/matmul.h"
#include "ops/nn/softmax.h"
#include "ops/tensor/rearrange.h"
#include "passes/fusions/head_operands.h"
#include "passes/fusions/steps_back.h"
#include "passes/rules.h"

namespace neurun::core {
namespace {

/// The maker of a value that only one node reads.
const Node* maker_for_one(const Rewriter& rewriter, ValueId value) {
  return rewriter.graph().sole_user(value) != kNoNode ? maker_of(rewriter, value) : nullptr;
}

ValueId behind_own_reshapes(const Rewriter& rewriter, ValueId value) {
  while (is_reshape(rewriter, maker_for_one(rewriter, value))) {
    value = maker_of(rewriter, value)->inputs[0];
  }
  return value;
}

/// A constant side is packed once as a layer's weights, which is faster.
bool is_product_of_activations(const Graph& graph, const Node& node) {
  const auto* op = node.op.as<ops::BatchMatMul>();
  return op != nullptr && !op->transpose_a && std::ranges::all_of(node.inputs, [&](ValueId id) {
           return id != kOmitted && !graph.value(id).constant &&
                  graph.type(id).dtype == DType::kFloat32 && graph.type(id).shape.rank() >= 2;
         });
}

/// The x of select(x != x, 0, x), which PyTorch writes after a softmax, if nothing else reads it.
ValueId guarded_against_nan(Rewriter& rewriter, ValueId value) {
  const Graph& graph = rewriter.graph();
  const Node* select = maker_for_one(rewriter, value);
  if (select == nullptr || !select->op.is<ops::Select>() ||
      graph.producer(select->inputs[0]) == kNoNode) {
    return kOmitted;
  }
  const Node& test = graph.node(graph.producer(select->inputs[0]));
  const auto* compare = test.op.as<ops::Compare>();
  const ValueId x = select->inputs[2];
  const bool is_guard = compare != nullptr && compare->kind == ops::CompareKind::kNotEqual &&
                        test.inputs == std::vector{x, x} && graph.users(x).size() == 3 &&
                        !graph.is_output(x) && graph.type(x) == graph.type(value) &&
                        single_number(rewriter, select->inputs[1]) == 0 &&
                        rewriter.fixed(select->inputs[1]);
  return is_guard ? x : kOmitted;
}

/// What happens to the products of queries and keys before the softmax.
class ScoreSteps {
 public:
  explicit ScoreSteps(Rewriter& rewriter) : rewriter_(rewriter) {}

  /// Whether the value comes from such a product.
  bool trace(ValueId value) {
    constexpr std::size_t kMostSteps = 10;
    const Node* node = maker_for_one(rewriter_, value);
    if (node == nullptr || steps_.size() == kMostSteps) return false;
    if (is_product_of_activations(rewriter_.graph(), *node)) {
      products_ = value;
      return true;
    }
    const auto leads_on = [&](ValueId earlier, Step step) {
      step.result = value;
      steps_.push_back(step);
      const bool is_found = trace(earlier);
      if (!is_found) steps_.pop_back();
      return is_found;
    };
    const std::vector<ValueId>& inputs = node->inputs;
    if (is_reshape(rewriter_, node)) return leads_on(inputs[0], {});
    if (is_unary(rewriter_, node, ops::UnaryKind::kTanh))
      return leads_on(inputs[0], {.caps = true});
    if (const std::optional<Scaling> scaling = scaling_of(rewriter_, node)) {
      return leads_on(scaling->operand, {.number = scaling->number, .factor = scaling->factor});
    }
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

  [[nodiscard]] ValueId products() const { return products_; }

  /// Sets the scale and the cap. False if the operation cannot take these steps.
  bool describe(float beta, ops::Attention& op) const {
    bool is_masked = false;
    float factor = 1;
    for (const Step& step : steps_ | std::views::reverse) {
      if (step.number != kOmitted && !rewriter_.fixed(step.number)) return false;
      if ((is_masked && (step.caps || step.factor != 1)) || (step.caps && op.cap > 0)) return false;
      if (step.caps) op.cap = std::exchange(factor, 1);
      if (step.caps && !(op.cap > 0)) return false;
      factor *= step.factor;
      is_masked = is_masked || step.mask != kOmitted;
    }
    factor *= beta;
    // What came before the tanh is scale / cap.
    op.scale = op.cap > 0 ? op.cap * factor : factor;
    if (op.cap > 0) op.cap = factor;
    return std::isnormal(op.scale) && std::isnormal(factor) && factor > 0 &&
           (!is_masked || beta == 1);
  }

  /// The scores in the shape that the last mask was applied to.
  [[nodiscard]] ValueId frame() const {
    const auto last =
        std::ranges::find_if(steps_, [](const Step& step) { return step.mask != kOmitted; });
    return last != steps_.end() ? last->result : products_;
  }

  /// Whether every step has the same rows of scores, and the frame suits all the masks. `others`
  /// are later values with those rows.
  [[nodiscard]] bool fit(ValueId frame, std::vector<ValueId> others) const {
    others.insert(others.end(), {products_, frame});
    for (const Step& step : steps_) {
      others.push_back(step.result);
      if (step.mask == kOmitted || step.result == frame) continue;
      const bool suits = holds_for_shapes(rewriter_, {step.mask, step.result, frame}, [](auto of) {
        const auto* first =
            std::ranges::find_if(of[0], [](std::int64_t extent) { return extent != 1; });
        const std::ptrdiff_t axes = of[0].end() - first;
        return of[0].rank() <= of[2].rank() &&
               std::equal(of[1].end() - axes, of[1].end(), of[2].end() - axes);
      });
      if (!suits) return false;
    }
    return holds_for_shapes(rewriter_, std::move(others), [](auto of) {
      return std::ranges::all_of(of, [&](const Shape& shape) {
        return shape.rank() >= 2 && shape.last() == of[0].last() &&
               shape.elements() == of[0].elements();
      });
    });
  }

  /// The sum of all the masks, or kOmitted.
  [[nodiscard]] ValueId emit_mask() const {
    const auto count =
        std::ranges::count_if(steps_, [](const Step& step) { return step.mask != kOmitted; });
    const TensorType real{DType::kFloat32};
    const auto number = [&](float value) {
      return rewriter_.graph().add_constant<float>(real, std::array{value});
    };
    ValueId sum = kOmitted;
    for (const Step& step : steps_ | std::views::reverse) {
      if (step.mask == kOmitted) continue;
      if (step.number == kOmitted) {
        sum = sum == kOmitted
                  ? step.mask
                  : rewriter_.emit(ops::Binary{ops::BinaryKind::kAdd}, {sum, step.mask}, real);
        continue;
      }
      // Where it hides a whole row, the scores have to drown.
      const float given = single_number(rewriter_, step.number).value_or(0);
      const ValueId hidden =
          number(count == 1 ? std::min(given, std::numeric_limits<float>::lowest()) : given);
      const ValueId seen = sum != kOmitted ? sum : number(0);
      sum = rewriter_.emit(
          ops::Select{}, {step.mask, step.hides_if ? hidden : seen, step.hides_if ? seen : hidden},
          real);
    }
    return sum;
  }

 private:
  /// With a mask and a number, that takes the place of the scores where the mask equals `hides_if`.
  struct Step {
    ValueId mask = kOmitted;
    ValueId number = kOmitted;
    float factor = 1;
    bool caps = false;
    bool hides_if = false;
    ValueId result = kOmitted;
  };

  Rewriter& rewriter_;
  /// The last comes first.
  std::vector<Step> steps_;
  ValueId products_ = kOmitted;
};

/// The queries as they were before batches and heads became one axis, or else kOmitted.
ValueId queries_by_head(Rewriter& rewriter, ValueId queries) {
  const Node* node = maker_of(rewriter, queries);
  if (const std::optional<Scaling> scaling = scaling_of(rewriter, node)) {
    node = maker_of(rewriter, scaling->operand);
  }
  const bool is_flattened = is_reshape(rewriter, node) &&
                            holds_for_shapes(rewriter, {queries, node->inputs[0]}, [](auto of) {
                              return of[0].rank() == 3 && of[1].rank() == 4 &&
                                     of[0][1] == of[1][2] && of[0][2] == of[1][3];
                            });
  return is_flattened ? node->inputs[0] : kOmitted;
}

bool fuse_products(Rewriter& rewriter, const Node& node) {
  const Graph& graph = rewriter.graph();
  if (!is_product_of_activations(graph, node) || maker_of(rewriter, node.outputs[0]) == nullptr) {
    return false;
  }
  const ValueId shares = behind_own_reshapes(rewriter, node.inputs[0]);
  const ValueId guarded = guarded_against_nan(rewriter, shares);
  const Node* weigher =
      guarded != kOmitted ? maker_of(rewriter, guarded) : maker_for_one(rewriter, shares);
  const auto* softmax = weigher != nullptr ? weigher->op.as<ops::Softmax>() : nullptr;
  const int rank = graph.type(shares).shape.rank();
  ScoreSteps steps(rewriter);
  ops::Attention op{.zeroed = guarded != kOmitted ? ops::ZeroedQueries::kAllNan
                                                  : ops::ZeroedQueries::kNone};
  if (softmax == nullptr || softmax->log || rank < 2 ||
      resolve_axis(softmax->axis, rank) != rank - 1 || !steps.trace(weigher->inputs[0]) ||
      !steps.describe(softmax->beta, op) || !steps.fit(steps.frame(), {node.inputs[0]})) {
    return false;
  }

  const Node first = graph.node(graph.producer(steps.products()));
  ValueId frame = steps.frame();
  if (frame == steps.products()) {
    const ValueId by_head = queries_by_head(rewriter, first.inputs[0]);
    if (by_head != kOmitted) frame = by_head;
  }
  const auto unless_framed = [&](ValueId scores, ValueId product) {
    return have_same_shape(rewriter, scores, frame) && frame == steps.frame() ? kOmitted : product;
  };
  using Role = ProductOperand::Role;
  const ValueId products = unless_framed(steps.products(), steps.products());
  const ValueId results = unless_framed(node.inputs[0], node.inputs[0]);
  const std::array<ProductOperand, 3> operands{
      {{Role::kQuery, first.inputs[0], false, frame, products},
       {Role::kKey, first.inputs[1], !first.op.as<ops::BatchMatMul>()->transpose_b, frame,
        products},
       {Role::kValue, node.inputs[1], node.op.as<ops::BatchMatMul>()->transpose_b, frame,
        results}}};
  if (!std::ranges::all_of(operands,
                           [&](const auto& each) { return fits_frame(rewriter, each); })) {
    return false;
  }
  const HeadOperand query = head_operand(rewriter, operands[0], op.scale);
  const HeadOperand key = head_operand(rewriter, operands[1], op.scale);
  const HeadOperand value = head_operand(rewriter, operands[2], op.scale);
  op.query = query.axes;
  op.key = key.axes;
  op.value = value.axes;
  const ValueId result = rewriter.emit(op, {query.value, key.value, value.value, steps.emit_mask()},
                                       rewriter.type(node.outputs[0]));
  if (results != kOmitted) rewriter.reshape_to(result, rewriter.shape_of(rewriter.old_output()));
  return true;
}

bool absorb_transpose(Rewriter& rewriter, const Node& node) {
  const ValueId fused = behind_own_reshapes(rewriter, node.inputs[0]);
  const Node* maker = maker_for_one(rewriter, fused);
  if (maker == nullptr || !maker->op.is<ops::Attention>() || rewriter.is_pinned(node)) return false;
  const Node before = *maker;
  const TensorType out = rewriter.type(node.outputs[0]);
  ops::Attention op = *before.op.as<ops::Attention>();
  if (op.output != ops::HeadAxes::kHeadsFirst || out.shape.rank() < 3 ||
      transpose_order(rewriter, rewriter.graph().producer(node.outputs[0])) !=
          ops::head_order(ops::HeadAxes::kTokensFirst, out.shape.rank()) ||
      !have_same_shape(rewriter, fused, node.inputs[0])) {
    return false;
  }
  op.output = ops::HeadAxes::kTokensFirst;
  rewriter.emit(op, before.inputs, out);
  return true;
}

}  // namespace

bool fuse_attention(Rewriter& rewriter, const Node& node) {
  return node.op.is<ops::Transpose>() ? absorb_transpose(rewriter, node)
                                      : fuse_products(rewriter, node);
}

}  // namespace neurun::core
