#include "backends/cpu/layers/resize.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "backends/cpu/copy_runs.h"
#include "backends/cpu/elementwise/short_rows.h"
#include "base/rounding.h"
#include "ops/nn/resize.h"

namespace neurun::core::cpu {
namespace {

/// Where each output of one axis reads the input.
struct Samples {
  Samples(const ops::Resize& op, int axis, const ops::Sweep& sweep) {
    for (const auto& [low, high, weight] : op.samples(axis, sweep.input, sweep.output)) {
      lows.push_back(low);
      highs.push_back(high);
      weights.push_back(weight);
    }
  }
  std::vector<Index> lows;
  std::vector<Index> highs;
  std::vector<float> weights;
};

class ResizeStage : public Stage {
 public:
  ResizeStage(const Layer& layer, std::string_view name)
      : Stage(layer),
        y_(*layer.node->op.as<ops::Resize>(), 1, layer.y),
        x_(*layer.node->op.as<ops::Resize>(), 2, layer.x) {
    edit_traits().kind = name;
    edit_traits().cycles_per_row =
        0.4 * static_cast<double>(layer.out.width * (layer.out.channels + 4));
  }

  [[nodiscard]] Range input_rows(Range rows) const override {
    return {y_.lows[rows.begin], y_.highs[rows.end - 1] + 1};
  }

  [[nodiscard]] Index most_input_rows(Index rows) const override {
    Index most = 0;
    for (Index first = 0; first + rows <= layer().out.height; ++first) {
      most = std::max(most, input_rows({first, first + rows}).size());
    }
    return most;
  }

 protected:
  [[nodiscard]] const Samples& y() const { return y_; }
  [[nodiscard]] const Samples& x() const { return x_; }
  [[nodiscard]] const std::byte* input_row(const StageWork& work, Index row) const {
    return work.in + (row - y_.lows[work.rows.begin]) * layer().in.row_stride();
  }

 private:
  Samples y_;
  Samples x_;
};

class NearestResize final : public ResizeStage {
 public:
  NearestResize(const Lowering& lowering, const Layer& layer)
      : ResizeStage(layer, "resize nearest"), repeats_(layer.out.width / layer.in.width) {
    bool is_even = repeats_ * layer.in.width == layer.out.width;
    for (Index column = 0; is_even && column < layer.out.width; ++column) {
      is_even = x().lows[column] == column / repeats_;
    }
    if (!is_even) repeats_ = 0;
    const Index size = layer.in.pixel_size();
    if (repeats_ > 1 && 8 % size == 0 && layer.in.pitch == size && layer.out.pitch == size)
      transpose_ = transpose_loop(lowering.kernels.widest(), size);
  }

  void run(const StageWork& work) const override {
    const Image& out = layer().out;
    std::byte* to = work.out;
    for (Index row = work.rows.begin; row < work.rows.end; ++row, to += out.row_stride()) {
      if (row > work.rows.begin && y().lows[row] == y().lows[row - 1]) {
        copy_runs({to - out.row_stride(), out.pitch}, {to, out.pitch}, out.width, out.pixel_size());
        continue;
      }
      const std::byte* from = input_row(work, y().lows[row]);
      if (transpose_ != nullptr) {
        transpose_(from, 0, repeats_, layer().in.width, to, repeats_ * out.pitch);
        continue;
      }
      for (Index phase = 0; phase < repeats_; ++phase) {
        copy_runs({from, layer().in.pitch}, {to + phase * out.pitch, repeats_ * out.pitch},
                  layer().in.width, out.pixel_size());
      }
      for (Index column = 0; repeats_ == 0 && column < out.width; ++column) {
        std::memcpy(to + column * out.pitch, from + x().lows[column] * layer().in.pitch,
                    out.pixel_size());
      }
    }
  }

 private:
  /// How often each input pixel stands in a row, or zero if that varies.
  Index repeats_;
  /// Small dense pixels are repeated as the transpose of equal rows.
  decltype(simd::Kernels::transpose) transpose_ = nullptr;
};

/// Each input row is widened once, as floats. An output row is then a blend of two of those.
class BilinearResize final : public ResizeStage {
 public:
  BilinearResize(const Lowering& lowering, const Layer& layer)
      : ResizeStage(layer, "resize bilinear"),
        kernels_(lowering.kernels.widest()),
        pixel_loops_(lowering.kernels.for_channels(layer.in.channels).resize) {
    const TensorType& in = lowering.type(layer.node->inputs[0]);
    const TensorType& out = lowering.type(layer.node->outputs[0]);
    finish_ = finish_for(out);
    scale_ = in.is_quantized() ? rescale_factor(in.quant.scale, out.quant.scale) : 1;
    centring_.a = side_for(in, 1);
    rounding_.a = side_for(out, 1);
    const Index floats = std::max(layer.in.width, layer.out.width) * layer.in.channels;
    row_size_ = round_up((floats + kernels_.lanes) * Index{sizeof(float)}, 64);
  }

  [[nodiscard]] Index scratch_bytes(Index /*rows*/) const override {
    return (layer().out.element_size == 2 ? 4 : 3) * row_size_;
  }

  void run(const StageWork& work) const override {
    const Image& out = layer().out;
    const Index count = out.width * out.channels;
    const bool is_direct = out.pitch == out.pixel_size() && count >= kernels_.lanes;
    std::byte* staging = work.scratch + 2 * row_size_;
    std::array<Index, 2> held{-1, -1};
    const auto widened = [&](Index row) {  // Neighbouring rows take different places.
      auto* floats = reinterpret_cast<float*>(work.scratch + row % 2 * row_size_);
      if (std::exchange(held.at(row % 2), row) != row)
        widen(input_row(work, row), row + 1 < input_rows(work.rows).end, staging, floats);
      return floats;
    };
    std::byte* to = work.out;
    for (Index row = work.rows.begin; row < work.rows.end; ++row, to += out.row_stride()) {
      const simd::Blend blend{widened(y().lows[row]), widened(y().highs[row]), y().weights[row],
                              std::max(count, kernels_.lanes), is_direct ? to : staging};
      if (out.element_size == 1) {
        kernels_.resize.blend_rows_8_bit(blend, scale_, finish_);
      } else if (out.element_size == 2) {
        blend_to_int16(blend, staging + row_size_);
      } else {
        kernels_.resize.blend_rows(blend);
      }
      if (!is_direct)
        copy_runs({staging, out.pixel_size()}, {to, out.pitch}, out.width, out.pixel_size());
    }
  }

 private:
  void blend_to_int16(simd::Blend blend, std::byte* floats) const {
    std::byte* out = std::exchange(blend.out, floats);
    kernels_.resize.blend_rows(blend);
    const simd::Operand scale{reinterpret_cast<const std::byte*>(&scale_), 0, true};
    if (scale_ != 1)
      kernels_.binary.mul({{floats}, scale, floats, 0, 1, blend.count},
                          {.a = {}, .b = {}, .finish = kNoClamp});
    kernels_.int16.quantize_to_even({{floats}, {}, out, 0, 1, blend.count}, rounding_);
  }

  /// Dense floats are read in place, if a vector may run on into the next row.
  void widen(const std::byte* from, bool has_next, std::byte* staging, float* to) const {
    const Image& in = layer().in;
    const Index pixel_size = in.channels * Index{sizeof(float)};
    if (in.element_size == 4 && in.pitch == pixel_size && has_next &&
        in.width * in.channels >= kernels_.lanes) {
      return blend_pixels(from, to);
    }
    if (in.element_size < 4) {
      const simd::ElementwiseLoop loop =
          in.element_size == 1 ? kernels_.quantized.dequantize : kernels_.int16.dequantize;
      run_on_any_rows({loop, centring_, in.element_size, sizeof(float), kernels_.lanes},
                      {{from, in.pitch}, {}, staging, pixel_size, in.width, in.channels});
    } else {
      copy_runs({from, in.pitch}, {staging, pixel_size}, in.width, pixel_size);
    }
    // What is read past the end is never used, but a subnormal there would be slow.
    std::memset(staging + in.width * pixel_size, 0, kernels_.lanes * sizeof(float));
    blend_pixels(staging, to);
  }

  void blend_pixels(const std::byte* row, float* to) const {
    pixel_loops_.blend_pixels(reinterpret_cast<const float*>(row), x().lows.data(),
                              x().highs.data(), x().weights.data(), layer().out.width,
                              layer().in.channels, to);
  }

  const simd::Kernels& kernels_;
  const simd::ResizeLoops& pixel_loops_;
  simd::Finish finish_;
  float scale_;
  simd::ElementwiseParams centring_;
  simd::ElementwiseParams rounding_;
  Index row_size_;
};

bool is_nearest(const Node& node) {
  return node.op.as<ops::Resize>()->kind == ops::ResizeKind::kNearest;
}

}  // namespace

Refusal resize_refusal(const Graph& graph, const Node& node) {
  if (Refusal refusal = unless_compact(layer_of(graph, node))) return refusal;
  const TensorType& in = graph.type(node.inputs[0]);
  const TensorType& out = graph.type(node.outputs[0]);
  if (is_nearest(node) && in.dtype == out.dtype && element_size(in) <= 8) return std::nullopt;
  if (is_symmetric_int16(in) && is_symmetric_int16(out)) return std::nullopt;
  if (Refusal refusal = unless_same_element(graph, node)) return refusal;
  if (!in.is_quantized()) return std::nullopt;
  return unless_roundable(1024.0 * in.quant.scale / out.quant.scale);
}

std::unique_ptr<Stage> make_resize(const Lowering& lowering, const Layer& layer) {
  if (is_nearest(*layer.node)) return std::make_unique<NearestResize>(lowering, layer);
  return std::make_unique<BilinearResize>(lowering, layer);
}

}  // namespace neurun::core::cpu
