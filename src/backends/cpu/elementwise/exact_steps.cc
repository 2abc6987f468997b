// These loops are bound by memory, or have no vector instructions. So they are left to the
// compiler.
#include "backends/cpu/elementwise/exact_steps.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <limits>

#include "ops/convert/convert.h"
#include "ops/math/binary.h"
#include "ops/math/unary.h"
#include "tensor/values.h"

namespace neurun::core::cpu {
namespace {

using simd::ElementwiseBlock;
using simd::ElementwiseLoop;
using simd::ElementwiseParams;

/// A stored bool is any byte.
template <class T>
T element_at(const std::byte* row, Index column) {
  std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T> value;
  std::memcpy(&value, row + column * Index{sizeof value}, sizeof value);
  return static_cast<T>(value);
}

void store_each(Index columns, std::byte* out, auto value) {
  for (Index column = 0; column < columns; ++column) {
    const auto result = value(column);
    std::memcpy(out + column * Index{sizeof result}, &result, sizeof result);
  }
}

template <class T, auto kFunction>
void map_one(const ElementwiseBlock& block, const ElementwiseParams& /*params*/) {
  for (Index row = 0; row < block.rows; ++row) {
    store_each(block.columns, block.out + row * block.out_stride,
               [a = block.a.data + row * block.a.stride](Index column) {
                 return kFunction(element_at<T>(a, column));
               });
  }
}

template <class T, auto kFunction, bool kIsReversed = false>
void map_two(const ElementwiseBlock& block, const ElementwiseParams& /*params*/) {
  for (Index row = 0; row < block.rows; ++row) {
    const auto map = [&, a = block.a.data + row * block.a.stride](auto right) {
      store_each(block.columns, block.out + row * block.out_stride, [a, right](Index column) {
        const T left = element_at<T>(a, column);
        return static_cast<T>(kIsReversed ? kFunction(right(column), left)
                                          : kFunction(left, right(column)));
      });
    };
    const std::byte* b = block.b.data + row * block.b.stride;
    if (block.b.repeats) {
      map([value = element_at<T>(b, 0)](Index) { return value; });
    } else {
      map([b](Index column) { return element_at<T>(b, column); });
    }
  }
}

/// Floats truncate and saturate, and integers wrap around.
template <class From, class To>
To cast_number(From value) {
  using Limits = std::numeric_limits<To>;
  if constexpr (std::is_floating_point_v<From> && Limits::is_integer && !std::is_same_v<To, bool>) {
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
    if (value <= static_cast<From>(Limits::min())) return Limits::min();
    if (std::isnan(value)) return 0;
  }
  return static_cast<To>(value);
}

/// What `choose` gives for a zero of the type; null for a type that is rarely cast.
ElementwiseLoop for_common_type(DType dtype, auto choose) {
  switch (dtype) {
    case DType::kFloat32:
      return choose(float{});
    case DType::kFloat64:
      return choose(double{});
    case DType::kInt8:
      return choose(std::int8_t{});
    case DType::kUInt8:
      return choose(std::uint8_t{});
    case DType::kInt16:
      return choose(std::int16_t{});
    case DType::kInt32:
      return choose(std::int32_t{});
    case DType::kInt64:
      return choose(std::int64_t{});
    case DType::kBool:
      return choose(bool{});
    default:
      return nullptr;
  }
}

ElementwiseLoop cast_loop(DType from, DType to) {
  return for_common_type(from, [to]<class From>(From) {
    return for_common_type(
        to, []<class To>(To) -> ElementwiseLoop { return map_one<From, cast_number<From, To>>; });
  });
}

template <class T, auto kFunction>
ElementwiseStep commutative_step() {
  return {map_two<T, kFunction>, map_two<T, kFunction>};
}

template <class T>
T larger_of(T a, T b) {
  return std::max(a, b);
}
template <class T>
T smaller_of(T a, T b) {
  return std::min(a, b);
}
/// These also run on the zeros that pad a short row, which must not trap.
template <class T>
T truncated_quotient(T a, T positive) {
  return a / std::max<T>(positive, 1);
}
template <class T>
T floored_modulus(T a, T positive) {
  const T rest = a % std::max<T>(positive, 1);
  return rest + (rest < 0 ? positive : 0);
}
template <class T>
T wrapping_negative(T a) {
  return static_cast<T>(0 - static_cast<std::make_unsigned_t<T>>(a));
}
template <class T>
T wrapping_magnitude(T a) {
  return a < 0 ? wrapping_negative(a) : a;
}

/// Dividing can fail, which a loop cannot report.
bool is_positive_number(const Graph& graph, const Node& node) {
  const Value* divisor = constant_input(graph, node, 1);
  return divisor != nullptr && divisor->type.shape.elements() == 1 &&
         read_integers(divisor->view())[0] > 0;
}

template <class T>
ElementwiseStep integer_step(const Graph& graph, const Node& node, ops::BinaryKind kind) {
  using enum ops::BinaryKind;
  using Wrapping = std::make_unsigned_t<T>;
  if (kind == kAdd) return commutative_step<Wrapping, std::plus<>{}>();
  if (kind == kMul) return commutative_step<Wrapping, std::multiplies<>{}>();
  if (kind == kSub)
    return {map_two<Wrapping, std::minus<>{}>, map_two<Wrapping, std::minus<>{}, true>};
  if (kind == kMaximum) return commutative_step<T, larger_of<T>>();
  if (kind == kMinimum) return commutative_step<T, smaller_of<T>>();
  if (kind == kBitwiseAnd) return commutative_step<Wrapping, std::bit_and<>{}>();
  if (kind == kBitwiseXor) return commutative_step<Wrapping, std::bit_xor<>{}>();
  if ((kind != kDiv && kind != kFloorMod) || !is_positive_number(graph, node)) return {};
  if (kind == kDiv) return {map_two<T, truncated_quotient<T>>};
  return {map_two<T, floored_modulus<T>>};
}

ElementwiseStep exact_binary_step(const Graph& graph, const Node& node, const ops::Binary& op) {
  using enum ops::BinaryKind;
  const DType dtype = graph.type(node.outputs[0]).dtype;
  if (!op.clamp.is_none()) return {};
  if (dtype == DType::kInt32) return integer_step<std::int32_t>(graph, node, op.kind);
  if (dtype == DType::kInt64) return integer_step<std::int64_t>(graph, node, op.kind);
  if (dtype != DType::kBool) return {};
  if (op.kind == kLogicalAnd) return commutative_step<bool, std::bit_and<>{}>();
  return op.kind == kLogicalOr ? commutative_step<bool, std::bit_or<>{}>() : ElementwiseStep{};
}

template <class T>
ElementwiseLoop integer_unary_loop(ops::UnaryKind kind) {
  if (kind == ops::UnaryKind::kNeg) return map_one<T, wrapping_negative<T>>;
  if (kind == ops::UnaryKind::kAbs) return map_one<T, wrapping_magnitude<T>>;
  return nullptr;
}

ElementwiseLoop exact_unary_loop(DType dtype, ops::UnaryKind kind) {
  if (dtype == DType::kInt32) return integer_unary_loop<std::int32_t>(kind);
  if (dtype == DType::kInt64) return integer_unary_loop<std::int64_t>(kind);
  if (kind == ops::UnaryKind::kLogicalNot) return map_one<bool, std::logical_not<>{}>;
  return nullptr;
}

}  // namespace

std::optional<ElementwiseStep> exact_step(const Graph& graph, const Node& node) {
  const TensorType& out = graph.type(node.outputs[0]);
  const bool is_plain = !out.is_quantized() && std::ranges::all_of(node.inputs, [&](ValueId id) {
    return graph.type(id).dtype == out.dtype && !graph.type(id).is_quantized();
  });
  ElementwiseStep step;
  if (node.op.is<ops::Cast>()) {
    step.loop = cast_loop(graph.type(node.inputs[0]).dtype, out.dtype);
  } else if (const auto* unary = node.op.as<ops::Unary>(); unary != nullptr && is_plain) {
    step.loop = exact_unary_loop(out.dtype, unary->kind);
  } else if (const auto* binary = node.op.as<ops::Binary>(); binary != nullptr && is_plain) {
    step = exact_binary_step(graph, node, *binary);
    step.b = node.inputs[1];
  }
  step.a = node.inputs[0];
  return step.loop != nullptr ? std::optional(step) : std::nullopt;
}

}  // namespace neurun::core::cpu
