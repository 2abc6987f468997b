#include "backends/cpu/elementwise/int16_steps.h"

#include <algorithm>

#include "ops/convert/convert.h"
#include "ops/math/binary.h"
#include "ops/math/unary.h"

namespace neurun::core::cpu {
namespace {

struct Int16Factors {
  double a = 0;
  double b = 0;
  double result = 0;
  Clamp clamp{};
};

/// Nothing for an operation without a loop.
std::optional<Int16Factors> int16_factors(const Graph& graph, const Node& node) {
  using enum ops::BinaryKind;
  const float a = graph.type(node.inputs.front()).quant.scale;
  const float b = graph.type(node.inputs.back()).quant.scale;
  const float out = graph.type(node.outputs[0]).quant.scale;
  if (node.op.is<ops::Quantize>()) return Int16Factors{.result = double{a} / out};
  if (const auto* unary = node.op.as<ops::Unary>();
      unary != nullptr && unary->kind == ops::UnaryKind::kClamp) {
    return Int16Factors{.result = double{a} / out, .clamp = unary->clamp};
  }
  const auto* binary = node.op.as<ops::Binary>();
  if (binary == nullptr) return std::nullopt;
  if (binary->kind == kMul)
    return Int16Factors{.result = double{a} * b / out, .clamp = binary->clamp};
  if (binary->kind != kAdd && binary->kind != kSub) return std::nullopt;
  const double common = 2.0 * std::max(a, b);
  return Int16Factors{a / common, b / common, common / 32768 / out, binary->clamp};
}

/// The int16 side of a conversion from or to float32. Null for any other node.
const TensorType* converted_int16(const Graph& graph, const Node& node) {
  const bool quantizes = node.op.is<ops::Quantize>();
  if (!quantizes && !node.op.is<ops::Dequantize>()) return nullptr;
  const TensorType& stored = graph.type(quantizes ? node.outputs[0] : node.inputs[0]);
  const DType real = graph.type(quantizes ? node.inputs[0] : node.outputs[0]).dtype;
  const bool has_loop =
      stored.dtype == DType::kInt16 && stored.quant.scale != 0 && real == DType::kFloat32;
  return has_loop ? &stored : nullptr;
}

}  // namespace

bool has_int16_step(const Graph& graph, const Node& node) {
  if (converted_int16(graph, node) != nullptr) return true;
  const auto is_symmetric = [&](ValueId id) { return is_symmetric_int16(graph.type(id)); };
  if (!is_symmetric(node.outputs[0]) || !std::ranges::all_of(node.inputs, is_symmetric))
    return false;
  const std::optional<Int16Factors> factors = int16_factors(graph, node);
  return factors && fits_fixed_point(factors->result);
}

ElementwiseStep make_int16_step(const Graph& graph, const Node& node,
                                const simd::Kernels& kernels) {
  if (const TensorType* stored = converted_int16(graph, node)) {
    ElementwiseStep step{.loop = kernels.int16.dequantize, .a = node.inputs[0]};
    if (const auto* quantize = node.op.as<ops::Quantize>())
      step.loop = quantize->to_even ? kernels.int16.quantize_to_even : kernels.int16.quantize;
    step.params.a = side_for(*stored, stored->quant.scale);
    return step;
  }
  const Int16Factors factors = *int16_factors(graph, node);
  ElementwiseStep step{.loop = kernels.int16.rescale, .a = node.inputs[0]};
  step.params.finish = finish_for(graph.type(node.outputs[0]), factors.clamp);
  step.params.fixed = fixed_point_of(factors.result);
  if (const auto* binary = node.op.as<ops::Binary>()) {
    step.loop = binary->kind == ops::BinaryKind::kMul ? kernels.int16.mul : kernels.int16.add;
    step.reversed_loop = step.loop;
    step.b = node.inputs[1];
    step.params.a.fixed = fixed_point_of(factors.a);
    step.params.b.fixed = fixed_point_of(factors.b);
    step.params.b.is_subtracted = binary->kind == ops::BinaryKind::kSub;
  }
  return step;
}

}  // namespace neurun::core::cpu
