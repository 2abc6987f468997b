// Float32 normalizations, and sums, small powers, rare functions and comparisons, as reductions and
// elementwise operations.
#include <algorithm>
#include <numeric>

#include "ops/convert/convert.h"
#include "ops/math/binary.h"
#include "ops/math/compare.h"
#include "ops/math/reduce.h"
#include "ops/math/unary.h"
#include "ops/nn/normalize.h"
#include "ops/nn/softmax.h"
#include "ops/tensor/pad.h"
#include "ops/tensor/slice.h"
#include "passes/rules.h"
#include "tensor/values.h"

namespace neurun::core {
namespace {

class Formulas {
 public:
  Formulas(Rewriter& rewriter, const Node& node)
      : rewriter_(rewriter), node_(node), x_(node.inputs[0]), shape_(rewriter.type(x_).shape) {}

  static bool is_norm(const Op& op) {
    const auto* softmax = op.as<ops::Softmax>();
    return op.is<ops::L2Normalize>() || op.is<ops::RmsNorm>() || op.is<ops::LayerNorm>() ||
           op.is<ops::InstanceNorm>() || (softmax != nullptr && softmax->log);
  }

  bool decompose_norm() {
    const Op& op = node_.op;
    if (const auto* l2 = op.as<ops::L2Normalize>()) {
      const ValueId length =
          unary(Unary::kSqrt, reduce(Reduce::kSum, unary(Unary::kSquare, x_), {l2->axis}));
      binary(Binary::kDiv, x_, binary(Binary::kMaximum, length, number(l2->epsilon)));
    } else if (const auto* rms = op.as<ops::RmsNorm>()) {
      by_channel(Binary::kMul, standardize(x_, {-1}, rms->epsilon), 1);
    } else if (const auto* layer = op.as<ops::LayerNorm>()) {
      normalize({-1}, layer->epsilon);
    } else if (const auto* instance = op.as<ops::InstanceNorm>()) {
      if (shape_.rank() <= 2) return false;
      Integers pixels(shape_.rank() - 2);
      std::iota(pixels.begin(), pixels.end(), 1);
      const ValueId result = instance->groups == 0 ? normalize(pixels, instance->epsilon)
                                                   : normalize_groups(*instance);
      if (!instance->clamp.is_none()) emit(ops::Unary{Unary::kClamp, instance->clamp}, {result});
    } else {
      take_log_softmax(*op.as<ops::Softmax>());
    }
    return true;
  }

  bool rewrite_sum_or_power() {
    if (!node_.op.is<ops::AddN>() || node_.inputs.size() < 2) return raise_to_small_power();
    ValueId sum = x_;
    for (const ValueId term : std::span(node_.inputs).subspan(1)) {
      sum = binary(Binary::kAdd, sum, term);
    }
    return true;
  }

  bool round_to_levels(const ops::FakeQuant& op) {
    constexpr float kAlmostHalf = 0.49999997F;  // Adding it carries only a true half upward.
    const auto [bottom, top, step] = op.levels();
    if (step < 0x1p-100F) return false;  // Backends flush subnormals.
    const ValueId bounded = emit(ops::Unary{Unary::kClamp, {bottom, top}}, {x_});
    const ValueId steps =
        binary(Binary::kMul, binary(Binary::kSub, bounded, number(bottom)), number(1 / step));
    const ValueId whole = unary(Unary::kFloor, binary(Binary::kAdd, steps, number(kAlmostHalf)));
    binary(Binary::kAdd, binary(Binary::kMul, whole, number(step)), number(bottom));
    return true;
  }

  /// The rarer functions, from common ones. None overflows before its result does.
  bool rewrite_function(ops::UnaryKind kind) {
    if (kind == Unary::kTan) {
      const ValueId sine = unary(Unary::kSin, x_);
      binary(Binary::kDiv, sine, unary(Unary::kCos, x_));
    } else if (kind == Unary::kCosh) {
      hyperbolic_cosine();
    } else if (kind == Unary::kSinh) {
      const ValueId cosine = hyperbolic_cosine();
      binary(Binary::kMul, unary(Unary::kTanh, x_), cosine);
    } else if (kind == Unary::kAtanh) {
      const ValueId rising = unary(Unary::kLog1p, x_);
      const ValueId falling = unary(Unary::kLog1p, unary(Unary::kNeg, x_));
      binary(Binary::kMul, binary(Binary::kSub, rising, falling), number(0.5F));
    } else if (kind == Unary::kAsinh) {
      const ValueId sign = unary(Unary::kSign, x_);
      binary(Binary::kMul, hyperbolic_area(unary(Unary::kAbs, x_), true), sign);
    } else if (kind == Unary::kAcosh) {
      hyperbolic_area(x_, false);
    } else {
      return false;
    }
    return true;
  }

  /// Of positive numbers it is the flooring remainder.
  bool take_truncating_remainder() {
    const ValueId sign = unary(Unary::kSign, x_);
    const ValueId divisor =
        rewriter_.emit_weights(ops::Unary{Unary::kAbs}, {node_.inputs[1]}, {DType::kFloat32});
    binary(Binary::kMul, binary(Binary::kFloorMod, unary(Unary::kAbs, x_), divisor), sign);
    return true;
  }

  /// Each window's sum is that of slices of the padded squares.
  bool normalize_locally(const ops::LocalResponseNorm& op) {
    constexpr std::int64_t kLargestRadius = 8;
    if (op.radius > kLargestRadius) return false;
    const int rank = shape_.rank();
    const int axis = resolve_axis(op.axis, rank);
    Integers margins(std::size_t{2} * rank);
    std::fill_n(margins.begin() + std::ptrdiff_t{2} * axis, 2, op.radius);
    const ValueId amounts =
        rewriter_.graph().add_constant<std::int64_t>({DType::kInt64, {rank, 2}}, margins);
    const ValueId squares = emit(ops::Pad{}, {unary(Unary::kSquare, x_), amounts});
    const ValueId size = rewriter_.shape_of(x_);
    std::vector<ValueId> terms;
    for (Integers begin(rank); begin[axis] <= 2 * std::int64_t{op.radius}; ++begin[axis])
      terms.push_back(emit(ops::Slice{}, {squares, rewriter_.graph().add_integers(begin), size}));
    ValueId sum = terms[0];
    for (const ValueId term : std::span(terms).subspan(1)) sum = binary(Binary::kAdd, sum, term);
    const ValueId base =
        binary(Binary::kAdd, binary(Binary::kMul, sum, number(op.alpha)), number(op.bias));
    binary(Binary::kMul, binary(Binary::kPow, base, number(-op.beta)), x_);
    return true;
  }

 private:
  using Binary = ops::BinaryKind;
  using Reduce = ops::ReduceKind;
  using Unary = ops::UnaryKind;

  ValueId emit(Op op, std::vector<ValueId> inputs) {
    return rewriter_.emit(std::move(op), std::move(inputs), {rewriter_.type(x_).dtype});
  }
  ValueId unary(Unary kind, ValueId x) { return emit(ops::Unary{kind}, {x}); }
  ValueId binary(Binary kind, ValueId a, ValueId b) { return emit(ops::Binary{kind}, {a, b}); }
  ValueId reduce(Reduce kind, ValueId x, const Integers& axes) {
    return rewriter_.move_with(ops::Reduce{kind, true}, x, axes);
  }
  ValueId number(float value) {
    return rewriter_.graph().add_constant({DType::kFloat32, {}}, std::span<const float>(&value, 1));
  }

  ValueId hyperbolic_cosine() {
    const ValueId root =
        unary(Unary::kExp, binary(Binary::kMul, unary(Unary::kAbs, x_), number(0.5F)));
    const ValueId rising = binary(Binary::kMul, binary(Binary::kMul, root, number(0.5F)), root);
    return binary(Binary::kAdd, binary(Binary::kDiv, number(0.25F), rising), rising);
  }

  /// The inverse of sinh for what is not negative, or of cosh. Far out, both grow as a logarithm.
  ValueId hyperbolic_area(ValueId x, bool of_sine) {
    constexpr float kFar = 0x1p20F;
    const auto plus = [&](ValueId a, float b) { return binary(Binary::kAdd, a, number(b)); };
    const ValueId beyond = binary(Binary::kMul, x, number(1 / kFar));
    const ValueId rest = unary(Unary::kLog, emit(ops::Unary{Unary::kClamp, {.min = 1}}, {beyond}));
    ValueId near = emit(ops::Unary{Unary::kClamp, {.max = kFar}}, {x});
    ValueId excess = kOmitted;
    if (of_sine) {
      const ValueId square = unary(Unary::kSquare, near);
      excess = binary(Binary::kDiv, square, plus(unary(Unary::kSqrt, plus(square, 1)), 1));
    } else {
      near = plus(near, -1);
      const ValueId root = unary(Unary::kSqrt, near);
      excess = binary(Binary::kMul, unary(Unary::kSqrt, plus(near, 2)), root);
    }
    return binary(Binary::kAdd, unary(Unary::kLog1p, binary(Binary::kAdd, excess, near)), rest);
  }

  /// With an optional input that has one element, or one for each channel.
  ValueId by_channel(Binary kind, ValueId x, std::size_t input) {
    if (input >= node_.inputs.size() || node_.inputs[input] == kOmitted) return x;
    const ValueId terms = node_.inputs[input];
    return binary(kind, x, rewriter_.reshape(terms, {-1}));
  }

  ValueId standardize(ValueId x, const Integers& axes, float epsilon) {
    const ValueId power = reduce(Reduce::kMean, unary(Unary::kSquare, x), axes);
    return binary(Binary::kMul, x,
                  unary(Unary::kRsqrt, binary(Binary::kAdd, power, number(epsilon))));
  }

  ValueId normalize(const Integers& axes, float epsilon) {
    const ValueId centred = binary(Binary::kSub, x_, reduce(Reduce::kMean, x_, axes));
    const ValueId scaled = by_channel(Binary::kMul, standardize(centred, axes, epsilon), 1);
    return by_channel(Binary::kAdd, scaled, 2);
  }

  ValueId normalize_groups(const ops::InstanceNorm& norm) {
    const auto by_group = [groups = norm.groups](auto of) {
      return Integers{of[0][0], -1, groups, of[0].last() / groups};
    };
    const ValueId x = rewriter_.reshape_to(x_, rewriter_.from_shapes({x_}, by_group));
    const ValueId centred = binary(Binary::kSub, x, reduce(Reduce::kMean, x, {1, 3}));
    const ValueId whole =
        rewriter_.reshape_to(standardize(centred, {1, 3}, norm.epsilon), rewriter_.shape_of(x_));
    return by_channel(Binary::kAdd, by_channel(Binary::kMul, whole, 1), 2);
  }

  void take_log_softmax(const ops::Softmax& softmax) {
    const ValueId x = softmax.beta == 1 ? x_ : binary(Binary::kMul, x_, number(softmax.beta));
    const ValueId below = binary(Binary::kSub, x, reduce(Reduce::kMax, x, {softmax.axis}));
    binary(Binary::kSub, below,
           unary(Unary::kLog, reduce(Reduce::kSum, unary(Unary::kExp, below), {softmax.axis})));
  }

  bool raise_to_small_power() {
    const auto* pow = node_.op.as<ops::Binary>();
    if (pow == nullptr || pow->kind != Binary::kPow || !pow->clamp.is_none()) return false;
    const Value& given = rewriter_.graph().value(node_.inputs[1]);
    if (!given.constant || given.type.shape.elements() != 1 ||
        given.type.shape.rank() > shape_.rank())
      return false;
    const double exponent = read_reals(*rewriter_.fixed(node_.inputs[1]))[0];
    if (exponent == 2) {
      unary(Unary::kSquare, x_);
    } else if (exponent == 3) {
      binary(Binary::kMul, unary(Unary::kSquare, x_), x_);
    } else {
      return false;
    }
    return true;
  }

  Rewriter& rewriter_;
  const Node& node_;
  ValueId x_;
  Shape shape_;
};

bool is_all_plain(DType dtype, const Graph& graph, const Node& node) {
  const auto is_plain = [&](ValueId id) {
    return id == kOmitted || graph.type(id).same_encoding({dtype});
  };
  return is_plain(node.outputs[0]) && std::ranges::all_of(node.inputs, is_plain);
}

bool is_all_float32(const Graph& graph, const Node& node) {
  return is_all_plain(DType::kFloat32, graph, node);
}

/// Operands with scales of their own are compared as the floats that they stand for.
bool compare_real_values(Rewriter& rewriter, const Node& node) {
  std::vector<ValueId> operands = node.inputs;
  const auto has_one_scale = [&](ValueId id) { return rewriter.type(id).quant.scale != 0; };
  if (!std::ranges::all_of(operands, has_one_scale) || !rewriter.is_refused()) return false;
  for (ValueId& operand : operands)
    operand = rewriter.emit_weights(ops::Dequantize{}, {operand}, {DType::kFloat32});
  rewriter.emit(node.op, std::move(operands), {DType::kBool});
  return true;
}

/// True may be any byte, until a cast has made it 1.
bool search_bools_as_bytes(Rewriter& rewriter, const Node& node) {
  if (rewriter.type(node.inputs[0]).dtype != DType::kBool ||
      !rewriter.graph().value(node.inputs[1]).constant || !rewriter.is_refused())
    return false;
  const ValueId bytes = rewriter.emit(ops::Cast{}, {node.inputs[0]}, {DType::kUInt8});
  rewriter.emit(node.op, {bytes, node.inputs[1]}, rewriter.type(node.outputs[0]));
  return true;
}

}  // namespace

bool decompose_norm(Rewriter& rewriter, const Node& node) {
  return Formulas::is_norm(node.op) && is_all_float32(rewriter.graph(), node) &&
         rewriter.is_refused() && Formulas(rewriter, node).decompose_norm();
}

bool rewrite_as_functions(Rewriter& rewriter, const Node& node) {
  const auto applies = [&] {
    return is_all_float32(rewriter.graph(), node) && rewriter.is_refused();
  };
  if (const auto* unary = node.op.as<ops::Unary>())
    return applies() && Formulas(rewriter, node).rewrite_function(unary->kind);
  if (const auto* levels = node.op.as<ops::FakeQuant>())
    return applies() && Formulas(rewriter, node).round_to_levels(*levels);
  if (const auto* norm = node.op.as<ops::LocalResponseNorm>())
    return applies() && Formulas(rewriter, node).normalize_locally(*norm);
  const auto* binary = node.op.as<ops::Binary>();
  return binary != nullptr && binary->kind == ops::BinaryKind::kTruncMod &&
         binary->clamp.is_none() && applies() &&
         Formulas(rewriter, node).take_truncating_remainder();
}

bool rewrite_as_arithmetic(Rewriter& rewriter, const Node& node) {
  if (node.op.is<ops::Compare>()) return compare_real_values(rewriter, node);
  if (node.op.is<ops::ArgReduce>()) return search_bools_as_bytes(rewriter, node);
  if (!node.op.is<ops::AddN>() && !node.op.is<ops::Binary>()) return false;
  const DType dtype = rewriter.type(node.outputs[0]).dtype;
  return (dtype == DType::kFloat32 || is_integer(dtype)) &&
         is_all_plain(dtype, rewriter.graph(), node) &&
         Formulas(rewriter, node).rewrite_sum_or_power();
}

}  // namespace neurun::core
