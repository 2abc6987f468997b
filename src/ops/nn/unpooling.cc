#include "ops/nn/unpooling.h"

#include <optional>
#include <utility>
#include <vector>

#include "base/error.h"
#include "ops/support/checks.h"
#include "ops/support/numbers.h"
#include "ops/support/taps.h"
#include "tensor/values.h"

namespace neurun::core::ops {
namespace {

Sweeps unpooling_sweeps(const MaxUnpool& op, const Shape& input) {
  return {input[0], Sweeps::kFlat, op.window.y.transposed_sweep(input[1], op.height, std::nullopt),
          op.window.x.transposed_sweep(input[2], op.width, std::nullopt)};
}

}  // namespace

void MaxPoolWithArgmax::infer(InferContext& context) const {
  context.expect_inputs(1);
  context.expect_outputs(2);
  context.expect_rank(0, 4);
  expect_float(context, 0);
  expect_output_like(context, 0);
  const Sweeps sweeps = Sweeps::over(context.shape(0), window, height, width);
  if (!is_float(context.output_type(1).dtype))
    expect_index_output(context, 1,
                        (gives_pixels ? context.shape(0).product(0, 3) : sweeps.taps()) - 1);
  const Shape output{sweeps.batches, sweeps.y.output, sweeps.x.output, context.shape(0)[3]};
  context.set_shape(0, output);
  context.set_shape(1, output);
}

void MaxPoolWithArgmax::eval(const EvalContext& context) const {
  const Shape& shape = context.input(0).shape();
  const std::vector<double> values = read_reals(context.input(0));
  const std::int64_t channels = shape[3];
  std::vector<double> maxima(context.output(0).size());
  std::vector<double> positions(maxima.size());
  std::int64_t last_window = -1;
  Sweeps::over(shape, window, height, width)
      .for_each_tap([&](std::int64_t position, std::int64_t pixel, std::int64_t tap) {
        const bool is_first = std::exchange(last_window, position) != position;
        for (std::int64_t c = 0; c < channels; ++c) {
          const auto at = static_cast<std::size_t>(position * channels + c);
          const double value = values[static_cast<std::size_t>(pixel * channels + c)];
          if (is_first || beats(value, maxima[at], true)) {
            maxima[at] = value;
            positions[at] = static_cast<double>(gives_pixels ? pixel : tap);
          }
        }
      });
  write_clamped(context.output(0), std::move(maxima), clamp);
  write_reals(context.output(1), positions);
}

void MaxUnpool::infer(InferContext& context) const {
  expect_arity(context, 2);
  context.expect_rank(0, 4);
  expect_float(context, 0);
  expect_numeric(context, 1);
  context.expect_shape(1, context.shape(0));
  expect_output_like(context, 0);
  const Sweeps sweeps = unpooling_sweeps(*this, context.shape(0));
  context.set_shape(0, {sweeps.batches, sweeps.y.input, sweeps.x.input, context.shape(0)[3]});
}

void MaxUnpool::eval(const EvalContext& context) const {
  const Shape& shape = context.input(0).shape();
  const auto [batches, z, y, x] = unpooling_sweeps(*this, shape);
  const std::vector<double> values = read_reals(context.input(0));
  const std::vector<double> positions = read_reals(context.input(1));
  const std::int64_t channels = shape[3];
  std::vector<double> image(context.output().size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::int64_t tap = to_integer(positions[i]);
    require(tap >= 0 && tap < y.taps * x.taps, "the position {} is outside a window of {}x{}", tap,
            height, width);
    const std::int64_t pixel = static_cast<std::int64_t>(i) / channels;
    const std::int64_t channel = static_cast<std::int64_t>(i) % channels;
    const std::int64_t batch = pixel / x.output / y.output;
    const std::int64_t row =
        pixel / x.output % y.output * y.stride - y.before + tap / x.taps * y.dilation;
    const std::int64_t column = pixel % x.output * x.stride - x.before + tap % x.taps * x.dilation;
    if (row < 0 || row >= y.input || column < 0 || column >= x.input) continue;
    image[static_cast<std::size_t>(((batch * y.input + row) * x.input + column) * channels +
                                   channel)] = values[i];
  }
  write_reals(context.output(), image);
}

}  // namespace neurun::core::ops
