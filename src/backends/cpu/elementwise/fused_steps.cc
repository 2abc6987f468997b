#include "backends/cpu/elementwise/fused_steps.h"

#include <algorithm>
#include <cmath>

#include "backends/cpu/numbers.h"
#include "ops/convert/convert.h"
#include "ops/math/binary.h"
#include "ops/math/unary.h"

namespace neurun::core::cpu {
namespace {

DType result_type(const Graph& graph, const Node& node) {
  return graph.type(node.outputs[0]).dtype;
}

/// Of a float32 constant whose elements are all the same.
std::optional<float> uniform_number(const Graph& graph, const Node& node, std::size_t input) {
  constexpr Index kMostElements = 4096;
  const Value* constant = constant_input(graph, node, input);
  if (constant == nullptr || constant->type.dtype != DType::kFloat32 ||
      constant->type.shape.elements() > kMostElements) {
    return std::nullopt;
  }
  const std::span<const float> all = constant->view().as<float>();
  const bool are_equal = std::ranges::count(all, all[0]) == std::ssize(all);
  return are_equal ? std::optional(all[0]) : std::nullopt;
}

bool has_half_loop(const Op& op) {
  if (const auto* unary = op.as<ops::Unary>()) {
    using enum ops::UnaryKind;
    constexpr std::array kKinds{kAbs,       kCeil,      kClamp,    kCos, kExp,   kFloor,
                                kHardSwish, kLeakyRelu, kLogistic, kNeg, kRound, kRsqrt,
                                kSin,       kSqrt,      kSquare,   kTanh};
    return std::ranges::count(kKinds, unary->kind) != 0;
  }
  using enum ops::BinaryKind;
  constexpr std::array kKinds{kAdd, kSub, kMul, kDiv, kMaximum, kMinimum, kSquaredDifference};
  const auto* binary = op.as<ops::Binary>();
  return binary != nullptr && binary->clamp.is_none() &&
         std::ranges::count(kKinds, binary->kind) != 0;
}

bool is_narrow_integer(DType dtype) { return is_integer(dtype) && size_of(dtype) <= 2; }

/// Follows a value from each node to its only reader.
class StepFinder {
 public:
  StepFinder(const Graph& graph, NodeId first, FunctionRef<bool(NodeId)> is_free)
      : graph_(graph), is_free_(is_free), nodes_{first} {}

  std::vector<NodeId> find() && {
    if (!follow()) nodes_.resize(1);
    return std::move(nodes_);
  }

 private:
  using enum ops::BinaryKind;

  bool follow() {
    const Node& start = last();
    if (widens_halves(graph_, start)) return take_half_arithmetic() && take_cast(DType::kFloat16);
    if (result_type(graph_, start) != DType::kFloat32) return false;
    if (start.op.is<ops::Cast>()) {
      if (!is_narrow_integer(graph_.type(start.inputs[0]).dtype)) return false;
      take_if([&](const Node& node) {
        return is_plain(node, kSub) && uniform_number(graph_, node, 1);
      });
      return take_if([&](const Node& node) { return is_plain(node, kMul); });
    }
    if (is_plain(start, kMul) && uniform_number(graph_, start, 1)) {
      return take_if([&](const Node& node) {
        const auto* sum = node.op.as<ops::Binary>();
        return sum != nullptr && sum->kind == kAdd && keeps_shape(node) &&
               uniform_number(graph_, node, 1);
      });
    }
    return is_plain(start, kDiv) && take_rounding();
  }

  bool take_half_arithmetic() {
    const ValueId wide = last().outputs[0];
    const NodeId first = nodes_[0];
    if (!take_reader_if([](const Node& node) { return has_half_loop(node.op); })) return false;
    const Node& node = last();
    if (node.inputs.size() == 1) return true;
    const std::size_t side = node.inputs[0] == wide ? 1 : 0;
    const ValueId other = node.inputs[side];
    if (uniform_number(graph_, node, side))
      return graph_.type(wide).shape == graph_.type(node.outputs[0]).shape;
    const NodeId cast = graph_.producer(other);
    if (cast == kNoNode || cast <= first || !is_free_(cast) || graph_.sole_user(other) == kNoNode ||
        !widens_halves(graph_, graph_.node(cast))) {
      return false;
    }
    nodes_.insert(nodes_.end() - 1, cast);
    return true;
  }

  bool take_rounding() {
    const auto rounds = [](const Node& node) {
      const auto* unary = node.op.as<ops::Unary>();
      return unary != nullptr && unary->kind == ops::UnaryKind::kRound;
    };
    if (!take_if(rounds)) return false;
    take_if([&](const Node& node) {
      const float zero = is_plain(node, kAdd) ? uniform_number(graph_, node, 1).value_or(NAN) : NAN;
      return std::abs(zero) <= 0x1p16F && zero == std::trunc(zero);
    });
    return take_if([&](const Node& node) {
      return node.op.is<ops::Cast>() && is_narrow_integer(result_type(graph_, node));
    });
  }

  bool take_cast(DType to) {
    return take_if([&](const Node& node) {
      return node.op.is<ops::Cast>() && result_type(graph_, node) == to;
    });
  }

  /// For a reader that has the value as its first input.
  bool take_if(FunctionRef<bool(const Node&)> suits) {
    return take_reader_if(
        [&](const Node& node) { return node.inputs[0] == last().outputs[0] && suits(node); });
  }

  bool take_reader_if(FunctionRef<bool(const Node&)> suits) {
    const NodeId next = graph_.sole_user(last().outputs[0]);
    if (next == kNoNode || !is_free_(next) || !suits(graph_.node(next))) return false;
    nodes_.push_back(next);
    return true;
  }

  [[nodiscard]] bool keeps_shape(const Node& node) const {
    return graph_.type(node.inputs[0]).shape == graph_.type(node.outputs[0]).shape;
  }

  [[nodiscard]] bool is_plain(const Node& node, ops::BinaryKind kind) const {
    const auto* binary = node.op.as<ops::Binary>();
    return binary != nullptr && binary->kind == kind && binary->clamp.is_none() &&
           keeps_shape(node);
  }

  [[nodiscard]] const Node& last() const { return graph_.node(nodes_.back()); }

  const Graph& graph_;
  FunctionRef<bool(NodeId)> is_free_;
  std::vector<NodeId> nodes_;
};

ElementwiseStep half_step(const Graph& graph, const Node& node, const simd::HalfLoops& loops) {
  ElementwiseStep step = make_float_step(graph, node, loops.unary, loops.binary);
  for (std::size_t side = 0; side < 2 && step.b != kOmitted; ++side) {
    const std::optional<float> number = uniform_number(graph, node, side);
    if (!number) continue;
    step.params.alpha = *number;
    step.a = node.inputs[1 - side];
    step.b = kOmitted;
    if (side == 0) step.loop = step.reversed_loop;
  }
  for (ValueId* operand : {&step.a, &step.b}) {
    if (*operand != kOmitted) *operand = graph.node(graph.producer(*operand)).inputs[0];
  }
  return step;
}

}  // namespace

bool widens_halves(const Graph& graph, const Node& node) {
  return (node.op.is<ops::Cast>() || node.op.is<ops::Dequantize>()) &&
         graph.type(node.inputs[0]).dtype == DType::kFloat16 &&
         result_type(graph, node) == DType::kFloat32;
}

std::vector<NodeId> fused_step_from(const Graph& graph, NodeId first,
                                    FunctionRef<bool(NodeId)> is_free) {
  return StepFinder(graph, first, is_free).find();
}

ElementwiseStep make_fused_step(const Graph& graph, std::span<const NodeId> nodes,
                                const simd::Kernels& kernels) {
  const simd::CastLoops& loops = *kernels.cast;
  const Node& first = graph.node(nodes.front());
  const Node& last = graph.node(nodes.back());
  const Node& before_last = graph.node(nodes[nodes.size() - 2]);
  if (widens_halves(graph, first)) return half_step(graph, before_last, *loops.halves);
  ElementwiseStep step{.a = first.inputs[0]};
  if (first.op.is<ops::Cast>()) {
    step.loop = loops.scale_up.at(*number_of(graph.type(step.a).dtype));
    step.b = last.inputs[1];
  } else if (last.op.is<ops::Cast>()) {
    step.loop = loops.scale_down.at(*number_of(result_type(graph, last)));
    step.b = first.inputs[1];
  } else {
    step.loop = loops.scale_and_shift;
    step.params.a.scale = *uniform_number(graph, first, 1);
    step.params.alpha = *uniform_number(graph, last, 1);
    step.params.finish = finish_for(graph.type(last.outputs[0]), last.op.as<ops::Binary>()->clamp);
    return step;
  }
  if (before_last.op.is<ops::Binary>()) step.params.alpha = *uniform_number(graph, before_last, 1);
  return step;
}

}  // namespace neurun::core::cpu
