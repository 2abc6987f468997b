#include <algorithm>
#include <array>

#include "backend/weight_store.h"
#include "backends/cpu/layers/panels.h"
#include "backends/cpu/layers/weighted.h"
#include "base/error.h"
#include "base/rounding.h"
#include "ops/convolution.h"

namespace neurun::core::cpu {
namespace {

constexpr Index kSizeOfFloat = sizeof(float);
constexpr Index kMostPoints = 64;

/// Whole cache lines, and an odd number of them, so that the points fall into different sets.
Index point_stride_for(Index bytes) { return (ceil_div(bytes, 64) | 1) * 64; }

/// The input's tiles become one small matrix for each point. Then, a panel of output channels at a
/// time, each is multiplied by that point's weights and the products become output tiles.
class WinogradConvolution final : public Stage {
 public:
  WinogradConvolution(const Lowering& lowering, const Layer& layer, const WeightedLayer& given,
                      const simd::WinogradKernels& winograd)
      : Stage(layer),
        kernels_(lowering.kernels.widest()),
        winograd_(winograd),
        points_(winograd.y.points() * winograd.x.points()),
        tiles_across_(ceil_div(layer.out.width, winograd.x.outputs)),
        panels_(cut_into_panels(kernels_, given.channels)),
        vector_size_(layer.in.pixel_size() * kernels_.lanes),
        biases_(given.float_biases(given.channels)),
        zeros_(layer.in.pixel_size()),
        finish_(finish_for(given.out, given.clamp)) {
    weights_ = lowering.request.weights.get(
        *given.weights.constant,
        fmt::format("winograd {} {} {} {}", kernels_.isa, given.weights.type.shape,
                    winograd.y.outputs, winograd.x.outputs),
        total_vectors(panels_) * points_ * vector_size_,
        [&](std::byte* packed) { pack(lowering, given, packed); });
    const auto weight_bytes = static_cast<Index>(weights_->size());
    edit_traits() = {.name = fmt::format("winograd F({}x{},{}x{})", winograd.y.outputs,
                                         winograd.x.outputs, layer.y.taps, layer.x.taps),
                     .cycles_per_row = static_cast<double>(tiles_across_ * weight_bytes) /
                                       static_cast<double>(8 * kernels_.lanes * winograd.y.outputs),
                     .weight_bytes = weight_bytes,
                     .row_granule = winograd.y.outputs,
                     .least_pixels = 24 * winograd.y.outputs * winograd.x.outputs,
                     .units = first_columns(panels_)};
  }

  [[nodiscard]] Index scratch_bytes(Index rows) const override {
    const Index tiles = ceil_div(rows, winograd_.y.outputs) * tiles_across_;
    return points_ * (input_stride(tiles) + product_stride(tiles));
  }

  void run(const StageWork& work) const override {
    const Index tiles = ceil_div(work.rows.size(), winograd_.y.outputs) * tiles_across_;
    transform_input(work, input_stride(tiles));
    std::byte* products = work.scratch + points_ * input_stride(tiles);
    const Index start_of_row = 0;
    for (Index unit = work.units.begin; unit < work.units.end; ++unit) {
      const Panel& panel = panels_[unit];
      const Index size = panel.vectors * vector_size_;
      const Index tile_size = panel.vectors * kernels_.lanes * kSizeOfFloat;
      const std::byte* weights = weights_->data() + panel.vectors_before * points_ * vector_size_;
      for (Index point = 0; point < points_; ++point, weights += size) {
        kernels_.gemm({.rows = {.data = work.scratch + point * input_stride(tiles),
                                .count = tiles,
                                .row_stride = layer().in.pixel_size(),
                                .segments = &start_of_row,
                                .segment_count = 1,
                                .run = layer().in.channels},
                       .panel = {weights, panel.width, weights + size},
                       .bias = nullptr,
                       .out = products + point * product_stride(tiles),
                       .out_stride = tile_size,
                       .finish = {.min = Clamp{}.min, .max = Clamp{}.max}});
      }
      transform_output(work, panel, {products, tile_size}, product_stride(tiles));
    }
  }

 private:
  struct Products {
    const std::byte* data;
    Index tile_size;
  };

  [[nodiscard]] Index input_stride(Index tiles) const {
    return point_stride_for(tiles * layer().in.pixel_size());
  }
  [[nodiscard]] Index product_stride(Index tiles) const {
    const Index vectors = std::max(panels_.front().vectors, panels_.back().vectors);
    return point_stride_for(tiles * vectors * kernels_.lanes * kSizeOfFloat);
  }

  void pack(const Lowering& lowering, const WeightedLayer& given, std::byte* packed) const {
    const Buffer by_tap = lowering.request.weights.allocate(kernels_.most_panel_vectors *
                                                            layer().taps() * vector_size_);
    for (const Panel& panel : panels_) {
      pack_float_columns(kernels_, panel, given.weights.constant->data(),
                         given.depth * kSizeOfFloat, given.depth, by_tap.data());
      winograd_.transform_weights(
          by_tap.as<float>(), panel.vectors * vector_size_ / kSizeOfFloat,
          reinterpret_cast<float*>(packed + panel.vectors_before * points_ * vector_size_));
    }
  }

  void transform_input(const StageWork& work, Index point_stride) const {
    const Image& in = layer().in;
    const Range given = input_rows(work.rows);
    std::array<const std::byte*, kMostPoints> pixels{};
    std::byte* out = work.scratch;
    for (Index row = work.rows.begin; row < work.rows.end; row += winograd_.y.outputs) {
      const Index top = row - layer().y.before;
      for (Index tile = 0; tile < tiles_across_; ++tile, out += in.pixel_size()) {
        const Index left = tile * winograd_.x.outputs - layer().x.before;
        const std::byte** pixel = pixels.data();
        for (Index y = top; y < top + winograd_.y.points(); ++y) {
          const Index width = y >= given.begin && y < given.end ? in.width : 0;
          for (Index x = left; x < left + winograd_.x.points(); ++x) {
            *pixel++ = x >= 0 && x < width ? work.in + ((y - given.begin) * in.width + x) * in.pitch
                                           : zeros_.data();
          }
        }
        winograd_.transform_input(pixels.data(), in.channels, out, point_stride);
      }
    }
  }

  void transform_output(const StageWork& work, const Panel& panel, Products products,
                        Index point_stride) const {
    const Image& out = layer().out;
    for (Index y = 0; y < work.rows.size(); y += winograd_.y.outputs) {
      for (Index x = 0; x < out.width; x += winograd_.x.outputs) {
        winograd_.transform_output(
            {.products = products.data,
             .point_stride = point_stride,
             .width = panel.width,
             .bias = &biases_[panel.first],
             .out = work.out + (y * out.width + x) * out.pitch + panel.first * kSizeOfFloat,
             .rows = work.rows.size() - y,
             .row_stride = out.row_stride(),
             .columns = out.width - x,
             .column_stride = out.pitch,
             .finish = finish_});
        products.data += products.tile_size;
      }
    }
  }

  const simd::Kernels& kernels_;
  const simd::WinogradKernels& winograd_;
  Index points_;
  Index tiles_across_;
  std::vector<Panel> panels_;
  /// The bytes of weights for one point and one of a panel's vectors.
  Index vector_size_;
  std::vector<float> biases_;
  std::vector<std::byte> zeros_;
  simd::Finish finish_;
  std::shared_ptr<const Buffer> weights_;
};

/// In multiply-adds, for one matrix product of `rows` with each of so many weight matrices.
double cost_of_products(const Layer& layer, Index matrices, Index rows) {
  // A weight that comes from main memory takes as long as this many multiply-adds with it. Being
  // fetched ahead hides part of that; the rest stands for the memory that it takes up.
  constexpr double kFetch = 18;
  const auto uses = static_cast<double>(rows);
  return static_cast<double>(matrices * layer.in.channels * layer.out.channels) *
         (std::max(uses, kFetch) + 0.5 * kFetch);
}

}  // namespace

const simd::WinogradKernels* choose_winograd(const Graph& graph, const Node& node,
                                             const KernelSets& kernels) {
  if (!node.op.is<ops::Conv2D>()) return nullptr;
  const Layer layer = layer_of(graph, node);
  const auto slides = [](const ops::Sweep& sweep) {
    return sweep.stride == 1 && sweep.dilation == 1;
  };
  const TensorType& weights = graph.type(node.inputs[1]);
  if (weights.dtype != DType::kFloat32 || !slides(layer.y) || !slides(layer.x) ||
      weights.shape.last() != layer.in.channels ||
      std::min(layer.in.channels, layer.out.channels) < 16 || layer.in.height == 1) {
    return nullptr;
  }
  const simd::WinogradKernels* best = nullptr;
  double least = 0.85 * cost_of_products(layer, layer.taps(), layer.out.pixels());
  for (const simd::WinogradKernels& candidate : kernels.widest().winograd) {
    if (candidate.y.taps != layer.y.taps || candidate.x.taps != layer.x.taps) continue;
    const Index points = candidate.y.points() * candidate.x.points();
    const Index tiles = ceil_div(layer.out.height, candidate.y.outputs) *
                        ceil_div(layer.out.width, candidate.x.outputs);
    constexpr Index kTransform = 8;  // Multiply-adds that one point of one channel is worth.
    const double cost =
        cost_of_products(layer, points, tiles) +
        static_cast<double>(kTransform * points * tiles * (layer.in.channels + layer.out.channels));
    if (cost < least) {
      least = cost;
      best = &candidate;
    }
  }
  return best;
}

std::unique_ptr<Stage> make_winograd_convolution(const Lowering& lowering, const Layer& layer,
                                                 const simd::WinogradKernels& winograd) {
  return std::make_unique<WinogradConvolution>(
      lowering, layer, WeightedLayer(lowering.graph(), *layer.node), winograd);
}

}  // namespace neurun::core::cpu
