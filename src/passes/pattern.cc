#include "passes/pattern.h"

#include <algorithm>
#include <cmath>

#include "ops/math/reduce.h"
#include "tensor/values.h"

namespace neurun::core::patterns {
namespace {

using ops::BinaryKind;
using ops::UnaryKind;

bool is_number(Rewriter& rewriter, ValueId value) {
  const Value& given = rewriter.graph().value(value);
  return given.constant && given.type.shape.elements() == 1;
}

Pattern in_either_order(BinaryKind kind, const Pattern& a, const Pattern& b) {
  return binary(kind, a, b) | binary(kind, b, a);
}

}  // namespace

Pattern::Pattern(double number)
    : Pattern([number](Rewriter& rewriter, ValueId value) {
        return is_number(rewriter, value) && rewriter.is_weight(value) &&
               std::abs(rewriter.fixed(value)->as<float>()[0] - number) <= 1e-6 * std::abs(number);
      }) {}

Pattern::Pattern(Test test, std::vector<Pattern> inputs)
    : term_(std::make_shared<const Term>(Term{std::move(test), std::move(inputs)})) {}

Pattern Pattern::one_of(std::vector<Pattern> choices, Test test) {
  Pattern pattern(Test{});
  pattern.term_ = std::make_shared<const Term>(Term{std::move(test), std::move(choices), true});
  return pattern;
}

std::optional<Match> Match::of(Rewriter& rewriter, const Pattern& pattern, ValueId value) {
  Match match(rewriter);
  if (!match.bind(pattern, value, [] { return true; })) return std::nullopt;
  return match;
}

bool Match::bind(const Pattern& pattern, ValueId value, Rest rest) {
  const Graph& graph = rewriter_->graph();
  if (value == kOmitted || graph.type(value).dtype != DType::kFloat32) return false;
  if (const ValueId known = (*this)[pattern]; known != kOmitted) return known == value && rest();

  const Pattern::Term& term = *pattern.term_;
  const bool is_operation = !term.is_choice && !term.parts.empty();
  const NodeId maker = graph.producer(value);
  if (is_operation && maker == kNoNode) return false;
  if (term.test && !term.test(*rewriter_, value)) return false;
  if (is_operation && rewriter_->is_pinned(graph.node(maker))) return false;

  bound_.emplace_back(&term, value);
  const auto leads_on = [&](const Pattern& choice) { return bind(choice, value, rest); };
  const std::span<const ValueId> inputs =
      is_operation ? graph.node(maker).inputs : std::span<const ValueId>();
  const bool is_found = term.is_choice ? std::ranges::any_of(term.parts, leads_on)
                                       : bind_each(term.parts, inputs, rest);
  if (!is_found) bound_.pop_back();
  return is_found;
}

bool Match::bind_each(std::span<const Pattern> patterns, std::span<const ValueId> values,
                      Rest rest) {
  if (patterns.empty()) return rest();
  return !values.empty() && bind(patterns[0], values[0], [&] {
    return bind_each(patterns.subspan(1), values.subspan(1), rest);
  });
}

ValueId Match::operator[](const Pattern& part) const {
  for (const auto& [term, value] : bound_) {
    if (term == part.term_.get()) return value;
  }
  return kOmitted;
}

const Node& Match::node(const Pattern& part) const {
  return rewriter_->graph().node(rewriter_->graph().producer((*this)[part]));
}

float Match::number(const Pattern& part) const {
  return rewriter_->fixed((*this)[part])->as<float>()[0];
}

Pattern any() {
  return Pattern([](Rewriter& /*rewriter*/, ValueId /*value*/) { return true; });
}

Pattern number() { return Pattern(is_number); }

Pattern only_here(const Pattern& pattern) {
  return Pattern::one_of({pattern}, [](Rewriter& rewriter, ValueId value) {
    return rewriter.graph().sole_user(value) != kNoNode;
  });
}

Pattern unary(UnaryKind kind, const Pattern& x) {
  return operation<ops::Unary>({x}, [kind](const ops::Unary& op) { return op.kind == kind; });
}

Pattern binary(BinaryKind kind, const Pattern& a, const Pattern& b) {
  return operation<ops::Binary>(
      {a, b}, [kind](const ops::Binary& op) { return op.kind == kind && op.clamp.is_none(); });
}

Pattern operator+(const Pattern& a, const Pattern& b) {
  return in_either_order(BinaryKind::kAdd, a, b);
}

Pattern operator-(const Pattern& a, const Pattern& b) {
  return binary(BinaryKind::kSub, a, b) | (a + unary(UnaryKind::kNeg, b));
}

Pattern operator*(const Pattern& a, const Pattern& b) {
  return in_either_order(BinaryKind::kMul, a, b);
}

Pattern operator/(const Pattern& a, const Pattern& b) { return binary(BinaryKind::kDiv, a, b); }

Pattern product(const Pattern& a, const Pattern& b, const Pattern& c) {
  return Pattern::one_of({a * b * c, a * c * b, b * c * a});
}

Pattern square(const Pattern& x) {
  return Pattern::one_of({unary(UnaryKind::kSquare, x), binary(BinaryKind::kMul, x, x),
                          binary(BinaryKind::kPow, x, 2)});
}

Pattern cube(const Pattern& x) { return binary(BinaryKind::kPow, x, 3) | (square(x) * x); }

Pattern rsqrt(const Pattern& x) {
  return Pattern::one_of({unary(UnaryKind::kRsqrt, x), 1 / unary(UnaryKind::kSqrt, x),
                          binary(BinaryKind::kPow, x, -0.5)});
}

Pattern row_mean(const Pattern& x) {
  const auto is_row_mean = [](Rewriter& rewriter, ValueId value) {
    const Graph& graph = rewriter.graph();
    const Node& node = graph.node(graph.producer(value));
    const auto* reduce = node.op.as<ops::Reduce>();
    if (reduce == nullptr || reduce->kind != ops::ReduceKind::kMean || !reduce->keep_dims ||
        node.inputs.size() < 2) {
      return false;
    }
    const std::optional<TensorView> axes = rewriter.fixed(node.inputs[1]);
    const int rank = graph.type(value).shape.rank();
    return axes && axes->size() == 1 && rank > 0 &&
           resolve_axis(read_integers(*axes)[0], rank) == rank - 1;
  };
  return Pattern(is_row_mean, {x});
}

}  // namespace neurun::core::patterns
