#include <array>

#include "base/checked.h"
#include "import/onnx/mappings/mappings.h"
#include "import/onnx/mappings/windows.h"
#include "ops/nn/convolution.h"
#include "ops/nn/convolution_3d.h"
#include "ops/nn/transpose_conv.h"

namespace neurun::core::onnx {
namespace {

/// The operands of a convolution, as ONNX has them.
struct Convolution {
  Convolution(Operator& op, const Tensor& input, const Tensor& filters, Tensor addend)
      : weights(filters.has_rank() ? filters : filters.with_rank(input.rank())),
        x(input.with_rank(weights.rank())),
        bias(std::move(addend)),
        windows(op, weights.rank() - 2),
        groups(op.integer("group", 1)) {
    require(groups > 0, "it has {} groups", groups);
    op.pass_over("kernel_shape");  // The weights have it.
  }

  [[nodiscard]] Extents taps() const {
    const Extents all = weights.extents();
    return {all.begin() + 2, all.end()};
  }

  /// The input as it is stored. The operations take the groups from the shapes, so those have to
  /// agree with the attribute.
  [[nodiscard]] Tensor image_of(Extent channels) const {
    Tensor image = x.stored_in(image_order(x.rank()));
    if (!channels.is_known()) return image;
    Extents shape = image.extents();
    require(!shape.back().is_known() || shape.back().is(channels),
            "the input has {} channels, but the weights are for {}", shape.back().number,
            channels.number);
    shape.back() = channels;
    return image.builder().reshaped(image, shape);
  }

  /// For the operations that have no groups of their own.
  [[nodiscard]] Tensor group_by_group(FunctionRef<Tensor(const Convolution&)> convolve_one) const {
    constexpr std::int64_t kMostGroups = 4096;
    if (groups > kMostGroups) fail(ErrorCode::kUnsupported, "it has over {} groups", kMostGroups);
    const Tensors inputs = split(x, 1, groups);
    const Tensors filters = split(weights, 0, groups);
    const Tensors biases = bias ? split(bias, 0, groups) : Tensors(groups);
    Convolution part = *this;
    part.groups = 1;
    Tensors results;
    for (std::int64_t group = 0; group < groups; ++group) {
      std::tie(part.x, part.weights, part.bias) =
          std::tie(inputs[group], filters[group], biases[group]);
      results.push_back(convolve_one(part));
    }
    return concat(results, 1);
  }

  Tensor weights;
  Tensor x;
  Tensor bias;
  Windows windows;
  std::int64_t groups;
};

Tensor convolve_forward(const Convolution& conv, const TensorType& encoding,
                        const Tensor& zero_point = {}) {
  const int rank = conv.x.rank();
  const AxisOrder order = image_order(rank);
  const Extent depth = conv.weights.extent(1);
  const Tensor image =
      conv.image_of(depth.is_known() ? checked_mul(depth.number, conv.groups) : depth);
  const auto emit = [&](const Op& op, const AxisOrder& weight_order) {
    Tensors inputs{image, conv.weights.stored_in(weight_order), conv.bias};
    if (zero_point) inputs.push_back(zero_point);
    return image.builder()
        .emit(op, inputs,
              {conv.windows.result(image, conv.taps(), conv.weights.extent(0)), encoding})
        .seen_in(order);
  };
  if (rank == 5) return emit(ops::Conv3D{conv.windows.volume()}, {2, 3, 4, 1, 0});
  if (conv.groups == 1 || !conv.weights.extent(1).is(1)) {
    return emit(ops::Conv2D{conv.windows.plane()}, order);
  }
  return emit(ops::DepthwiseConv2D{conv.windows.plane()},
              rank == 3 ? AxisOrder{1, kExtra, 2, 0} : AxisOrder{1, 2, 3, 0});
}

/// Makes each axis's padding explicit. A negative `after` lengthens the output.
void settle_transposed_padding(Operator& op, Convolution& conv) {
  const std::size_t count = conv.windows.axes.size();
  const Integers extra = op.integers("output_padding").value_or(Integers(count));
  const Integers wanted = op.integers("output_shape").value_or(Integers());
  require(extra.size() == count && (wanted.empty() || wanted.size() >= count),
          "the output's padding or shape does not fit {} spatial axes", count);
  for (std::size_t i = 0; i < count; ++i) {
    ops::WindowAxis& axis = conv.windows.axes[i];
    std::int64_t before = axis.before;
    std::int64_t after = axis.after;
    const auto added = checked_cast<std::int32_t>(extra[i]);
    if (!wanted.empty() || axis.padding != ops::Padding::kExplicit) {
      const Extent taps = conv.taps()[i];
      const Extent positions = wanted.empty() ? 1 : conv.x.extent(static_cast<int>(i) + 2);
      if (!taps.is_known() || !positions.is_known()) {
        fail(ErrorCode::kUnsupported, "its padding depends on extents that are open");
      }
      const std::int64_t reached = checked_add(checked_mul(positions.number - 1, axis.stride),
                                               checked_mul(taps.number - 1, axis.dilation)) +
                                   1;
      const std::int64_t total =
          reached + added -
          (wanted.empty() ? axis.stride
                          : checked_cast<std::int32_t>(wanted[wanted.size() - count + i]));
      before = std::max<std::int64_t>(
          axis.padding == ops::Padding::kSame ? total / 2 : total - total / 2, 0);
      after = total - before;
    }
    axis = {axis.stride, axis.dilation, ops::Padding::kExplicit, checked_cast<std::int32_t>(before),
            checked_cast<std::int32_t>(after - added)};
  }
}

/// From [C,O/groups,...] to [C/groups,O,...], where the operation takes the groups from the shapes.
Tensor outputs_by_group(const Convolution& conv) {
  Extents grouped = conv.weights.extents();
  require(grouped[0].number % conv.groups == 0, "{} channels do not make {} groups",
          grouped[0].number, conv.groups);
  grouped[0] = grouped[0].number / conv.groups;
  Extents joined = grouped;
  joined[1] = checked_mul(joined[1].number, conv.groups);
  grouped.insert(grouped.begin(), conv.groups);
  return reshape(swap_axes(reshape(conv.weights, grouped), 0, 1), joined);
}

Tensor convolve_backward(const Convolution& conv) {
  const int rank = conv.x.rank();
  if (conv.groups > 1 && (rank == 5 || !numbers_of(conv.weights.extents())))
    return conv.group_by_group([](const Convolution& one) { return convolve_backward(one); });
  const Tensor weights = conv.groups > 1 ? outputs_by_group(conv) : conv.weights;
  const AxisOrder order = image_order(rank);
  const Tensor image = conv.image_of(conv.weights.extent(0));
  Extents shape = image.extents();
  shape.back() = weights.extent(1);
  for (std::size_t i = 0; i < conv.windows.axes.size(); ++i) {
    Extent& extent = shape[shape.size() - 1 - conv.windows.axes.size() + i];
    const Extent taps = conv.taps()[i];
    extent = numbers_of({extent, taps})
                 ? conv.windows.axes[i].transposed_sweep(extent.number, taps.number, {}).input
                 : Extent::open();
  }
  AxisOrder weight_order = order;
  std::swap(weight_order.front(), weight_order.back());
  if (rank == 5) weight_order = {2, 3, 4, 1, 0};
  const Op op = rank == 5 ? Op(ops::TransposeConv3D{conv.windows.volume()})
                          : Op(ops::TransposeConv2D{conv.windows.plane()});
  const Tensor wanted = rank == 5 && numbers_of(shape) ? image.builder().list(shape) : Tensor();
  return image.builder()
      .emit(op, {image, weights.stored_in(weight_order), wanted, conv.bias},
            {shape, image.encoding()})
      .seen_in(order);
}

constexpr std::array kConvolutionMappings{
    Mapping{"Conv",
            [](Operator& op) {
              op.give(
                  convolve(op, op.input(0), op.input(1), op.optional(2), op.input(0).encoding()));
            }},
    Mapping{"ConvTranspose",
            [](Operator& op) {
              op.give(convolve_transposed(op, op.input(0), op.input(1), op.optional(2)));
            }},
};

}  // namespace

Tensor convolve(Operator& op, const Tensor& x, const Tensor& weights, const Tensor& bias,
                const TensorType& encoding, const Tensor& zero_point) {
  return convolve_forward({op, x, weights, bias}, encoding, zero_point);
}

Tensor convolve_transposed(Operator& op, const Tensor& x, const Tensor& weights,
                           const Tensor& bias) {
  Convolution conv(op, x, weights, bias);
  settle_transposed_padding(op, conv);
  return convolve_backward(conv);
}

std::span<const Mapping> convolution_mappings() { return kConvolutionMappings; }

}  // namespace neurun::core::onnx
