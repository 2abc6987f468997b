// Matrix products and transposed convolutions, in the forms that backends tune.
#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/rounding.h"
#include "ops/math/binary.h"
#include "ops/math/unary.h"
#include "ops/nn/matmul.h"
#include "ops/nn/transpose_conv.h"
#include "ops/tensor/slice.h"
#include "passes/rewriter.h"

namespace neurun::core {
namespace {

/// One axis of a transposed convolution. Its outputs that lie a stride apart are those of an
/// ordinary convolution with every stride-th tap, so each such phase becomes more channels of that.
struct Phases {
  explicit Phases(const ops::Sweep& sweep)
      : count(sweep.stride),
        taps(ceil_div(sweep.taps, count)),
        cropped(sweep.before % count),
        before(taps - 1 - sweep.before / count),
        after(
            std::max<std::int64_t>((sweep.before + sweep.input - 1) / count + 1 - sweep.output, 0)),
        is_worthwhile(sweep.dilation == 1 && count <= std::min<std::int64_t>(sweep.taps, 64) &&
                      before >= 0 && after <= taps) {}

  [[nodiscard]] ops::WindowAxis window() const {
    return {.before = static_cast<std::int32_t>(before), .after = static_cast<std::int32_t>(after)};
  }
  /// It may lie past the original's last tap.
  [[nodiscard]] std::int64_t original_tap(std::int64_t phase, std::int64_t tap) const {
    return phase + (taps - 1 - tap) * count;
  }

  std::int64_t count;
  std::int64_t taps;
  std::int64_t cropped;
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

void arrange_by_phase(TensorView weights, const Phases& y, const Phases& x, std::byte* to) {
  const Shape& shape = weights.shape();
  const std::int64_t size = shape[3] * static_cast<std::int64_t>(size_of(weights.dtype()));
  for (std::int64_t row = 0; row < y.count * x.count * shape[0]; ++row) {
    const std::int64_t channel = row % shape[0];
    const std::int64_t phase = row / shape[0];
    for (std::int64_t tap = 0; tap < y.taps * x.taps; ++tap, to += size) {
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

Quantization along_first_axis(const Quantization& quant, std::int64_t copies) {
  return {.per_axis = std::make_shared<const Quantization::PerAxis>(
              Quantization::PerAxis{0, repeated<float>(quant.per_axis->scales, copies),
                                    repeated<std::int32_t>(quant.per_axis->zero_points, copies)})};
}

bool make_phases(Rewriter& rewriter, const Node& node, const ops::TransposeConv2D& conv) {
  Graph& graph = rewriter.graph();
  const Value given = graph.value(node.inputs[1]);
  const Shape in = graph.type(node.inputs[0]).shape;
  const TensorType out = graph.type(node.outputs[0]);
  const Shape& taps = given.type.shape;
  const Phases y(conv.window.y.transposed_sweep(in[1], taps[1], out.shape[1]));
  const Phases x(conv.window.x.transposed_sweep(in[2], taps[2], out.shape[2]));
  ValueId bias = node.inputs.size() > 3 ? node.inputs[3] : kOmitted;
  if (!given.constant || (bias != kOmitted && !graph.value(bias).constant) || !y.is_worthwhile ||
      !x.is_worthwhile) {
    return false;
  }
  const std::int64_t phases = y.count * x.count;
  Value weights{given.type.with_shape({phases * taps[0], y.taps, x.taps, taps[3]}), given.name};
  if (given.type.quant.per_axis) weights.type.quant = along_first_axis(given.type.quant, phases);
  weights.constant = rewriter.derive()(
      *given.constant, fmt::format("phases {} {} {}", given.type, y.count, x.count),
      weights.type.bytes(), [&](std::byte* to) { arrange_by_phase(given.view(), y, x, to); });
  if (bias != kOmitted) {
    const TensorType type{graph.type(bias).dtype, {phases * taps[0]}};
    bias = graph.add_value(
        {type, "", SharedBytes(repeated(graph.value(bias).view().bytes(), phases))});
  }
  const ValueId by_phase =
      rewriter.emit(ops::Conv2D{{y.window(), x.window()}, conv.clamp, conv.hybrid},
                    {node.inputs[0], graph.add_value(std::move(weights)), bias}, out);
  const ValueId whole = rewriter.depth_to_space(by_phase, y.count, x.count);
  if (graph.type(whole).shape == out.shape) return true;
  const ValueId begin = graph.add_integers(Integers{0, y.cropped, x.cropped, 0});
  rewriter.emit(ops::Slice{},
                {whole, begin, graph.add_integers({out.shape.begin(), out.shape.end()})}, out);
  return true;
}

template <std::int64_t kSize>
void transpose_matrices(TensorView stack, std::byte* to) {
  const std::int64_t columns = stack.shape().last();
  const std::int64_t rows = stack.shape()[stack.shape().rank() - 2];
  constexpr std::int64_t kBand = 16;  // Rows that stay in the cache while their columns are read.
  const std::byte* from = stack.data();
  for (std::int64_t left = stack.shape().elements(); left > 0; left -= rows * columns) {
    for (std::int64_t band = 0; band < rows; band += kBand) {
      for (std::int64_t column = 0; column < columns; ++column) {
        for (std::int64_t row = band; row < std::min(band + kBand, rows); ++row) {
          std::memcpy(to + (column * rows + row) * kSize, from + (row * columns + column) * kSize,
                      kSize);
        }
      }
    }
    from += rows * columns * kSize;
    to += rows * columns * kSize;
  }
}

/// The right side's matrices one after another, each column as a row of `shape`.
ValueId add_weights(Rewriter& rewriter, const Value& right, bool is_transposed, const Shape& shape,
                    std::int64_t matrices) {
  Value weights{right.type.with_shape(shape), right.name, right.constant};
  if (right.type.quant.per_axis) weights.type.quant = along_first_axis(right.type.quant, matrices);
  if (!is_transposed) {
    const auto transpose =
        is_8_bit(right.type.dtype) ? transpose_matrices<1> : transpose_matrices<4>;
    weights.constant =
        rewriter.derive()(*right.constant, fmt::format("transposed {}", right.type),
                          right.type.bytes(), [&](std::byte* to) { transpose(right.view(), to); });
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
  if (!right.constant || matmul.transpose_a || !is_layer || left.rank() != out.shape.rank())
    return false;
  const std::int64_t depth = left.last();
  const std::int64_t columns = out.shape.last();
  const std::int64_t matrices = right.type.shape.elements() / (depth * columns);
  const std::int64_t rows = out.shape.elements() / columns;
  // int16_layer_factor() rounds a stack of even one matrix as it does a convolution.
  const bool is_stack = matrices > 1 || (out.dtype == DType::kInt16 && right.type.shape.rank() > 2);
  if (!is_stack) {
    const ValueId weights = add_weights(rewriter, right, matmul.transpose_b, {columns, depth}, 1);
    rewriter.emit(ops::FullyConnected{.keep_dims = true, .hybrid = matmul.hybrid},
                  {node.inputs[0], weights}, out);
    return true;
  }
  if (is_hybrid || left.elements() != rows * depth || (matrices > 1 && matrices != rows))
    return false;
  const ValueId image = rewriter.reshape(node.inputs[0], {1, rows / matrices, 1, matrices * depth});
  const ValueId weights =
      add_weights(rewriter, right, matmul.transpose_b, {matrices * columns, 1, 1, depth}, matrices);
  rewriter.reshape(rewriter.emit(ops::Conv2D{}, {image, weights}, out), out.shape);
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
  const Shape weights = rewriter.type(node.inputs[1]).shape;
  const ValueId rows =
      rewriter.reshape(node.inputs[0], {out.shape.elements() / weights[0], weights[1]});
  ValueId result =
      rewriter.emit(ops::BatchMatMul{.transpose_b = true}, {rows, node.inputs[1]}, out);
  if (node.inputs.size() > 2 && node.inputs[2] != kOmitted) {
    result = rewriter.emit(ops::Binary{ops::BinaryKind::kAdd, dense.clamp},
                           {result, rewriter.reshape(node.inputs[2], {weights[0]})}, out);
  } else if (!dense.clamp.is_none()) {
    result = rewriter.emit(ops::Unary{ops::UnaryKind::kClamp, dense.clamp}, {result}, out);
  }
  rewriter.reshape(result, out.shape);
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
