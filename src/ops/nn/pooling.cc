#include "ops/nn/pooling.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include "ops/support/checks.h"
#include "ops/support/numbers.h"
#include "ops/support/taps.h"
#include "tensor/values.h"

namespace neurun::core::ops {
namespace {

double pooled_with(PoolKind kind, double so_far, double value) {
  if (kind == PoolKind::kMax) return maximum(so_far, value);
  return so_far + (kind == PoolKind::kL2 ? value * value : value);
}

}  // namespace

std::string_view to_string(PoolKind kind) {
  constexpr std::array kNames{"average", "max", "l2"};
  return kNames.at(static_cast<std::size_t>(kind));
}

void Pool2D::infer(InferContext& context) const {
  expect_arity(context, 1);
  context.expect_rank(0, 4);
  expect_real(context.type(0), "input");
  expect_output_like(context, 0);
  expect_real(context.output_type(), "output");
  const Sweeps sweeps = Sweeps::over(context.shape(0), window, height, width);
  context.set_shape(0, {sweeps.batches, sweeps.y.output, sweeps.x.output, context.shape(0)[3]});
}

void Pool2D::eval(const EvalContext& context) const {
  const TensorView input = context.input(0);
  const MutableView output = context.output();
  const bool by_rule = input.type().is_quantized() && kind != PoolKind::kL2;
  const std::vector<double> values = by_rule ? read_centered(input) : read_reals(input);
  const std::int64_t channels = input.shape()[3];
  const auto depth = static_cast<std::size_t>(channels);

  std::vector<double> pooled(output.size());
  std::vector<double> counts(pooled.size() / depth);
  Sweeps::over(input.shape(), window, height, width)
      .for_each_tap([&](std::int64_t position, std::int64_t pixel, std::int64_t /*tap*/) {
        const double* from = values.data() + pixel * channels;
        double* to = pooled.data() + position * channels;
        if (++counts[static_cast<std::size_t>(position)] == 1 && kind == PoolKind::kMax) {
          std::fill_n(to, channels, -std::numeric_limits<double>::infinity());
        }
        for (std::int64_t c = 0; c < channels; ++c) to[c] = pooled_with(kind, to[c], from[c]);
      });

  const auto divisor = [&](std::size_t i) {
    return kind == PoolKind::kMax ? 1 : std::max(counts[i / depth], 1.0);
  };
  if (by_rule) {
    write_requantized(output, clamp, [&](std::size_t i) {
      return static_cast<float>(pooled[i]) *
             rescale_factor(input.quant().scale, double{output.quant().scale} * divisor(i));
    });
    return;
  }
  for (std::size_t i = 0; i < pooled.size(); ++i) {
    pooled[i] /= divisor(i);
    if (kind == PoolKind::kL2) pooled[i] = std::sqrt(pooled[i]);
  }
  write_clamped(output, std::move(pooled), clamp);
}

}  // namespace neurun::core::ops
