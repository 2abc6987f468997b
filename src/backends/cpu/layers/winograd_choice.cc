#include <algorithm>

#include "backends/cpu/layers/weighted.h"
#include "backends/cpu/layers/winograd_tiling.h"

namespace neurun::core::cpu {
namespace {

/// A weight that comes from main memory takes as long as this many multiply-adds with it. Being
/// fetched ahead hides part of that; the rest stands for the memory that it takes up.
constexpr double kFetch = 18;
/// The models that are made of 1-D layers are seldom small enough for any cache.
constexpr double kFetchForLines = 32;

/// In multiply-adds, for one matrix product of `rows` with each of so many weight matrices.
double cost_of_products(const Layer& layer, Index matrices, Index rows, double fetch) {
  return static_cast<double>(matrices * layer.in.channels * layer.out.channels) *
         (std::max(static_cast<double>(rows), fetch) + 0.5 * fetch);
}

/// The last point has only the last part.
Index count_products(const simd::WinogradKernels& winograd, const WinogradTiling& tiling) {
  return (winograd.y.points() * winograd.x.points() - 1) * tiling.parts + 1;
}

/// The one with the fewest products for each output, or none. The length plays no part, since it
/// changes with every call, and each form has weights of its own.
std::span<const simd::WinogradKernels> best_for_line(const simd::Kernels& kernels,
                                                     const Layer& layer) {
  std::span<const simd::WinogradKernels> best;
  auto least = static_cast<double>(layer.y.taps);
  for (const simd::WinogradKernels& candidate : kernels.line_winograd) {
    if (!WinogradTiling::fits(layer, candidate)) continue;
    const double products = static_cast<double>(count_products(candidate, {layer, candidate})) /
                            static_cast<double>(candidate.y.outputs);
    if (products < least) {
      least = products;
      best = {&candidate, 1};
    }
  }
  return best;
}

/// Of the direct form's cost. It is less where that form has quicker products.
double share_to_beat(const simd::Kernels& kernels, bool is_integer) {
  if (is_integer) return kernels.screen != nullptr ? 0.7 : 0.85;
  return kernels.bfloat.multiply != nullptr ? 0.55 : 0.85;
}

bool is_exact(const WeightSpreads& spreads, const simd::WinogradKernels& candidate) {
  // Inputs from 0 to 255 give most when they pick out the weights of one sign.
  return spreads.largest <= candidate.largest_weight &&
         255 * spreads.largest_of_one_sign <= candidate.largest_sum;
}

}  // namespace

const simd::WinogradKernels* choose_winograd(const Graph& graph, const Node& node,
                                             const KernelSets& kernels,
                                             Preparations& preparations) {
  if (!node.op.is<ops::Conv2D>()) return nullptr;
  Layer layer = layer_of(graph, node);
  const bool is_integer = layer.in.element_size == 1;
  if (!is_integer && layer.is_one_row()) layer = layer_of(graph, node, View::kColumn);
  const bool is_line =
      !is_integer && layer.in.width == 1 && layer.out.width == 1 && layer.x.taps == 1;
  const auto slides = [&](const ops::Sweep& sweep) {
    return sweep.stride == 1 && (sweep.dilation == 1 || is_line);
  };
  if (layer.taps() == 1 || !slides(layer.y) || !slides(layer.x) || layer.in.height == 1 ||
      std::min(layer.in.channels, layer.out.channels) < 16) {
    return nullptr;
  }
  const WeightedLayer given(graph, node);
  const simd::Kernels& widest = kernels.widest();
  // A narrow 8-bit layer is as fast in the direct form, where it also fuses with its neighbours.
  if (given.groups != 1 || given.is_wide() || given.keeps_sums() || !given.has_one_zero_point() ||
      (is_integer && (layer.in.channels < 4 * widest.lanes || layer.in.channels % 2 != 0))) {
    return nullptr;
  }
  // In the direct form's multiply-adds: a product of points, and transforming one.
  const auto product = static_cast<double>(is_integer ? widest.cost_of_shorts : 1);
  const Index transform = is_integer ? 5 * widest.integer.group : 8;

  const simd::WinogradKernels* best = nullptr;
  const double fetch = is_line ? kFetchForLines : kFetch;
  double least = share_to_beat(widest, is_integer) *
                 cost_of_products(layer, layer.taps(), layer.out.pixels(), fetch);
  std::span<const simd::WinogradKernels> candidates =
      is_line ? best_for_line(widest, layer) : widest.winograd;
  if (is_integer) candidates = widest.integer_winograd;
  for (const simd::WinogradKernels& candidate : candidates) {
    if (!WinogradTiling::fits(layer, candidate)) continue;
    const WinogradTiling tiling(layer, candidate);
    if (tiling.parts > 1 && !is_line) continue;
    const Index points = candidate.y.points() * candidate.x.points();
    const Index tiles = tiling.tiles_in(layer.out.height);
    const Index transformed =
        (tiles + tiling.extra_tiles()) * layer.in.channels + tiles * layer.out.channels;
    const double cost =
        product * cost_of_products(layer, count_products(candidate, tiling), tiles, fetch) +
        static_cast<double>(transform * points * transformed);
    // 8-bit weights grow up to eightfold, and whoever chose 8 bits cares about memory.
    constexpr Index kMostIntegerWeights = Index{1} << 20U;
    const bool is_allowed =
        !is_integer || points * layer.in.channels * layer.out.channels <= kMostIntegerWeights;
    if (cost < least && is_allowed &&
        (!is_integer || is_exact(*WeightSpreads::of(graph, given, preparations), candidate))) {
      least = cost;
      best = &candidate;
    }
  }
  return best;
}

}  // namespace neurun::core::cpu
