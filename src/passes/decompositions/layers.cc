// Matrix products and transposed convolutions, in the forms that backends tune.
#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/lazy_storage.h"
#include "base/rounding.h"
#include "ops/math/binary.h"
#include "ops/math/unary.h"
#include "ops/nn/matmul.h"
#include "ops/nn/transpose_conv.h"
#include "ops/tensor/join.h"
#include "ops/tensor/slice.h"
#include "passes/rules.h"

namespace neurun::core {
namespace {

/// Neighbouring phases of one axis, which share a convolution.
struct PhaseRun {
  /// It may lie past the original's last tap.
  [[nodiscard]] std::int64_t original_tap(std::int64_t phase, std::int64_t tap) const {
    return first + phase + (taps - 1 - tap) * stride;
  }

  std::int64_t first;
  std::int64_t count;
  std::int64_t taps;
  std::int64_t stride;
  ops::WindowAxis window;
};

/// One axis of a transposed convolution. Its outputs that lie a stride apart are those of an
/// ordinary convolution with every stride-th tap, so each such phase becomes more channels of that.
///
/// Where the stride does not divide the taps, the later phases have one fewer. Unless `is_exact`
/// they get a zero for it, which in floats would carry a NaN one pixel too far.
struct Phases {
  Phases(const ops::Sweep& sweep, bool is_exact)
      : count(sweep.stride),
        taps(ceil_div(sweep.taps, count)),
        longer(is_exact ? sweep.taps - (taps - 1) * count : count),
        cropped(sweep.before % count),
        dilation(sweep.taps > 1 ? sweep.dilation : 1),
        before((taps - 1) * dilation - sweep.before / count),
        after(
            std::max<std::int64_t>((sweep.before + sweep.input - 1) / count + 1 - sweep.output, 0)),
        is_worthwhile((dilation == 1 || count == 1) && count <= sweep.taps &&
                      before >= (longer < count ? 1 : 0) && after <= taps * dilation &&
                      taps * dilation <= INT32_MAX) {}

  /// Of at most `most` phases each.
  [[nodiscard]] std::vector<PhaseRun> runs(std::int64_t most) const {
    std::vector<PhaseRun> all;
    for (std::int64_t first = 0; first < count; first += all.back().count) {
      const std::int64_t lacking = first < longer ? 0 : 1;
      const ops::WindowAxis window{.dilation = static_cast<std::int32_t>(dilation),
                                   .before = static_cast<std::int32_t>(before - lacking),
                                   .after = static_cast<std::int32_t>(after)};
      const std::int64_t alike = (first < longer ? longer : count) - first;
      all.push_back({first, std::min(alike, most), taps - lacking, count, window});
    }
    return all;
  }

  std::int64_t count;
  std::int64_t taps;
  /// How many phases have all the taps.
  std::int64_t longer;
  std::int64_t cropped;
  std::int64_t dilation;
  std::int64_t before;
  std::int64_t after;
  bool is_worthwhile;
};

template <class T>
std::vector<T> repeated(std::span<const T> elements, std::int64_t times) {
  std::vector<T> result;
  while (times-- > 0) result.insert(result.end(), elements.begin(), elements.end());
  return result;
}

/// As [phase][channel][tap], or for a depthwise convolution of one phase, [tap][channel].
void arrange_by_phase(TensorView weights, const PhaseRun& y, const PhaseRun& x, bool is_depthwise,
                      std::byte* all) {
  const Shape& shape = weights.shape();
  const std::int64_t size = shape[3] * static_cast<std::int64_t>(size_of(weights.dtype()));
  for (std::int64_t row = 0; row < y.count * x.count * shape[0]; ++row) {
    const std::int64_t channel = row % shape[0];
    const std::int64_t phase = row / shape[0];
    for (std::int64_t tap = 0; tap < y.taps * x.taps; ++tap) {
      std::byte* to =
          all + (is_depthwise ? tap * shape[0] + row : row * y.taps * x.taps + tap) * size;
      const std::int64_t ky = y.original_tap(phase / x.count, tap / x.taps);
      const std::int64_t kx = x.original_tap(phase % x.count, tap % x.taps);
      if (ky < shape[1] && kx < shape[2]) {
        std::copy_n(weights.data() + ((channel * shape[1] + ky) * shape[2] + kx) * size, size, to);
      } else {
        std::fill_n(to, size, static_cast<std::byte>(weights.quant().zero_point_at(channel)));
      }
    }
  }
}

Quantization along_axis(int axis, const Quantization& quant, std::int64_t copies) {
  return {.per_axis = std::make_shared<const Quantization::PerAxis>(
              Quantization::PerAxis{axis, repeated<float>(quant.per_axis->scales, copies),
                                    repeated<std::int32_t>(quant.per_axis->zero_points, copies)})};
}

/// The convolution that gives some phases of a transposed one, as its channels.
ValueId emit_phases(Rewriter& rewriter, const Node& node, const PhaseRun& y, const PhaseRun& x) {
  Graph& graph = rewriter.graph();
  const auto& conv = *node.op.as<ops::TransposeConv2D>();
  const Value given = graph.value(node.inputs[1]);
  const Shape& taps = given.type.shape;
  const std::int64_t phases = y.count * x.count;
  const bool is_depthwise = taps[3] == 1 && graph.type(node.inputs[0]).shape.last() > 1;
  const Shape shape = is_depthwise ? Shape{1, y.taps, x.taps, taps[0]}
                                   : Shape{phases * taps[0], y.taps, x.taps, taps[3]};
  Value weights{given.type.with_shape(shape), given.name};
  if (given.type.quant.per_axis)
    weights.type.quant = along_axis(is_depthwise ? 3 : 0, given.type.quant, phases);
  const std::string recipe =
      fmt::format("phases {} {} {} {} {} {} {} {}", digest_of(given.type), is_depthwise, y.first,
                  y.count, y.stride, x.first, x.count, x.stride);
  weights.constant =
      derive_bytes({recipe, {*given.constant}, weights.type.bytes()},
                   [given, y, x, is_depthwise](std::size_t /*offset*/, std::span<std::byte> into) {
                     ByteReader reader(*given.constant);
                     arrange_by_phase({given.type, reader.all()}, y, x, is_depthwise, into.data());
                   });
  ValueId bias = node.inputs.size() > 3 ? node.inputs[3] : kOmitted;
  if (bias != kOmitted) {
    const TensorType type{graph.type(bias).dtype, {phases * taps[0]}};
    bias = graph.add_value(
        {type, "", SharedBytes(repeated(graph.value(bias).view().bytes(), phases))});
  }
  const ValueId arranged = graph.add_value(std::move(weights));
  const ops::Window2D window{y.window, x.window};
  return rewriter.emit(is_depthwise ? Op(ops::DepthwiseConv2D{window, conv.clamp, conv.hybrid})
                                    : Op(ops::Conv2D{window, conv.clamp, conv.hybrid}),
                       {node.inputs[0], arranged, bias}, rewriter.type(node.outputs[0]));
}

bool make_phases(Rewriter& rewriter, const Node& node, const ops::TransposeConv2D& conv) {
  const ValueId bias = node.inputs.size() > 3 ? node.inputs[3] : kOmitted;
  if (!rewriter.is_weight(node.inputs[1]) || (bias != kOmitted && !rewriter.is_weight(bias))) {
    return false;
  }
  const TensorType out = rewriter.type(node.outputs[0]);
  const TensorType weights = rewriter.type(node.inputs[1]);
  const auto phases_of = [window = conv.window, taps = weights.shape,
                          is_exact = !is_8_bit(weights.dtype)](const Shape& from, const Shape& to) {
    return std::pair(Phases(window.y.transposed_sweep(from[1], taps[1], to[1]), is_exact),
                     Phases(window.x.transposed_sweep(from[2], taps[2], to[2]), is_exact));
  };
  const ValueId old = rewriter.old_output();
  rewriter.assume({node.inputs[0], old}, [phases_of](auto of) {
    const auto [y, x] = phases_of(of[0], of[1]);
    return Integers{y.cropped, y.before, y.after, x.cropped, x.before, x.after};
  });
  const auto [y, x] = phases_of(rewriter.type(node.inputs[0]).shape, out.shape);
  // The channels of a group must stay together, so each phase then has a convolution of its own.
  const bool is_grouped = weights.shape[3] < rewriter.type(node.inputs[0]).shape.last();
  constexpr std::int64_t kMostParts = 256;
  if (!y.is_worthwhile || !x.is_worthwhile) return false;
  const bool joins_rows = !is_grouped && x.longer == x.count;
  if (!joins_rows && y.count * (is_grouped ? x.count : 2) > kMostParts) return false;

  const std::vector<PhaseRun> columns = x.runs(is_grouped ? 1 : x.count);
  std::vector<ValueId> parts;
  for (const PhaseRun& rows : y.runs(joins_rows ? y.count : 1)) {
    for (const PhaseRun& run : columns) parts.push_back(emit_phases(rewriter, node, rows, run));
  }
  const ValueId by_phase =
      parts.size() == 1 ? parts[0] : rewriter.emit(ops::Concat{3}, std::move(parts), out);
  const ValueId whole = rewriter.depth_to_space(by_phase, y.count, x.count);
  const auto is_cropped = [](auto of) { return Integers{of[0] == of[1] ? 0 : 1}; };
  if (rewriter.assume({whole, old}, is_cropped)[0] == 0) return true;
  const ValueId begin = rewriter.graph().add_integers(Integers{0, y.cropped, x.cropped, 0});
  rewriter.emit(ops::Slice{}, {whole, begin, rewriter.shape_of(old)}, out);
  return true;
}

template <std::int64_t kSize>
void transpose_matrices(const Value& stack, std::byte* to) {
  const Shape& shape = stack.type.shape;
  const std::int64_t columns = shape.last();
  const std::int64_t rows = shape[shape.rank() - 2];
  constexpr std::int64_t kBand = 16;  // Rows that stay in the cache while their columns are read.
  ByteReader reader(*stack.constant);
  for (std::int64_t first = 0; first < shape.elements(); first += rows * columns) {
    for (std::int64_t band = 0; band < rows; band += kBand) {
      const std::int64_t count = std::min(kBand, rows - band);
      const std::byte* from = reader.at((first + band * columns) * kSize, count * columns * kSize);
      for (std::int64_t column = 0; column < columns; ++column) {
        for (std::int64_t row = 0; row < count; ++row) {
          std::memcpy(to + (first + column * rows + band + row) * kSize,
                      from + (row * columns + column) * kSize, kSize);
        }
      }
    }
  }
}

/// The right side's matrices one after another, each column as a row of `shape`.
ValueId add_weights(Rewriter& rewriter, const Value& right, bool is_transposed, const Shape& shape,
                    std::int64_t matrices) {
  Value weights{right.type.with_shape(shape), right.name, right.constant};
  if (right.type.quant.per_axis) weights.type.quant = along_axis(0, right.type.quant, matrices);
  if (!is_transposed) {
    const auto transpose =
        is_8_bit(right.type.dtype) ? transpose_matrices<1> : transpose_matrices<4>;
    weights.constant = derive_bytes(
        {fmt::format("transposed {}", right.type), {*right.constant}, right.type.bytes()},
        [=](std::size_t /*offset*/, std::span<std::byte> into) { transpose(right, into.data()); });
  }
  return rewriter.graph().add_value(std::move(weights));
}

/// One constant matrix is a fully connected layer. Several that take a row each are the groups of a
/// convolution.
bool make_dense(Rewriter& rewriter, const Node& node, const ops::BatchMatMul& matmul) {
  const Value right = rewriter.graph().value(node.inputs[1]);
  const TensorType out = rewriter.type(node.outputs[0]);
  const Shape left = rewriter.type(node.inputs[0]).shape;
  const bool is_hybrid = out.dtype == DType::kFloat32 && is_8_bit(right.type.dtype);
  const bool is_layer =
      out.is_quantized()
          ? is_8_bit(right.type.dtype) && out.dtype != DType::kInt32
          : is_hybrid || (out.dtype == DType::kFloat32 && right.type.dtype == out.dtype);
  if (!rewriter.is_weight(node.inputs[1]) || matmul.transpose_a || !is_layer ||
      left.rank() != out.shape.rank())
    return false;
  const std::int64_t depth = left.last();
  const std::int64_t columns = out.shape.last();
  const std::int64_t matrices = right.type.shape.elements() / (depth * columns);
  // int16_layer_factor() rounds a stack of even one matrix as it does a convolution.
  const bool is_stack = matrices > 1 || (out.dtype == DType::kInt16 && right.type.shape.rank() > 2);
  if (!is_stack) {
    const ValueId weights = add_weights(rewriter, right, matmul.transpose_b, {columns, depth}, 1);
    rewriter.emit(ops::FullyConnected{.keep_dims = true, .hybrid = matmul.hybrid},
                  {node.inputs[0], weights}, out);
    return true;
  }
  const auto has_a_row_each = [=](auto of) {
    const std::int64_t rows = of[1].elements() / columns;
    return Integers{of[0].elements() == rows * depth && (matrices == 1 || matrices == rows) ? 1
                                                                                            : 0};
  };
  if (is_hybrid) return false;
  const ValueId old = rewriter.old_output();
  if (rewriter.assume({node.inputs[0], old}, has_a_row_each)[0] == 0) return false;
  const ValueId image = rewriter.reshape(node.inputs[0], {1, -1, 1, matrices * depth});
  const ValueId weights =
      add_weights(rewriter, right, matmul.transpose_b, {matrices * columns, 1, 1, depth}, matrices);
  const ValueId product = rewriter.emit(ops::Conv2D{}, {image, weights}, out);
  rewriter.reshape_to(product, rewriter.shape_of(old));
  return true;
}

/// Weights that are computed, or passed into a branch, cannot be packed in advance.
bool make_product(Rewriter& rewriter, const Node& node, const ops::FullyConnected& dense) {
  const auto is_float32 = [&](ValueId id) {
    return id == kOmitted || rewriter.type(id).dtype == DType::kFloat32;
  };
  if (rewriter.graph().value(node.inputs[1]).constant || !is_float32(node.outputs[0]) ||
      !std::ranges::all_of(node.inputs, is_float32)) {
    return false;
  }
  const TensorType out = rewriter.type(node.outputs[0]);
  const ValueId old = rewriter.old_output();
  const ValueId rows = rewriter.reshape_to(
      node.inputs[0],
      rewriter.from_shapes({node.inputs[1]}, [](auto of) { return Integers{-1, of[0][1]}; }));
  ValueId result =
      rewriter.emit(ops::BatchMatMul{.transpose_b = true}, {rows, node.inputs[1]}, out);
  if (node.inputs.size() > 2 && node.inputs[2] != kOmitted) {
    result = rewriter.emit(ops::Binary{ops::BinaryKind::kAdd, dense.clamp},
                           {result, rewriter.reshape(node.inputs[2], {-1})}, out);
  } else if (!dense.clamp.is_none()) {
    result = rewriter.emit(ops::Unary{ops::UnaryKind::kClamp, dense.clamp}, {result}, out);
  }
  rewriter.reshape_to(result, rewriter.shape_of(old));
  return true;
}

}  // namespace

bool rewrite_as_layer(Rewriter& rewriter, const Node& node) {
  if (const auto* dense = node.op.as<ops::FullyConnected>())
    return make_product(rewriter, node, *dense);
  if (const auto* matmul = node.op.as<ops::BatchMatMul>())
    return make_dense(rewriter, node, *matmul);
  const auto* conv = node.op.as<ops::TransposeConv2D>();
  return conv != nullptr && make_phases(rewriter, node, *conv);
}

}  // namespace neurun::core
