#include "backends/gpu/lowering/formulas.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "ops/convert/convert.h"
#include "ops/math/binary.h"
#include "ops/math/compare.h"
#include "ops/math/unary.h"
#include "ops/support/numbers.h"

namespace neurun::core::gpu {
namespace {

using MaybeFormula = std::optional<Formula>;

std::string float_function(const ops::Unary& op) {
  using enum ops::UnaryKind;
  switch (op.kind) {
    case kAbs:
      return "fabs({0})";
    case kClamp:
      return clamped("{0}", op.clamp);
    case kElu:
      return "{0} < 0 ? " + literal(op.alpha) + " * expm1({0}) : {0}";
    case kGelu:
      return "0.5f * {0} * erfc({0} * -0.70710678119f)";
    case kHardSwish:
      return "{0} * (bounded({0} + 3, 0, 6) * (1.0f / 6))";
    case kLeakyRelu:
      return "{0} < 0 ? " + literal(op.alpha) + " * {0} : {0}";
    case kNeg:
      return "-{0}";
    case kRound:
      return "rint({0})";
    case kRsqrt:
      return "1.0f / sqrt({0})";
    case kSign:
      return "{0} != {0} ? {0} : ({0} > 0) - ({0} < 0)";
    case kSquare:
      return "{0} * {0}";
    default:  // The languages or library/functions.cl have the rest, by their names.
      return std::string(to_string(op.kind)) + "({0})";
  }
}

std::string float_function(ops::BinaryKind kind) {
  using enum ops::BinaryKind;
  switch (kind) {
    case kAdd:
      return "{0} + {1}";
    case kSub:
      return "{0} - {1}";
    case kMul:
      return "{0} * {1}";
    case kDiv:
      return "{0} / {1}";
    case kFloorMod:
      return "floored_remainder({0}, {1})";
    case kTruncMod:
      return "fmod({0}, {1})";
    case kPow:
      return "pow({0}, {1})";
    case kMaximum:
      return "LARGER_OF({1}, {0})";
    case kMinimum:
      return "SMALLER_OF({1}, {0})";
    case kSquaredDifference:
      return "({0} - {1}) * ({0} - {1})";
    case kPrelu:
      return "{0} < 0 ? {0} * {1} : {0}";
    case kAtan2:
      return "atan2({0}, {1})";
    default:
      return "floor_of_quotient({0}, {1})";
  }
}

/// Of a value computed in 64 bits.
std::string wrapped_to_int32(const std::string& value, Clamp clamp) {
  constexpr Index kBeyond = Index{1} << 62;
  return fmt::format("(int)bounded_integer({}, {}L, {}L)", value,
                     ops::clamp_integer(-kBeyond, clamp), ops::clamp_integer(kBeyond, clamp));
}

class FormulaFinder {
 public:
  FormulaFinder(const Graph& graph, const Node& node)
      : graph_(graph), node_(node), in_(input(0)), out_(graph.type(node.outputs[0])) {}

  [[nodiscard]] MaybeFormula find() const {
    const Op& op = node_.op;
    if (op.keeps_bytes())
      return in_.dtype == out_.dtype ? MaybeFormula(Formula{"{0}"}) : std::nullopt;
    const auto is_per_axis = [&](ValueId id) { return graph_.type(id).quant.per_axis != nullptr; };
    if (std::ranges::any_of(node_.inputs, is_per_axis) || out_.quant.per_axis) return std::nullopt;
    if (const auto* unary = op.as<ops::Unary>()) return of_unary(*unary);
    if (const auto* binary = op.as<ops::Binary>()) return of_binary(*binary);
    if (const auto* compare = op.as<ops::Compare>()) return of_comparison(compare->kind);
    if (const auto* select = op.as<ops::Select>()) return of_selection(*select);
    if (const auto* quantize = op.as<ops::Quantize>()) return of_quantization(*quantize);
    if (op.is<ops::Dequantize>())
      return is_narrow(in_) ? MaybeFormula(Formula{real(0)}) : std::nullopt;
    return of_cast();
  }

 private:
  [[nodiscard]] const TensorType& input(std::size_t index) const {
    return graph_.type(node_.inputs[index]);
  }
  static bool is_narrow(const TensorType& type) { return size_of(type.dtype) <= 2; }
  [[nodiscard]] bool is_int32() const { return in_.dtype == DType::kInt32 && ops::is_exact(in_); }

  [[nodiscard]] std::string centered(std::size_t index) const {
    return fmt::format("({{{}}} - {})", index, passed(input(index).quant.zero_point));
  }
  [[nodiscard]] std::string scaled(std::size_t index, float factor) const {
    return fmt::format("(float){} * {}", centered(index), passed(factor));
  }
  [[nodiscard]] std::string rescaled(std::size_t index) const {
    return scaled(index, rescale_factor(input(index).quant.scale, out_.quant.scale));
  }
  [[nodiscard]] std::string real(std::size_t index) const {
    const TensorType& type = input(index);
    return type.is_quantized() ? scaled(index, type.quant.scale) : fmt::format("{{{}}}", index);
  }

  [[nodiscard]] MaybeFormula of_unary(const ops::Unary& op) const {
    if (is_quantized_8(in_)) return Formula{"{0} & 255", true};
    if (is_float(in_.dtype) && is_float(out_.dtype)) return Formula{float_function(op)};
    if (op.kind == ops::UnaryKind::kLogicalNot) return Formula{"!{0}"};
    if (!is_int32()) return std::nullopt;
    switch (op.kind) {
      case ops::UnaryKind::kAbs:
        return Formula{wrapped_to_int32("{0} < 0 ? -(i64){0} : {0}", {})};
      case ops::UnaryKind::kNeg:
        return Formula{wrapped_to_int32("-(i64){0}", {})};
      case ops::UnaryKind::kClamp:
        return Formula{wrapped_to_int32("{0}", op.clamp)};
      default:
        return std::nullopt;
    }
  }

  [[nodiscard]] MaybeFormula of_binary(const ops::Binary& op) const {
    using enum ops::BinaryKind;
    if (is_float(in_.dtype)) return Formula{clamped(float_function(op.kind), op.clamp)};
    if (in_.dtype == DType::kBool && op.clamp.is_none()) {
      if (op.kind == kLogicalAnd || op.kind == kLogicalOr) {
        return Formula{op.kind == kLogicalAnd ? "{0} && {1}" : "{0} || {1}"};
      }
    }
    if (is_int32()) return of_integers(op);
    if (in_.dtype == DType::kInt64 && ops::is_exact(in_) && op.clamp.is_none()) {
      if (op.kind == kMaximum || op.kind == kMinimum) return Formula{float_function(op.kind)};
      if (op.kind != kAdd && op.kind != kSub && op.kind != kMul) return std::nullopt;
      return Formula{"(i64)((u64)" + float_function(op.kind) + ")"};
    }
    if (!is_quantized_8(in_) || !is_quantized_8(out_)) return std::nullopt;
    if (op.kind == kAdd || op.kind == kSub) {
      const std::string sum = rescaled(0) + (op.kind == kAdd ? " + " : " - ") + rescaled(1);
      return Formula{requantized(sum, out_, op.clamp)};
    }
    if (op.kind != kMul) return Formula{"({0} & 255) * 256 + ({1} & 255)", true};
    const float factor =
        rescale_factor(double{in_.quant.scale} * input(1).quant.scale, out_.quant.scale);
    return Formula{
        requantized(fmt::format("(float)({} * {}) * {}", centered(0), centered(1), passed(factor)),
                    out_, op.clamp)};
  }

  [[nodiscard]] MaybeFormula of_integers(const ops::Binary& op) const {
    using enum ops::BinaryKind;
    const auto divides = [&](const std::string& value) {
      const Value& divisor = graph_.value(node_.inputs[1]);
      if (op.kind == kFloorDivOrZero ||
          (divisor.constant && std::ranges::count(divisor.view().as<std::int32_t>(), 0) == 0)) {
        return Formula{wrapped_to_int32(value, op.clamp)};
      }
      return Formula{wrapped_to_int32("checked({1} != 0, {3}, " + value + ")", op.clamp), false,
                     "an integer is divided by zero"};
    };
    switch (op.kind) {
      case kAdd:
      case kSub:
      case kMul:
      case kMaximum:
      case kMinimum:
        return Formula{wrapped_to_int32("(i64)" + float_function(op.kind), op.clamp)};
      case kDiv:
        return divides("quotient_of({0}, {1})");
      case kFloorDiv:
      case kFloorDivOrZero:
        return divides("floored_quotient({0}, {1})");
      case kFloorMod:
        return divides("{0} - floored_quotient({0}, {1}) * {1}");
      case kTruncMod:
        return divides("{0} - quotient_of({0}, {1}) * {1}");
      default:
        return std::nullopt;
    }
  }

  [[nodiscard]] MaybeFormula of_comparison(ops::CompareKind kind) const {
    constexpr std::array kSigns{"==", "!=", "<", "<=", ">", ">="};
    if ((in_.is_quantized() || input(1).is_quantized()) && !is_narrow(in_)) return std::nullopt;
    return Formula{
        fmt::format("{} {} {}", real(0), kSigns.at(static_cast<std::size_t>(kind)), real(1))};
  }

  [[nodiscard]] MaybeFormula of_selection(const ops::Select& op) const {
    if ((op.rows && in_.shape.rank() == 1 && out_.shape.rank() > 1) ||
        (out_.is_quantized() && !is_8_bit(out_.dtype))) {
      return std::nullopt;
    }
    const auto recoded = [&](std::size_t index) {
      const TensorType& type = input(index);
      const bool differs = type.is_quantized() && out_.is_quantized() && type.quant != out_.quant;
      return differs ? requantized(rescaled(index), out_) : fmt::format("{{{}}}", index);
    };
    return Formula{"{0} ? " + recoded(1) + " : " + recoded(2)};
  }

  [[nodiscard]] MaybeFormula of_quantization(const ops::Quantize& op) const {
    const float scale = out_.quant.scale;
    const bool is_fixed_point = in_.dtype == DType::kInt16 && out_.dtype == DType::kInt16;
    if (!is_narrow(out_) || is_fixed_point) return std::nullopt;
    if (in_.is_quantized()) {
      return is_narrow(in_) ? MaybeFormula(Formula{requantized(rescaled(0), out_)}) : std::nullopt;
    }
    // Beyond these, the steps of steps_of() would leave the normal numbers.
    if (scale < 0x1p-60F || scale > 0x1p60F) return std::nullopt;
    return Formula{
        requantized(fmt::format("{}(steps_of({{0}}, {}, {}))", op.to_even ? "rint" : "round",
                                literal(scale), literal(1 / scale)),
                    out_)};
  }

  [[nodiscard]] MaybeFormula of_cast() const {
    if (out_.dtype == DType::kBool) return Formula{"{0} != 0"};
    if (is_float(out_.dtype)) return Formula{"(float){0}"};
    if (!is_float(in_.dtype))
      return Formula{fmt::format("({}){{0}}", element_of(out_.dtype)->name)};
    if (out_.dtype == DType::kInt64) return std::nullopt;
    const IntegerRange range = range_of(out_.dtype);
    return Formula{fmt::format("truncated({{0}}, (int){}L, {})", range.min, range.max)};
  }

  const Graph& graph_;
  const Node& node_;
  const TensorType& in_;
  const TensorType& out_;
};

}  // namespace

bool is_elementwise(const Op& op) {
  return op.is<ops::Unary>() || op.is<ops::Binary>() || op.is<ops::Compare>() ||
         op.is<ops::Select>() || op.is<ops::Quantize>() || op.is<ops::Dequantize>() ||
         op.is<ops::Cast>() || op.keeps_bytes();
}

std::optional<Formula> formula_of(const Graph& graph, const Node& node) {
  return FormulaFinder(graph, node).find();
}

std::vector<std::byte> table_of(const Graph& graph, const Node& node) {
  constexpr Index kValues = 256;
  std::array<std::uint8_t, kValues> every{};
  std::iota(every.begin(), every.end(), 0);
  const bool is_binary = node.inputs.size() == 2;
  std::vector<TensorType> types{graph.type(node.inputs[0]).with_shape({kValues, 1})};
  if (is_binary) types.push_back(graph.type(node.inputs[1]).with_shape({kValues}));
  types.push_back(graph.type(node.outputs[0]).with_shape({kValues, is_binary ? kValues : 1}));

  std::vector<std::byte> table(types.back().bytes());
  std::vector<const TensorType*> pointers(types.size());
  std::iota(pointers.begin(), pointers.end(), types.data());
  std::vector<std::byte*> addresses(node.inputs.size(), reinterpret_cast<std::byte*>(every.data()));
  addresses.push_back(table.data());
  node.op.eval(EvalContext(pointers, addresses, node.inputs.size(), nullptr));
  return table;
}

}  // namespace neurun::core::gpu
