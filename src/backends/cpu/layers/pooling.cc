#include "backends/cpu/layers/pooling.h"

#include <algorithm>

#include "base/error.h"
#include "ops/math/reduce.h"
#include "ops/nn/pooling.h"

namespace neurun::core::cpu {
namespace {

enum class Pooling : std::uint8_t { kSum, kMean, kMax };

std::optional<Pooling> pooling_of(const Op& op) {
  if (const auto* pool = op.as<ops::Pool2D>()) {
    if (pool->kind == ops::PoolKind::kL2) return std::nullopt;
    return pool->kind == ops::PoolKind::kMax ? Pooling::kMax : Pooling::kMean;
  }
  switch (op.as<ops::Reduce>()->kind) {
    case ops::ReduceKind::kSum:
      return Pooling::kSum;
    case ops::ReduceKind::kMean:
      return Pooling::kMean;
    case ops::ReduceKind::kMax:
      return Pooling::kMax;
    default:
      return std::nullopt;
  }
}

Range taps_inside(const ops::Sweep& sweep, Index output) {
  const Range reach = reach_of(sweep, {output, output + 1});
  return {std::max<Index>(reach.begin, 0), std::min(reach.end, sweep.input)};
}

class Pool final : public Stage {
 public:
  Pool(const Lowering& lowering, const Layer& layer)
      : Stage(layer),
        in_(lowering.type(layer.node->inputs[0]).quant),
        out_scale_(lowering.type(layer.node->outputs[0]).quant.scale),
        pooling_(*pooling_of(layer.node->op)) {
    const simd::Kernels& kernels = lowering.kernels.for_channels(layer.out.channels);
    const auto& loops = pooling_ == Pooling::kMax ? kernels.max_pool : kernels.sum_pool;
    const std::optional<simd::Element> element = element_of(lowering.type(layer.node->inputs[0]));
    loop_ = element ? loops.at(static_cast<std::size_t>(*element)) : loops.back();
    const auto* pool = layer.node->op.as<ops::Pool2D>();
    finish_ =
        finish_for(lowering.type(layer.node->outputs[0]), pool != nullptr ? pool->clamp : Clamp{});
    constexpr std::array kNames{"sum", "mean", "max"};
    StageTraits& traits = edit_traits();
    traits.kind = kNames.at(static_cast<std::size_t>(pooling_));
    traits.has_window = true;
    traits.cycles_per_row = static_cast<double>(layer.out.width * layer.out.channels) *
                            static_cast<double>(layer.taps()) / static_cast<double>(kernels.lanes);
    constexpr Index kUnit = 64;
    for (Index channel = kUnit; channel + kUnit <= layer.out.channels; channel += kUnit) {
      units_.push_back(channel);
    }
    traits.units = units_;
  }

  void run(const StageWork& work) const override {
    const Layer& l = layer();
    const Range channels = channels_of(work.units);
    const Index first_row = input_rows(work.rows).begin;
    simd::PoolWindow window{};
    window.row_stride = l.in.row_stride();
    window.column_stride = l.in.pitch;
    window.channels = channels.size();
    window.finish = finish_;
    window.step = l.x.stride * l.in.pitch;
    window.out_stride = l.out.pitch;
    const std::byte* in = work.in + channels.begin * l.in.element_size;
    window.out = work.out + channels.begin * l.in.element_size;
    for (Index y = work.rows.begin; y < work.rows.end; ++y) {
      const Range rows = taps_inside(l.y, y);
      for (Index x = 0; x < l.out.width; x += window.count) {
        const Range columns = taps_inside(l.x, x);
        const Index whole_ones = (l.x.input - columns.end) / l.x.stride + 1;
        window.count = columns.size() == l.x.taps ? std::min(whole_ones, l.out.width - x) : 1;
        if (rows.size() != window.rows || columns.size() != window.columns) {
          resize_window(window, rows.size(), columns.size());
        }
        window.first =
            in + (rows.begin - first_row) * window.row_stride + columns.begin * l.in.pitch;
        loop_(window);
        window.out += window.count * l.out.pitch;
      }
    }
  }

 private:
  void resize_window(simd::PoolWindow& window, Index rows, Index columns) const {
    window.rows = rows;
    window.columns = columns;
    const Index summed = pooling_ == Pooling::kMax ? 1 : rows * columns;
    const double divisor = pooling_ == Pooling::kMean ? static_cast<double>(summed) : 1;
    window.bias = static_cast<std::int32_t>(-summed * in_.zero_point);
    window.scale = !in_.empty() ? rescale_factor(in_.scale, out_scale_ * divisor)
                                : static_cast<float>(1 / divisor);
  }

  Quantization in_;
  float out_scale_;
  std::vector<Index> units_{0};
  Pooling pooling_;
  void (*loop_)(const simd::PoolWindow&);
  simd::Finish finish_;
};

}  // namespace

Refusal pool_refusal(const Graph& graph, const Node& node) {
  const std::optional<Pooling> pooling = pooling_of(node.op);
  if (!pooling) return "it has no kernel of this kind";
  const TensorType& in = graph.type(node.inputs[0]);
  const TensorType& out = graph.type(node.outputs[0]);
  const bool is_int16 = is_symmetric_int16(in) && is_symmetric_int16(out);
  if (Refusal refusal = is_int16 ? Refusal() : unless_same_element(graph, node)) return refusal;
  if (node.op.is<ops::Reduce>()) {
    if (!reduced_axes(graph, node)) return "its axes are not constant neighbours";
    if (pooling == Pooling::kMax && !in.same_encoding(out)) return "its output has another scale";
  }
  const Layer layer = layer_of(graph, node);
  for (const ops::Sweep& sweep : {layer.y, layer.x}) {
    if (sweep.dilation != 1) return "its window is dilated";
    if (taps_inside(sweep, 0).size() <= 0 || taps_inside(sweep, sweep.output - 1).size() <= 0) {
      return "a window lies wholly in the padding";
    }
  }
  if (!in.is_quantized()) return std::nullopt;
  const auto count = static_cast<double>(std::min(layer.y.taps, layer.y.input) *
                                         std::min(layer.x.taps, layer.x.input));
  if (count > (is_int16 ? 0x1p15 : 0x1p22)) return "its sums could overflow";
  return unless_roundable(255 * (pooling == Pooling::kSum ? count : 1) * in.quant.scale /
                          out.quant.scale);
}

std::unique_ptr<Stage> make_pool(const Lowering& lowering, const Layer& layer) {
  return std::make_unique<Pool>(lowering, layer);
}

}  // namespace neurun::core::cpu
