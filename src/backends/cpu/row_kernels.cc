#include "backends/cpu/row_kernels.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "backends/cpu/elementwise/fused_steps.h"
#include "backends/cpu/elementwise/short_rows.h"
#include "backends/cpu/layers/layer.h"
#include "backends/cpu/layers/pooling.h"
#include "backends/cpu/simd/exact.h"
#include "base/thread_pool.h"
#include "ops/convert/convert.h"
#include "ops/math/reduce.h"
#include "ops/nn/normalize.h"
#include "ops/nn/softmax.h"
#include "ops/support/int16_curves.h"

namespace neurun::core::cpu {
namespace {

class RowKernel final : public Kernel {
 public:
  using Loop = std::function<void(const simd::RowBlock&)>;

  RowKernel(const Lowering& lowering, const Node& node, std::string name, Index columns,
            double cycles_per_element, Loop loop)
      : name_(std::move(name)), loop_(std::move(loop)), columns_(columns) {
    const TensorType& in = lowering.type(node.inputs[0]);
    rows_ = in.shape.elements() / columns;
    in_stride_ = columns * element_size(in);
    out_stride_ =
        static_cast<Index>(lowering.type(lowering.request.ports.back().value).bytes()) / rows_;
    parts_ = std::min(rows_, lowering.parts_for(cycles_per_element *
                                                static_cast<double>(rows_ * (columns + 16))));
  }

  [[nodiscard]] std::string name() const override { return name_; }

  void run(const RunContext& context) const override {
    context.pool.for_each(parts_, [&](std::size_t part, int /*thread*/) {
      const Range rows = share_of(rows_, static_cast<Index>(part), parts_);
      loop_({context.addresses.front() + rows.begin * in_stride_,
             context.addresses.back() + rows.begin * out_stride_, rows.size(), columns_});
    });
  }

 private:
  std::string name_;
  Loop loop_;
  Index columns_;
  Index rows_;
  Index in_stride_;
  Index out_stride_;
  Index parts_;
};

RowKernel::Loop softmax_loop(const simd::RowLoops& loops, const TensorType& in,
                             const TensorType& out, float beta) {
  if (in.dtype == DType::kFloat32) {
    return [&loops, beta](const simd::RowBlock& block) { loops.softmax(block, beta); };
  }
  return [&loops, flip = flip_to_unsigned(in.dtype),
          weights = ops::softmax_weights(beta, in.quant.scale), scale = out.quant.scale,
          finish = finish_for(out)](const simd::RowBlock& block) {
    loops.softmax_8_bit(block, flip, weights.data(), scale, finish);
  };
}

/// By the distance from a row's largest element, and last for all that lie further.
struct Int16Weights final : Prepared {
  explicit Int16Weights(double scale) {
    const ops::Int16Softmax curve(scale);
    const std::int64_t least = curve.weight(UINT16_MAX);
    // The curve ends at exp(-10).
    const double reach = std::min<double>(10.1 / scale + 2, UINT16_MAX);
    for (Index distance = 0; static_cast<double>(distance) < reach; ++distance)
      by_distance.push_back(static_cast<std::int16_t>(curve.weight(distance)));
    by_distance.push_back(static_cast<std::int16_t>(least));
  }
  std::vector<std::int16_t> by_distance;
};

RowKernel::Loop int16_softmax_loop(const Lowering& lowering, const Node& node) {
  const double scale =
      double{lowering.type(node.inputs[0]).quant.scale} * node.op.as<ops::Softmax>()->beta;
  const auto make = [scale] { return std::make_shared<Int16Weights>(scale); };
  return [weights = lowering.prepare(node, 0, make)](const simd::RowBlock& block) {
    const std::int16_t* table = weights->by_distance.data();
    const Index last = std::ssize(weights->by_distance) - 1;
    const Index columns = block.columns;
    for (Index row = 0; row < block.rows; ++row) {
      const auto* in = reinterpret_cast<const std::int16_t*>(block.in) + row * columns;
      auto* out = reinterpret_cast<std::int16_t*>(block.out) + row * columns;
      std::int16_t largest = INT16_MIN;
      for (Index i = 0; i < columns; ++i) largest = std::max(largest, in[i]);
      std::int64_t sum = 0;
      for (Index i = 0; i < columns; ++i)
        sum += out[i] = table[std::min<Index>(largest - in[i], last)];
      const auto [inverse, bits] = ops::Int16Softmax::inverse_of(sum);
      // Nothing is negative, and a product has at most 30 bits.
      const int shift = std::min(bits - 1, 30);
      for (Index i = 0; i < columns; ++i)
        out[i] = static_cast<std::int16_t>(
            std::min((((out[i] * inverse) >> shift) + 1) >> 1, INT16_MAX));
    }
  };
}

/// For 8 bits, in the arithmetic of the real values: each has its own entry in a small table.
RowKernel::Loop unit_length_loop(const TensorType& in, const TensorType& out, double epsilon) {
  std::array<double, 256> reals{};
  const std::uint8_t flip = flip_to_unsigned(in.dtype);
  for (int stored = 0; double& real : reals)
    real = static_cast<float>((stored++ ^ flip) - flip - in.quant.zero_point) * in.quant.scale;
  const Requantizer rule(out);
  return [reals, epsilon, rule, scale = double{out.quant.scale}](const simd::RowBlock& block) {
    const Index columns = block.columns;
    const double lowest = rule.min - rule.zero_point;
    const double highest = rule.max - rule.zero_point;
    for (Index at = 0; at < block.rows * columns; at += columns) {
      const std::span row(reinterpret_cast<const std::uint8_t*>(block.in + at), columns);
      double sum = 0;
      for (const std::uint8_t stored : row) sum += reals[stored] * reals[stored];
      const double length = std::max(std::sqrt(sum), epsilon);
      const auto result_of = [=, zero_point = rule.zero_point](double real) {
        constexpr double kShifter = 0x1.8p52;  // Adding it rounds half to even.
        const double steps = real / length / scale;
        const double bounded = std::isnan(steps) ? 0 : std::min(std::max(steps, lowest), highest);
        return static_cast<std::byte>(static_cast<std::int32_t>(bounded + kShifter - kShifter) +
                                      zero_point);
      };
      std::array<std::byte, 256> results{};
      const bool is_long = row.size() > results.size();
      if (is_long) std::ranges::transform(reals, results.begin(), result_of);
      std::ranges::transform(row, block.out + at, [&](std::uint8_t stored) {
        return is_long ? results[stored] : result_of(reals[stored]);
      });
    }
  };
}

/// As when a mask's ones are counted. The integers are unsigned, to wrap.
template <class T>
void sum_integer_rows(const simd::RowBlock& block) {
  for (Index row = 0; row < block.rows; ++row) {
    const T* in = reinterpret_cast<const T*>(block.in) + row * block.columns;
    reinterpret_cast<T*>(block.out)[row] = std::accumulate(in, in + block.columns, T{});
  }
}

bool sums_integers(const Graph& graph, const Node& node) {
  const TensorType& in = graph.type(node.inputs[0]);
  const auto* reduce = node.op.as<ops::Reduce>();
  return reduce != nullptr && reduce->kind == ops::ReduceKind::kSum && !in.is_quantized() &&
         (in.dtype == DType::kInt32 || in.dtype == DType::kInt64);
}

RowKernel::Loop log_softmax_loop(const simd::Kernels& kernels, const TensorType& in,
                                 const TensorType& out, float beta) {
  if (in.dtype == DType::kFloat32) {
    return
        [&kernels, beta](const simd::RowBlock& block) { kernels.fold->log_softmax(block, beta); };
  }
  return [&kernels, flip = flip_to_unsigned(in.dtype), scale = out.quant.scale,
          weights = ops::softmax_weights(beta, in.quant.scale),
          slope = rescale_factor(double{beta} * in.quant.scale, out.quant.scale),
          finish = finish_for(out)](const simd::RowBlock& block) {
    constexpr std::byte kOne{1};
    for (Index at = 0; at < block.rows * block.columns; at += block.columns) {
      const std::span row(reinterpret_cast<const std::uint8_t*>(block.in + at), block.columns);
      std::uint8_t largest = 0;
      for (const std::uint8_t stored : row)
        largest = std::max<std::uint8_t>(largest, stored ^ flip);
      std::int64_t sum = 0;
      for (const std::uint8_t stored : row) sum += weights[largest - (stored ^ flip)];
      const float total = rescale_factor(std::log(static_cast<double>(sum) * 0x1p-23), scale);
      const simd::ElementwiseParams params{
          .a = {slope, static_cast<float>(largest), flip}, .b = {-total}, .finish = finish};
      run_on_any_rows(
          {kernels.quantized.add, params, 1, 1, kernels.lanes},
          {{block.in + at}, {&kOne, 0, true}, block.out + at, block.columns, 1, block.columns});
    }
  };
}

RowKernel::Loop reduce_loop(const simd::RowLoops& loops, const TensorType& in,
                            const TensorType& out, ops::ReduceKind kind, Index columns) {
  if (in.is_quantized()) {
    const bool takes_largest = kind == ops::ReduceKind::kMax;
    const std::uint8_t flip = flip_to_unsigned(in.dtype);
    const double divisor = kind == ops::ReduceKind::kMean ? static_cast<double>(columns) : 1;
    return [&loops, takes_largest, flip,
            bias = static_cast<std::int32_t>(-(takes_largest ? 1 : columns) *
                                             (in.quant.zero_point + flip)),
            scale = rescale_factor(in.quant.scale, out.quant.scale * divisor),
            finish = finish_for(out)](const simd::RowBlock& block) {
      loops.reduce_8_bit(block, takes_largest, flip, bias, scale, finish);
    };
  }
  if (in.dtype == DType::kInt32) return sum_integer_rows<std::uint32_t>;
  if (in.dtype == DType::kInt64) return sum_integer_rows<std::uint64_t>;
  if (kind == ops::ReduceKind::kMax) return loops.max;
  if (kind == ops::ReduceKind::kMin) return loops.min;
  const float scale = kind == ops::ReduceKind::kMean ? 1 / static_cast<float>(columns) : 1;
  return [&loops, scale](const simd::RowBlock& block) { loops.sum(block, scale); };
}

}  // namespace

ArgReduceLoop arg_reduce_loop(const Lowering& lowering, const Node& node, Index channels) {
  const DType dtype = lowering.type(node.inputs[0]).dtype;
  const simd::Element element = *element_of({dtype, {}, {.scale = 1}});
  return lowering.kernels.for_channels(channels).row.arg_reduce.at(
      static_cast<std::size_t>(element));
}

Refusal arg_reduce_refusal(const Graph& graph, const Node& node) {
  const TensorType& in = graph.type(node.inputs[0]);
  const std::optional<ReducedAxes> axes = reduced_axes(graph, node);
  if (in.quant.per_axis) return "it is quantized per axis";
  return axes->columns > 1 << 22 ? "its axis has millions of elements" : Refusal();
}

bool is_row_operation(const Graph& graph, const Node& node) {
  using enum ops::ReduceKind;
  if (node.op.is<ops::ArgReduce>()) {
    const std::optional<ReducedAxes> axes = reduced_axes(graph, node);
    return axes && (axes->inner > 1 || axes->columns != graph.type(node.inputs[0]).shape.last());
  }
  const auto* reduce = node.op.as<ops::Reduce>();
  if (reduce == nullptr)
    return node.op.is<ops::Softmax>() ||
           (node.op.is<ops::L2Normalize>() && is_8_bit(graph.type(node.inputs[0]).dtype));
  const std::optional<ReducedAxes> axes = reduced_axes(graph, node);
  const ops::ReduceKind kind = reduce->kind;
  const bool is_float32 = graph.type(node.inputs[0]).dtype == DType::kFloat32;
  return axes && axes->inner == 1 &&
         (kind == kSum || kind == kMean || kind == kMax || (kind == kMin && is_float32));
}

Refusal row_refusal(const Graph& graph, const Node& node) {
  const auto* softmax = node.op.as<ops::Softmax>();
  if (node.op.is<ops::ArgReduce>()) return arg_reduce_refusal(graph, node);
  if (sums_integers(graph, node)) return std::nullopt;
  if (const auto* norm = node.op.as<ops::L2Normalize>()) {
    const int rank = graph.type(node.inputs[0]).shape.rank();
    if (resolve_axis(norm->axis, rank) != rank - 1) return "it has a kernel only for the last axis";
    return unless_same_element(graph, node);
  }
  if (softmax == nullptr) {
    const bool is_float32 = graph.type(node.inputs[0]).dtype == DType::kFloat32;
    return is_float32 ? unless_same_element(graph, node) : pool_refusal(graph, node);
  }
  const TensorType& in = graph.type(node.inputs[0]);
  const TensorType& out = graph.type(node.outputs[0]);
  const bool gives_int16_shares = is_symmetric_int16(in) && is_symmetric_int16(out) &&
                                  out.quant.scale == 0x1p-15F && !softmax->log;
  if (!gives_int16_shares &&
      (!element_of(in) || !element_of(out) || element_size(in) != element_size(out))) {
    return unless_same_element(graph, node);
  }
  if (softmax->beta <= 0) return "its beta is not positive";
  const int axis = resolve_axis(softmax->axis, in.shape.rank());
  if (in.shape.product(axis + 1, in.shape.rank()) != 1)
    return "it has a kernel only for the last axis";
  if (softmax->log && !in.is_quantized())
    return in.shape[axis] < 16 ? "its rows are short" : Refusal();
  if (softmax->log)
    return unless_roundable((255.0 * softmax->beta * in.quant.scale + 32) / out.quant.scale);
  return out.is_quantized() ? unless_roundable(2.0 / out.quant.scale) : std::nullopt;
}

std::vector<NodeId> softmax_of_halves(const Graph& graph, NodeId cast) {
  if (!widens_halves(graph, graph.node(cast))) return {};
  const NodeId next = graph.sole_user(graph.node(cast).outputs[0]);
  const auto* softmax = next != kNoNode ? graph.node(next).op.as<ops::Softmax>() : nullptr;
  if (softmax == nullptr || softmax->log || softmax->beta > 1e30F) return {};
  const ValueId shares = graph.node(next).outputs[0];
  const NodeId back = graph.sole_user(shares);
  const Shape& shape = graph.type(shares).shape;
  const bool suits = back != kNoNode && graph.node(back).op.is<ops::Cast>() &&
                     graph.type(graph.node(back).outputs[0]).dtype == DType::kFloat16 &&
                     resolve_axis(softmax->axis, shape.rank()) == shape.rank() - 1 &&
                     shape.last() >= 16 && shape.last() <= simd::HalfLoops::kLongestSoftmax;
  return suits ? std::vector{cast, next, back} : std::vector<NodeId>();
}

std::unique_ptr<const Kernel> make_row_kernel(const Lowering& lowering) {
  const Node& node = lowering.first_node();
  const TensorType& in = lowering.type(node.inputs[0]);
  if (const std::vector<NodeId>& nodes = lowering.request.group.nodes; nodes.size() > 1) {
    return std::make_unique<RowKernel>(
        lowering, node, "softmax of halves", in.shape.last(), 1.5,
        [loop = lowering.kernels.widest().cast->halves->softmax,
         beta = lowering.graph().node(nodes[1]).op.as<ops::Softmax>()->beta](
            const simd::RowBlock& block) { loop(block, beta); });
  }
  if (const auto* softmax = node.op.as<ops::Softmax>()) {
    const Index columns = in.shape[resolve_axis(softmax->axis, in.shape.rank())];
    const simd::Kernels& kernels = lowering.kernels.widest();
    const TensorType& out = lowering.type(node.outputs[0]);
    if (in.dtype == DType::kInt16) {
      return std::make_unique<RowKernel>(lowering, node, "softmax int16", columns, 4,
                                         int16_softmax_loop(lowering, node));
    }
    return std::make_unique<RowKernel>(
        lowering, node, softmax->log ? "log softmax" : "softmax", columns, 1.5,
        softmax->log ? log_softmax_loop(kernels, in, out, softmax->beta)
                     : softmax_loop(kernels.row, in, out, softmax->beta));
  }
  if (const auto* norm = node.op.as<ops::L2Normalize>()) {
    return std::make_unique<RowKernel>(
        lowering, node, "unit length", in.shape.last(), 6,
        unit_length_loop(in, lowering.type(node.outputs[0]), norm->epsilon));
  }
  const ReducedAxes axes = *reduced_axes(lowering.graph(), node);
  if (const auto* arg = node.op.as<ops::ArgReduce>()) {
    const auto loop =
        [loop = arg_reduce_loop(lowering, node, axes.inner > 1 ? axes.inner : axes.columns), axes,
         largest = arg->largest,
         wide = lowering.type(node.outputs[0]).dtype == DType::kInt64](simd::RowBlock block) {
          block.columns = axes.columns;
          loop({block, axes.inner, largest, wide});
        };
    return std::make_unique<RowKernel>(lowering, node, arg->largest ? "row argmax" : "row argmin",
                                       axes.columns * axes.inner, 0.4, loop);
  }
  const Index columns = axes.rows * axes.columns;
  const ops::ReduceKind kind = node.op.as<ops::Reduce>()->kind;
  return std::make_unique<RowKernel>(lowering, node, "row " + std::string(to_string(kind)), columns,
                                     0.15,
                                     reduce_loop(lowering.kernels.for_channels(columns).row, in,
                                                 lowering.type(node.outputs[0]), kind, columns));
}

}  // namespace neurun::core::cpu
