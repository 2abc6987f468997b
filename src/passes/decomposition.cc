#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/rounding.h"
#include "graph/inference.h"
#include "ops/blocks.h"
#include "ops/convert.h"
#include "ops/join.h"
#include "ops/matmul.h"
#include "ops/rearrange.h"
#include "ops/reshape.h"
#include "ops/slice.h"
#include "ops/transpose_conv.h"
#include "passes/passes.h"
#include "tensor/values.h"

namespace neurun::core {
namespace {

using Integers = std::vector<std::int64_t>;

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

class Decomposer {
 public:
  Decomposer(Graph& graph, DeriveConstant derive) : graph_(graph), derive_(derive) {}

  void run() {
    for (const NodeId id : graph_.node_ids()) {
      const Node node = graph_.node(id);
      origin_ = node.origin;
      const auto has_elements = [&](ValueId value) {
        return value == kOmitted || graph_.type(value).shape.elements() != 0;
      };
      const bool is_ordinary = node.outputs.size() == 1 && has_elements(node.outputs[0]) &&
                               !graph_.type(node.outputs[0]).quant.per_axis &&
                               std::all_of(node.inputs.begin(), node.inputs.end(), has_elements);
      if (is_ordinary && decompose(node)) {
        // The last new node takes the place of the old one, and gives its output.
        Node last = graph_.node(order_.back());
        graph_.remove_node(order_.back());
        order_.pop_back();
        last.outputs = node.outputs;
        graph_.replace_node(id, std::move(last));
      }
      order_.push_back(id);
    }
    graph_.reorder_nodes(order_);
  }

 private:
  bool decompose(const Node& node) {
    if (node.op.is<ops::Concat>()) return requantize_parts(node);
    if (const auto* matmul = node.op.as<ops::BatchMatMul>()) return make_dense(node, *matmul);
    if (const auto* conv = node.op.as<ops::TransposeConv2D>()) return make_phases(node, *conv);
    const auto* to_space = node.op.as<ops::DepthToSpace>();
    const auto* to_depth = node.op.as<ops::SpaceToDepth>();
    if ((to_space == nullptr && to_depth == nullptr) ||
        !graph_.type(node.inputs[0]).same_encoding(graph_.type(node.outputs[0]))) {
      return false;
    }
    if (to_space != nullptr) {
      depth_to_space(node.inputs[0], to_space->block, to_space->block);
    } else {
      const Shape out = graph_.type(node.outputs[0]).shape;
      const Integers blocks{out[0] * out[1], to_depth->block, out[2], out[3] / to_depth->block};
      swap_middle_axes(node.inputs[0], blocks, {out.begin(), out.end()});
    }
    return true;
  }

  ValueId emit(Op op, std::vector<ValueId> inputs, TensorType like) {
    const ValueId output = graph_.add_value({std::move(like)});
    order_.push_back(graph_.add_node({std::move(op), std::move(inputs), {output}, origin_}));
    const Node& node = graph_.node(order_.back());
    graph_.value(output).type = infer_outputs(graph_, node, known_inputs(graph_, node))[0];
    return output;
  }

  ValueId move_with(Op op, ValueId input, const Integers& parameter) {
    const ValueId constant = graph_.add_integers(parameter);
    return emit(std::move(op), {input, constant}, graph_.type(input));
  }

  ValueId swap_middle_axes(ValueId input, const Integers& four_axes, const Integers& result) {
    const ValueId split = move_with(ops::Reshape{}, input, four_axes);
    return move_with(ops::Reshape{}, move_with(ops::Transpose{}, split, {0, 2, 1, 3}), result);
  }

  ValueId depth_to_space(ValueId image, std::int64_t height, std::int64_t width) {
    const Shape in = graph_.type(image).shape;
    return swap_middle_axes(image, {in[0] * in[1], in[2], height, in[3] / height},
                            {in[0], in[1] * height, in[2] * width, in[3] / height / width});
  }

  bool requantize_parts(const Node& node) {
    const TensorType whole = graph_.type(node.outputs[0]);
    std::vector<ValueId> parts = node.inputs;
    for (ValueId& part : parts) {
      const TensorType& type = graph_.type(part);
      if (type.quant.scale != 0 && whole.quant.scale != 0 && !type.same_encoding(whole)) {
        part = emit(ops::Quantize{}, {part}, whole);
      }
    }
    if (parts == node.inputs) return false;
    emit(node.op, parts, whole);
    return true;
  }

  bool make_dense(const Node& node, const ops::BatchMatMul& matmul) {
    const Value right = graph_.value(node.inputs[1]);
    const TensorType out = graph_.type(node.outputs[0]);
    const Shape& left = graph_.type(node.inputs[0]).shape;
    const std::int64_t depth = left.last();
    const std::int64_t columns = out.shape.last();
    const bool is_layer =
        out.is_quantized() ? is_8_bit(right.type.dtype) : out.dtype == DType::kFloat32;
    if (!right.constant || matmul.transpose_a || !is_layer || left.rank() != out.shape.rank() ||
        right.type.shape.elements() != depth * columns) {
      return false;
    }
    Value weights{right.type.with_shape({columns, depth}), right.name, right.constant};
    if (right.type.quant.per_axis) weights.type.quant = along_first_axis(right.type.quant, 1);
    if (!matmul.transpose_b) {
      weights.constant =
          derive_(*right.constant, fmt::format("transposed {}", weights.type), right.type.bytes(),
                  [&](std::byte* to) {
                    const TensorType matrix{right.type.dtype, {depth, columns}};
                    const TensorType transposed{right.type.dtype, {columns, depth}};
                    const std::array types{&matrix, &transposed};
                    const std::array addresses{const_cast<std::byte*>(right.constant->data()), to};
                    ops::Transpose{}.eval(EvalContext(types, addresses, 1, nullptr));
                  });
    }
    emit(ops::FullyConnected{.keep_dims = true, .hybrid = matmul.hybrid},
         {node.inputs[0], graph_.add_value(std::move(weights))}, out);
    return true;
  }

  static Quantization along_first_axis(const Quantization& quant, std::int64_t copies) {
    return {.per_axis = std::make_shared<const Quantization::PerAxis>(Quantization::PerAxis{
                0, repeated<float>(quant.per_axis->scales, copies),
                repeated<std::int32_t>(quant.per_axis->zero_points, copies)})};
  }

  bool make_phases(const Node& node, const ops::TransposeConv2D& conv) {
    const Value given = graph_.value(node.inputs[1]);
    const Shape in = graph_.type(node.inputs[0]).shape;
    const TensorType out = graph_.type(node.outputs[0]);
    const Shape& taps = given.type.shape;
    const Phases y(conv.window.y.transposed_sweep(in[1], taps[1], out.shape[1]));
    const Phases x(conv.window.x.transposed_sweep(in[2], taps[2], out.shape[2]));
    ValueId bias = node.inputs.size() > 3 ? node.inputs[3] : kOmitted;
    if (!given.constant || (bias != kOmitted && !graph_.value(bias).constant) || !y.is_worthwhile ||
        !x.is_worthwhile) {
      return false;
    }
    const std::int64_t phases = y.count * x.count;
    Value weights{given.type.with_shape({phases * taps[0], y.taps, x.taps, taps[3]}), given.name};
    if (given.type.quant.per_axis) weights.type.quant = along_first_axis(given.type.quant, phases);
    weights.constant = derive_(
        *given.constant, fmt::format("phases {} {} {}", given.type, y.count, x.count),
        weights.type.bytes(), [&](std::byte* to) { arrange_by_phase(given.view(), y, x, to); });
    if (bias != kOmitted) {
      const TensorType type{graph_.type(bias).dtype, {phases * taps[0]}};
      bias = graph_.add_value(
          {type, "", SharedBytes(repeated(graph_.value(bias).view().bytes(), phases))});
    }
    const ValueId by_phase =
        emit(ops::Conv2D{{y.window(), x.window()}, conv.clamp, conv.hybrid},
             {node.inputs[0], graph_.add_value(std::move(weights)), bias}, out);
    const ValueId whole = depth_to_space(by_phase, y.count, x.count);
    if (graph_.type(whole).shape == out.shape) return true;
    const ValueId begin = graph_.add_integers(Integers{0, y.cropped, x.cropped, 0});
    emit(ops::Slice{}, {whole, begin, graph_.add_integers({out.shape.begin(), out.shape.end()})},
         out);
    return true;
  }

  Graph& graph_;
  DeriveConstant derive_;
  std::vector<NodeId> order_;
  std::uint32_t origin_ = 0;
};

}  // namespace

void decompose(Graph& graph, DeriveConstant derive) { Decomposer(graph, derive).run(); }

}  // namespace neurun::core
