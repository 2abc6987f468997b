#include "backends/cpu/elementwise/steps.h"

#include <algorithm>

#include "backends/cpu/elementwise/exact_steps.h"
#include "backends/cpu/elementwise/fused_steps.h"
#include "backends/cpu/elementwise/int16_steps.h"
#include "backends/cpu/elementwise/tables.h"
#include "base/error.h"
#include "ops/convert/convert.h"
#include "ops/math/binary.h"
#include "ops/math/unary.h"

namespace neurun::core::cpu {
namespace {

using ops::BinaryKind;
using ops::UnaryKind;
using UnaryLoop = simd::ElementwiseLoop simd::FloatUnaryLoops::*;
using BinaryLoop = simd::ElementwiseLoop simd::FloatBinaryLoops::*;

UnaryLoop float_loop(UnaryKind kind) {
  using Loops = simd::FloatUnaryLoops;
  constexpr std::array<std::pair<UnaryKind, UnaryLoop>, 28> kLoops{{
      {UnaryKind::kAbs, &Loops::abs},
      {UnaryKind::kCeil, &Loops::ceil},
      {UnaryKind::kClamp, &Loops::clamp},
      {UnaryKind::kElu, &Loops::elu},
      {UnaryKind::kExp, &Loops::exp},
      {UnaryKind::kFloor, &Loops::floor},
      {UnaryKind::kGelu, &Loops::gelu},
      {UnaryKind::kGeluTanh, &Loops::gelu_tanh},
      {UnaryKind::kHardSwish, &Loops::hard_swish},
      {UnaryKind::kLeakyRelu, &Loops::leaky_relu},
      {UnaryKind::kLog, &Loops::log},
      {UnaryKind::kLogistic, &Loops::logistic},
      {UnaryKind::kNeg, &Loops::neg},
      {UnaryKind::kRound, &Loops::round},
      {UnaryKind::kRsqrt, &Loops::rsqrt},
      {UnaryKind::kSqrt, &Loops::sqrt},
      {UnaryKind::kSquare, &Loops::square},
      {UnaryKind::kTanh, &Loops::tanh},
      {UnaryKind::kAcos, &Loops::acos},
      {UnaryKind::kAsin, &Loops::asin},
      {UnaryKind::kAtan, &Loops::atan},
      {UnaryKind::kCos, &Loops::cos},
      {UnaryKind::kErf, &Loops::erf},
      {UnaryKind::kExpm1, &Loops::expm1},
      {UnaryKind::kLog1p, &Loops::log1p},
      {UnaryKind::kSign, &Loops::sign},
      {UnaryKind::kSin, &Loops::sin},
      {UnaryKind::kSoftplus, &Loops::softplus},
  }};
  for (const auto& [each, loop] : kLoops) {
    if (each == kind) return loop;
  }
  return nullptr;
}

/// The loop, and the one for swapped operands.
std::pair<BinaryLoop, BinaryLoop> float_loops(BinaryKind kind) {
  using Loops = simd::FloatBinaryLoops;
  switch (kind) {
    case BinaryKind::kAdd:
      return {&Loops::add, &Loops::add};
    case BinaryKind::kSub:
      return {&Loops::sub, &Loops::reversed_sub};
    case BinaryKind::kMul:
      return {&Loops::mul, &Loops::mul};
    case BinaryKind::kDiv:
      return {&Loops::div, &Loops::reversed_div};
    case BinaryKind::kMaximum:
      return {&Loops::maximum, &Loops::maximum};
    case BinaryKind::kMinimum:
      return {&Loops::minimum, &Loops::minimum};
    case BinaryKind::kSquaredDifference:
      return {&Loops::squared_difference, &Loops::squared_difference};
    case BinaryKind::kPrelu:
      return {&Loops::prelu, nullptr};
    case BinaryKind::kFloorDiv:
    case BinaryKind::kFloorDivOrZero:
      return {&Loops::floor_div, &Loops::reversed_floor_div};
    case BinaryKind::kFloorMod:
      return {&Loops::floor_mod, &Loops::reversed_floor_mod};
    case BinaryKind::kPow:
      return {&Loops::pow, &Loops::reversed_pow};
    default:
      return {nullptr, nullptr};
  }
}

simd::ElementwiseParams quantized_params(const Graph& graph, const Node& node) {
  const auto& [kind, clamp] = *node.op.as<ops::Binary>();
  const TensorType& a = graph.type(node.inputs[0]);
  const TensorType& b = graph.type(node.inputs[1]);
  const TensorType& out = graph.type(node.outputs[0]);
  const auto factor = [&](double scale) { return rescale_factor(scale, out.quant.scale); };
  const float product = factor(double{a.quant.scale} * b.quant.scale);
  const bool multiplies = kind == BinaryKind::kMul;
  const float sign = kind == BinaryKind::kSub ? -1 : 1;
  return {.a = side_for(a, multiplies ? product : factor(a.quant.scale)),
          .b = side_for(b, multiplies ? product : sign * factor(b.quant.scale)),
          .finish = finish_for(out, clamp)};
}

bool follows_the_rule(BinaryKind kind) {
  return kind == BinaryKind::kAdd || kind == BinaryKind::kSub || kind == BinaryKind::kMul;
}

simd::ElementwiseLoop simd::QuantizedLoops::* real_value_loop(BinaryKind kind) {
  using Loops = simd::QuantizedLoops;
  switch (kind) {
    case BinaryKind::kMaximum:
      return &Loops::maximum;
    case BinaryKind::kMinimum:
      return &Loops::minimum;
    case BinaryKind::kSquaredDifference:
      return &Loops::squared_difference;
    case BinaryKind::kPrelu:
      return &Loops::prelu;
    default:
      return nullptr;
  }
}

Refusal binary_refusal(const Graph& graph, const Node& node, const ops::Binary& op) {
  const TensorType& out = graph.type(node.outputs[0]);
  if (Refusal refusal = unless_same_element(graph, node)) return refusal;
  if (element_of(graph.type(node.inputs[1])) != element_of(out))
    return "its operands' types differ";
  if (op.kind == BinaryKind::kPrelu && graph.type(node.inputs[0]).shape != out.shape) {
    return "its input is smaller than its slopes";
  }
  if (out.dtype == DType::kFloat32) {
    if (float_loops(op.kind).first != nullptr) return std::nullopt;
  } else if (follows_the_rule(op.kind)) {
    const simd::ElementwiseParams params = quantized_params(graph, node);
    return unless_roundable(255.0 * 255 * std::max(params.a.scale, std::abs(params.b.scale)));
  } else if (real_value_loop(op.kind) != nullptr && op.clamp.is_none()) {
    return std::nullopt;
  }
  return fmt::format("it has no {} {}", out.dtype, op.kind);
}

bool is_one_half(const Value* constant) {
  return constant != nullptr && constant->type.shape.elements() == 1 &&
         constant->view().as<float>()[0] == 0.5F;
}

/// Null unless the node converts between float32 and float16.
UnaryLoop half_loop(const Graph& graph, const Node& node) {
  if (!node.op.is<ops::Cast>() && !node.op.is<ops::Dequantize>()) return nullptr;
  const std::pair types(graph.type(node.inputs[0]).dtype, graph.type(node.outputs[0]).dtype);
  if (types == std::pair(DType::kFloat16, DType::kFloat32)) return &simd::FloatUnaryLoops::widen;
  if (types == std::pair(DType::kFloat32, DType::kFloat16)) return &simd::FloatUnaryLoops::narrow;
  return nullptr;
}

ElementwiseStep quantized_binary_step(const Graph& graph, const Node& node,
                                      const simd::Kernels& kernels) {
  const auto& [kind, clamp] = *node.op.as<ops::Binary>();
  ElementwiseStep step{.a = node.inputs[0], .b = node.inputs[1]};
  const TensorType& out = graph.type(node.outputs[0]);
  const simd::QuantizedLoops& loops = kernels.quantized;
  if (!follows_the_rule(kind)) {
    const auto side = [&](ValueId id) {
      return side_for(graph.type(id), graph.type(id).quant.scale);
    };
    step.loop = loops.*real_value_loop(kind);
    step.params = {side(step.a), side(step.b), out.quant.scale, finish_for(out)};
  } else {
    step.loop = kind == BinaryKind::kMul ? loops.mul : loops.add;
    step.params = quantized_params(graph, node);
  }
  step.reversed_loop = step.loop;
  return step;
}

}  // namespace

bool is_elementwise(const Op& op) {
  return op.is<ops::Unary>() || op.is<ops::Binary>() || op.is<ops::Quantize>() ||
         op.is<ops::Dequantize>() || op.is<ops::Cast>();
}

Refusal elementwise_refusal(const Graph& graph, const Node& node) {
  if (is_table(graph, node, node) || has_int16_step(graph, node) ||
      half_loop(graph, node) != nullptr || has_exact_step(graph, node) ||
      is_wide_table(graph, node))
    return std::nullopt;
  if (const auto* binary = node.op.as<ops::Binary>()) return binary_refusal(graph, node, *binary);
  const TensorType& in = graph.type(node.inputs[0]);
  const TensorType& out = graph.type(node.outputs[0]);
  const bool from_float = in.dtype == DType::kFloat32;
  const bool to_float = out.dtype == DType::kFloat32;
  if (const auto* unary = node.op.as<ops::Unary>()) {
    if (from_float && to_float && float_loop(unary->kind) != nullptr) return std::nullopt;
    return fmt::format("it has no {} {}", in.dtype, unary->kind);
  }
  if (node.op.is<ops::Quantize>() ? from_float && !to_float && element_of(out)
                                  : is_plain_8_bit(in) && to_float) {
    return std::nullopt;
  }
  return fmt::format("it has no kernel from {} to {}", in.dtype, out.dtype);
}

std::vector<NodeId> step_from(const Graph& graph, NodeId first, FunctionRef<bool(NodeId)> is_free) {
  const Node& start = graph.node(first);
  if (const NodeId product = gated_product(graph, start); product != kNoNode && is_free(product)) {
    return {first, product};
  }
  constexpr std::size_t kLongestTable = 16;
  std::vector<NodeId> nodes{first};
  std::size_t length = 1;
  while (nodes.size() < kLongestTable) {
    const NodeId next = graph.sole_user(graph.node(nodes.back()).outputs[0]);
    if (next == kNoNode || !is_free(next) || !is_total_function(graph, graph.node(next))) break;
    nodes.push_back(next);
    if (is_table(graph, start, graph.node(next))) length = nodes.size();
  }
  if (length == 1) return fused_step_from(graph, first, is_free);
  nodes.resize(length);
  return nodes;
}

ElementwiseStep make_float_step(const Graph& graph, const Node& node,
                                const simd::FloatUnaryLoops& unary_loops,
                                const simd::FloatBinaryLoops& binary_loops) {
  ElementwiseStep step{.a = node.inputs[0]};
  const TensorType& out = graph.type(node.outputs[0]);
  if (const auto* unary = node.op.as<ops::Unary>()) {
    step.loop = unary_loops.*float_loop(unary->kind);
    step.params.alpha = unary->alpha;
    step.params.finish = finish_for(out, unary->clamp);
    return step;
  }
  const auto& [kind, clamp] = *node.op.as<ops::Binary>();
  const auto [loop, reversed] = float_loops(kind);
  const bool is_root = kind == BinaryKind::kPow && is_one_half(constant_input(graph, node, 1));
  step.loop = is_root ? binary_loops.half_power : binary_loops.*loop;
  step.reversed_loop = reversed != nullptr ? binary_loops.*reversed : nullptr;
  step.b = node.inputs[1];
  step.params.finish = finish_for(out, clamp);
  return step;
}

ElementwiseStep make_step(const Graph& graph, std::span<const NodeId> nodes,
                          const simd::Kernels& kernels) {
  const Node& node = graph.node(nodes.front());
  const bool only_copies = nodes.size() == 1 && node.op.is<ops::Cast>();
  if (!only_copies && is_table(graph, node, graph.node(nodes.back())))
    return make_table_step(graph, nodes, kernels);
  if (nodes.size() > 1) {
    if (node.op.is<ops::Unary>()) return {.loop = kernels.unary.swish, .a = node.inputs[0]};
    return make_fused_step(graph, nodes, kernels);
  }
  if (has_int16_step(graph, node)) return make_int16_step(graph, node, kernels);
  if (const UnaryLoop loop = half_loop(graph, node))
    return {.loop = kernels.unary.*loop, .a = node.inputs[0]};
  if (has_exact_step(graph, node)) return make_exact_step(graph, node, kernels);
  if (is_wide_table(graph, node)) return make_table_step(graph, nodes, kernels);
  const TensorType& in = graph.type(node.inputs[0]);
  const TensorType& out = graph.type(node.outputs[0]);
  if (node.op.is<ops::Binary>() && out.dtype != DType::kFloat32)
    return quantized_binary_step(graph, node, kernels);
  if (node.op.is<ops::Binary>() || node.op.is<ops::Unary>())
    return make_float_step(graph, node, kernels.unary, kernels.binary);

  ElementwiseStep step{.a = node.inputs[0]};
  if (const auto* quantize = node.op.as<ops::Quantize>()) {
    step.loop = quantize->to_even ? kernels.quantized.quantize_to_even : kernels.quantized.quantize;
    step.params.a.scale = out.quant.scale;
    step.params.finish = finish_for(out);
  } else {
    step.loop = kernels.quantized.dequantize;
    step.params.a = side_for(in, in.quant.scale);
  }
  return step;
}

}  // namespace neurun::core::cpu
