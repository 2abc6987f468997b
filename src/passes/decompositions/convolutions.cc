// Convolutions of volumes, of one channel, and with computed weights, in the forms that backends
// tune.
#include <algorithm>

#include "base/rounding.h"
#include "ops/math/binary.h"
#include "ops/math/unary.h"
#include "ops/nn/convolution_3d.h"
#include "ops/nn/transpose_conv.h"
#include "ops/tensor/join.h"
#include "ops/tensor/pad.h"
#include "ops/tensor/rearrange.h"
#include "ops/tensor/reshape.h"
#include "ops/tensor/slice.h"
#include "passes/rules.h"

namespace neurun::core {
namespace {

/// Each tap along an axis becomes a few nodes.
constexpr std::int64_t kMostSlicedTaps = 16;

/// `count` indexes from `first` on, `step` apart, of an axis that has the zeros `before` and
/// `after`.
struct AxisCut {
  std::int64_t before;
  std::int64_t after;
  std::int64_t first;
  std::int64_t count;
  std::int64_t step = 1;
};

/// The operands of a StridedSlice that takes the axes before `axis` whole.
Integers slice_operand(int axis, std::int64_t number, std::int64_t others) {
  Integers all(axis, others);
  all.push_back(number);
  return all;
}

ops::StridedSlice slice_along(int axis) {
  return {.end_mask = (1U << static_cast<unsigned>(axis)) - 1};
}

class Convolver {
 public:
  Convolver(Rewriter& rewriter, const Node& node)
      : rewriter_(rewriter),
        node_(node),
        x_(node.inputs[0]),
        weights_(node.inputs[1]),
        taps_(rewriter.assume({weights_},
                              [](auto of) { return Integers(of[0].begin(), of[0].end()); })) {}

  /// The depth's taps become channels. With groups, each has a convolution of its own.
  bool flatten(const ops::Conv3D& op) {
    const std::int64_t depth = taps_[0];
    if (depth > kMostSlicedTaps) return false;
    const bool is_grouped = has_groups(taps_[3]);
    const ValueId old = rewriter_.old_output();
    const std::vector<ValueId> planes = slice_taps(x_, 1, op.window.z, depth);
    const ops::Conv2D conv{{op.window.y, op.window.x},
                           !is_grouped || depth == 1 ? op.clamp : Clamp{}};
    std::vector<ValueId> terms;
    if (!is_grouped) {
      terms = {
          convolve(conv, as_images(join(planes, 4)), join_depth(weights_, depth, 4), input(2))};
    }
    for (std::int64_t tap = 0; is_grouped && tap < depth; ++tap) {
      const ValueId weights = cut_weights(weights_, 0, tap, tap + 1);
      const ValueId bias = tap == 0 ? input(2) : kOmitted;
      terms.push_back(
          taps_[3] > 1
              ? convolve(conv, as_images(planes[tap]), join_depth(weights, 1, 4), bias)
              : convolve(ops::DepthwiseConv2D{conv.window, conv.clamp}, as_images(planes[tap]),
                         reshape_weights(weights, {1, taps_[1], taps_[2], taps_[4]}), bias));
    }
    rewriter_.reshape_to(add_up(terms, op.clamp), rewriter_.shape_of(old));
    return true;
  }

  /// Output planes that lie a stride apart have the same taps, which become channels.
  bool flatten(const ops::TransposeConv3D& op) {
    const ops::WindowAxis z = op.window.z;
    const std::int64_t depth = taps_[0];
    if (depth > kMostSlicedTaps || z.stride > depth || (z.stride > 1 && z.dilation > 1))
      return false;
    const ValueId old = rewriter_.old_output();
    const auto sweep_of = [=](auto of) { return z.transposed_sweep(of[0][1], depth, of[1][1]); };
    const std::int64_t most = ceil_div(depth, z.stride);
    const std::vector<ValueId> planes =
        slices(x_, 1, {x_, old}, most, [=](auto of, std::int64_t tap) {
          const ops::Sweep sweep = sweep_of(of);
          const std::int64_t first = sweep.before / z.stride;
          const std::int64_t end = ceil_div(sweep.before + sweep.input, z.stride);
          return AxisCut{(most - 1) * z.dilation, std::max<std::int64_t>(end - sweep.output, 0),
                         first + (most - 1 - tap) * z.dilation, end - first};
        });
    const ValueId size = rewriter_.from_shapes({planes[0], old}, [](auto of) {
      return Integers{of[0][0] * of[0][1], of[1][2], of[1][3], of[1][4]};
    });
    std::vector<ValueId> phases;
    for (std::int64_t phase = 0; phase < z.stride; ++phase) {
      const std::int64_t count = ceil_div(depth - phase, z.stride);
      const ValueId weights =
          join_depth(cut_weights(weights_, 0, phase, depth, z.stride), count, 3);
      phases.push_back(emit(
          ops::TransposeConv2D{{op.window.y, op.window.x}, op.clamp},
          {as_images(join({planes.begin(), planes.begin() + count}, 4)), weights, size, input(3)}));
    }
    const ValueId whole =
        rewriter_.reshape_to(join(phases, 1), rewriter_.from_shapes({old}, [](auto of) {
          return Integers{of[0][0], -1, of[0][2], of[0][3], of[0][4]};
        }));
    const ValueId begin = rewriter_.from_shapes(
        {x_, old}, [=](auto of) { return Integers{0, sweep_of(of).before % z.stride, 0, 0, 0}; });
    emit(ops::Slice{}, {whole, begin, rewriter_.shape_of(old)});
    return true;
  }

  /// For a Conv2D or a DepthwiseConv2D whose weights or bias are computed.
  template <class Conv>
  bool take_apart(const Conv& op) {
    if (!is_constant(weights_) && !has_products(x_, weights_)) return false;
    convolve(op, x_, weights_, input(2));
    return true;
  }

  /// It is the convolution of an input with zeros between its pixels, by the reversed taps.
  bool take_apart(const ops::TransposeConv2D& op) {
    if (!has_products(x_, weights_)) return false;
    const auto margins_of = [op, taps = taps_](auto of) {
      Integers all;
      for (int axis = 1; const ops::WindowAxis& moves : {op.window.y, op.window.x}) {
        const ops::Sweep sweep = moves.transposed_sweep(of[0][axis], taps[axis], of[1][axis]);
        all.push_back((sweep.taps - 1) * sweep.dilation - sweep.before);
        all.push_back(sweep.input + sweep.before - (sweep.output - 1) * sweep.stride - 1);
        ++axis;
      }
      return all;
    };
    const Integers margins = rewriter_.assume({x_, rewriter_.old_output()}, margins_of);
    if (std::ranges::min(margins) < 0 || std::ranges::max(margins) > INT32_MAX) return false;
    const auto axis = [&](const ops::WindowAxis& moves, std::size_t at) {
      return ops::WindowAxis{.dilation = moves.dilation,
                             .before = static_cast<std::int32_t>(margins[at]),
                             .after = static_cast<std::int32_t>(margins[at + 1])};
    };
    constexpr std::array kZero{0.0F};
    const ValueId spread =
        emit(ops::Dilate{}, {x_, list({1, op.window.y.stride, op.window.x.stride, 1}),
                             rewriter_.graph().add_constant<float>({DType::kFloat32, {}}, kZero)});
    convolve(ops::Conv2D{{axis(op.window.y, 0), axis(op.window.x, 2)}, op.clamp}, spread,
             emit(ops::Reverse{}, {weights_, list({1, 2})}), input(3));
    return true;
  }

 private:
  [[nodiscard]] ValueId input(std::size_t index) const {
    return index < node_.inputs.size() ? node_.inputs[index] : kOmitted;
  }
  [[nodiscard]] bool is_constant(ValueId id) const {
    return id == kOmitted || rewriter_.graph().value(id).constant;
  }
  ValueId list(const Integers& integers) { return rewriter_.graph().add_integers(integers); }
  ValueId emit(Op op, std::vector<ValueId> inputs) {
    return rewriter_.emit(std::move(op), std::move(inputs), {DType::kFloat32});
  }
  ValueId derive(Op op, std::vector<ValueId> inputs) {
    return rewriter_.emit_weights(std::move(op), std::move(inputs), {DType::kFloat32});
  }

  bool has_groups(std::int64_t channels) {
    return rewriter_.assume({x_}, [](auto of) { return Integers{of[0].last()}; })[0] != channels;
  }

  ValueId join(std::vector<ValueId> parts, std::int32_t axis) {
    return parts.size() == 1 ? parts[0] : emit(ops::Concat{axis}, std::move(parts));
  }

  /// Of several terms, the last sum has the clamp.
  ValueId add_up(const std::vector<ValueId>& terms, Clamp clamp) {
    ValueId sum = terms[0];
    for (std::size_t i = 1; i < terms.size(); ++i) {
      sum = emit(ops::Binary{ops::BinaryKind::kAdd, i + 1 == terms.size() ? clamp : Clamp{}},
                 {terms[i], sum});
    }
    return sum;
  }

  ValueId as_images(ValueId volumes) {
    return rewriter_.reshape_to(volumes, rewriter_.from_shapes({volumes}, [](auto of) {
      return Integers{of[0][0] * of[0][1], of[0][2], of[0][3], of[0][4]};
    }));
  }

  ValueId reshape_weights(ValueId weights, const Integers& shape) {
    return derive(ops::Reshape{}, {weights, list(shape)});
  }

  ValueId cut_weights(ValueId weights, int axis, std::int64_t begin, std::int64_t end,
                      std::int64_t step = 1) {
    return derive(slice_along(axis),
                  {weights, list(slice_operand(axis, begin, 0)), list(slice_operand(axis, end, 0)),
                   list(slice_operand(axis, step, 1))});
  }

  /// From a volume's weights with `depth` taps to [O,KH,KW,depth*C].
  ValueId join_depth(ValueId weights, std::int64_t depth, int output_axis) {
    const int input_axis = 7 - output_axis;
    return reshape_weights(
        derive(ops::Transpose{}, {weights, list({output_axis, 1, 2, 0, input_axis})}),
        {taps_[output_axis], taps_[1], taps_[2], depth * taps_[input_axis]});
  }

  /// What cut_of(the shapes of `shaped`, tap) selects of `x`, for each tap.
  std::vector<ValueId> slices(ValueId x, int axis, const std::vector<ValueId>& shaped,
                              std::int64_t taps, auto cut_of) {
    const std::int64_t rank = rewriter_.type(x).shape.rank();
    const ValueId amounts = rewriter_.from_shapes(shaped, [=](auto of) {
      Integers all(2 * rank);
      all[std::size_t{2} * axis] = cut_of(of, 0).before;
      all[std::size_t{2} * axis + 1] = cut_of(of, 0).after;
      return all;
    });
    const ValueId padded =
        emit(ops::Pad{},
             {x, rewriter_.compute(ops::Reshape{}, {amounts, list({rank, 2})}, {DType::kInt64})});
    std::vector<ValueId> parts;
    for (std::int64_t tap = 0; tap < taps; ++tap) {
      const auto operand = [&](std::int64_t others, auto number) {
        return rewriter_.from_shapes(
            shaped, [=](auto of) { return slice_operand(axis, number(cut_of(of, tap)), others); });
      };
      parts.push_back(
          emit(slice_along(axis),
               {padded, operand(0, [](AxisCut cut) { return cut.first; }),
                operand(0, [](AxisCut cut) { return cut.first + (cut.count - 1) * cut.step + 1; }),
                operand(1, [](AxisCut cut) { return cut.step; })}));
    }
    return parts;
  }

  /// What each tap of a window reads along one axis.
  std::vector<ValueId> slice_taps(ValueId x, int axis, const ops::WindowAxis& moves,
                                  std::int64_t taps) {
    return slices(x, axis, {x}, taps, [=](auto of, std::int64_t tap) {
      const ops::Sweep sweep = moves.sweep(of[0][axis], taps);
      return AxisCut{sweep.before, sweep.after, tap * sweep.dilation, sweep.output, sweep.stride};
    });
  }

  /// Whether there are few enough taps, and neither groups nor a multiplier.
  bool has_products(ValueId x, ValueId weights) {
    const auto fits = [](auto of) {
      const bool is_small = std::max(of[1][1], of[1][2]) <= kMostSlicedTaps;
      return Integers{is_small && of[0][3] == of[1][3] ? 1 : 0};
    };
    return rewriter_.assume({x, weights}, fits)[0] != 0;
  }

  /// Computed weights cannot be packed in advance, so each row of them is a matrix product, and
  /// each tap of a depthwise convolution an elementwise one.
  template <class Conv>
  ValueId convolve(const Conv& op, ValueId x, ValueId weights, ValueId bias) {
    if (is_constant(weights) ? is_constant(bias) : !has_products(x, weights))
      return emit(op, {x, weights, bias});
    std::vector<ValueId> terms;
    if (is_constant(weights)) {
      terms = {emit(Conv{op.window}, {x, weights})};
    } else {
      const Shape shape = rewriter_.type(weights).shape;
      constexpr bool kIsDepthwise = std::is_same_v<Conv, ops::DepthwiseConv2D>;
      std::vector<ValueId> columns = slice_taps(x, 2, op.window.x, shape[2]);
      if (!kIsDepthwise) columns = {join(columns, 3)};
      const ValueId listed =
          reshape_weights(weights, {shape[0], shape[1] * std::ssize(columns), -1});
      for (std::int64_t column = 0; column < std::ssize(columns); ++column) {
        std::int64_t tap = column;
        for (const ValueId row : slice_taps(columns[column], 1, op.window.y, shape[1])) {
          const ValueId part =
              reshape_weights(cut_weights(listed, 1, tap, tap + 1), {shape[0], -1});
          const Op product = kIsDepthwise ? Op(ops::Binary{ops::BinaryKind::kMul})
                                          : Op(ops::FullyConnected{.keep_dims = true});
          terms.push_back(emit(product, {row, part}));
          terms = {add_up(terms, {})};
          tap += std::ssize(columns);
        }
      }
    }
    if (bias != kOmitted) return add_up({terms[0], rewriter_.reshape(bias, {-1})}, op.clamp);
    return op.clamp.is_none() ? terms[0]
                              : emit(ops::Unary{ops::UnaryKind::kClamp, op.clamp}, terms);
  }

  Rewriter& rewriter_;
  const Node& node_;
  ValueId x_;
  ValueId weights_;
  /// The weights' shape.
  Integers taps_;
};

/// With one channel in, it is an ordinary convolution, which has its outputs in the lanes.
bool spread_one_channel(Rewriter& rewriter, const Node& node, const ops::DepthwiseConv2D& op) {
  Graph& graph = rewriter.graph();
  const TensorType in = rewriter.type(node.inputs[0]);
  const TensorType out = rewriter.type(node.outputs[0]);
  Value weights = graph.value(node.inputs[1]);
  if (in.shape.last() > 1 || out.shape.last() == 1 || !rewriter.is_weight(node.inputs[1]) ||
      in.dtype != out.dtype || size_of(in.dtype) != size_of(weights.type.dtype) ||
      rewriter.is_pinned(node)) {
    return false;
  }
  Quantization quant = std::exchange(weights.type.quant, {});
  if (quant.per_axis) {
    quant.per_axis = std::make_shared<const Quantization::PerAxis>(
        Quantization::PerAxis{0, quant.per_axis->scales, quant.per_axis->zero_points});
  }
  std::vector<ValueId> inputs = node.inputs;
  const TensorType stored = weights.type;
  inputs[1] = rewriter.emit_weights(
      ops::Transpose{},
      {graph.add_value(std::move(weights)), graph.add_integers(Integers{3, 1, 2, 0})}, stored);
  graph.value(inputs[1]).type.quant = std::move(quant);
  rewriter.emit(ops::Conv2D{op.window, op.clamp}, std::move(inputs), out);
  return true;
}

}  // namespace

bool rewrite_as_plane_convolutions(Rewriter& rewriter, const Node& node) {
  const Graph& graph = rewriter.graph();
  const auto* depthwise = node.op.as<ops::DepthwiseConv2D>();
  if (depthwise != nullptr && spread_one_channel(rewriter, node, *depthwise)) return true;
  const auto is_float32 = [&](ValueId id) { return graph.type(id).dtype == DType::kFloat32; };
  const auto applies = [&] {
    return is_float32(node.inputs[0]) && is_float32(node.inputs[1]) && rewriter.is_refused();
  };
  const auto is_computed = [&](std::size_t input) {
    return input < node.inputs.size() && node.inputs[input] != kOmitted &&
           !graph.value(node.inputs[input]).constant;
  };
  if (const auto* op = node.op.as<ops::Conv3D>())
    return applies() && Convolver(rewriter, node).flatten(*op);
  if (const auto* op = node.op.as<ops::TransposeConv3D>())
    return applies() && Convolver(rewriter, node).flatten(*op);
  if (const auto* op = node.op.as<ops::TransposeConv2D>())
    return is_computed(1) && applies() && Convolver(rewriter, node).take_apart(*op);
  if (!is_computed(1) && !is_computed(ops::kBiasInput)) return false;
  if (const auto* op = node.op.as<ops::Conv2D>())
    return applies() && Convolver(rewriter, node).take_apart(*op);
  return depthwise != nullptr && applies() && Convolver(rewriter, node).take_apart(*depthwise);
}

}  // namespace neurun::core
