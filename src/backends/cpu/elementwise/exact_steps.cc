#include "backends/cpu/elementwise/exact_steps.h"

#include <algorithm>

#include "backends/cpu/numbers.h"
#include "ops/convert/convert.h"
#include "ops/math/binary.h"
#include "ops/math/unary.h"
#include "ops/support/numbers.h"
#include "tensor/values.h"

namespace neurun::core::cpu {
namespace {

using simd::IntegerLoops;

/// Null if there is none.
simd::ElementwiseLoop IntegerLoops::* integer_loop(ops::UnaryKind kind) {
  using enum ops::UnaryKind;
  if (kind == kAbs) return &IntegerLoops::abs;
  if (kind == kNeg) return &IntegerLoops::neg;
  if (kind == kSign) return &IntegerLoops::sign;
  if (kind == kSquare) return &IntegerLoops::square;
  return kind == kClamp ? &IntegerLoops::clamp : nullptr;
}

simd::LoopPair IntegerLoops::* integer_loops(ops::BinaryKind kind) {
  using enum ops::BinaryKind;
  constexpr auto kLoops =
      std::to_array<std::pair<ops::BinaryKind, simd::LoopPair IntegerLoops::*>>({
          {kAdd, &IntegerLoops::add},
          {kSub, &IntegerLoops::sub},
          {kMul, &IntegerLoops::mul},
          {kMaximum, &IntegerLoops::maximum},
          {kMinimum, &IntegerLoops::minimum},
          {kSquaredDifference, &IntegerLoops::squared_difference},
          {kBitwiseAnd, &IntegerLoops::bit_and},
          {kBitwiseOr, &IntegerLoops::bit_or},
          {kBitwiseXor, &IntegerLoops::bit_xor},
          {kLeftShift, &IntegerLoops::left_shift},
          {kRightShift, &IntegerLoops::right_shift},
          {kDiv, &IntegerLoops::div},
          {kFloorDiv, &IntegerLoops::floor_div},
          {kFloorDivOrZero, &IntegerLoops::floor_div},
          {kFloorMod, &IntegerLoops::floor_mod},
          {kTruncMod, &IntegerLoops::trunc_mod},
      });
  for (const auto& [each, loops] : kLoops) {
    if (each == kind) return loops;
  }
  return nullptr;
}

/// The lowest and the highest stored element. Empty if the clamp lies outside the type.
std::vector<std::uint8_t> stored_bounds(DType dtype, Clamp clamp) {
  const auto [min, max] = range_of(dtype);
  const std::array bounds{ops::clamp_integer(min, clamp), ops::clamp_integer(max, clamp)};
  if (bounds[0] < min || bounds[1] > max) return {};
  const TensorType pair{dtype, {2}};
  std::vector<std::uint8_t> stored(pair.bytes());
  write_integers({pair, reinterpret_cast<std::byte*>(stored.data())}, bounds);
  return stored;
}

}  // namespace

bool has_exact_step(const Graph& graph, const Node& node) {
  const TensorType& out = graph.type(node.outputs[0]);
  const std::optional<std::size_t> number = number_of(out.dtype);
  if (node.op.is<ops::Cast>()) return number && number_of(graph.type(node.inputs[0]).dtype);
  const auto is_alike = [&](ValueId id) { return graph.type(id).same_encoding(out); };
  if (!number || is_float(out.dtype) || !std::ranges::all_of(node.inputs, is_alike)) return false;
  const bool is_bool = out.dtype == DType::kBool;
  if (const auto* unary = node.op.as<ops::Unary>()) {
    if (is_bool) return unary->kind == ops::UnaryKind::kLogicalNot;
    return !out.is_quantized() && integer_loop(unary->kind) != nullptr &&
           (unary->kind != ops::UnaryKind::kClamp ||
            !stored_bounds(out.dtype, unary->clamp).empty());
  }
  using enum ops::BinaryKind;
  const auto* binary = node.op.as<ops::Binary>();
  if (binary == nullptr || !binary->clamp.is_none()) return false;
  const ops::BinaryKind kind = binary->kind;
  if (is_bool) return kind == kLogicalAnd || kind == kLogicalOr;
  if (!out.is_quantized()) return integer_loops(kind) != nullptr;
  return keeps_order(out) && (kind == kMaximum || kind == kMinimum);
}

ElementwiseStep make_exact_step(const Graph& graph, const Node& node,
                                const simd::Kernels& kernels) {
  const DType dtype = graph.type(node.outputs[0]).dtype;
  const std::size_t number = *number_of(dtype);
  const simd::ExactLoops& loops = *kernels.exact;
  ElementwiseStep step{.a = node.inputs[0]};
  if (node.op.is<ops::Cast>()) {
    step.loop = kernels.cast->between.at(*number_of(graph.type(step.a).dtype)).at(number);
  } else if (const auto* unary = node.op.as<ops::Unary>()) {
    step.loop = dtype == DType::kBool ? loops.logical_not
                                      : loops.integers.at(number).*integer_loop(unary->kind);
    if (unary->kind == ops::UnaryKind::kClamp) step.table = stored_bounds(dtype, unary->clamp);
  } else {
    const ops::BinaryKind kind = node.op.as<ops::Binary>()->kind;
    const simd::LoopPair& logical =
        kind == ops::BinaryKind::kLogicalAnd ? loops.logical_and : loops.logical_or;
    const simd::LoopPair& pair =
        dtype == DType::kBool ? logical : loops.integers.at(number).*integer_loops(kind);
    step.loop = pair.forward;
    step.reversed_loop = pair.reversed;
    step.b = node.inputs[1];
  }
  return step;
}

bool needs_divisor_check(const Graph& graph, const Node& node) {
  using enum ops::BinaryKind;
  const auto* binary = node.op.as<ops::Binary>();
  if (binary == nullptr || !ops::is_exact(graph.type(node.outputs[0]))) return false;
  const ops::BinaryKind kind = binary->kind;
  if (kind != kDiv && kind != kFloorDiv && kind != kFloorMod && kind != kTruncMod) return false;
  const Value* divisor = constant_input(graph, node, 1);
  return divisor == nullptr || divisor->type.shape.elements() != 1 ||
         read_integers(divisor->view())[0] == 0;
}

}  // namespace neurun::core::cpu
