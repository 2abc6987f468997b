#include "ops/support/encoding.h"

#include <cmath>
#include <vector>

#include "ops/recurrent/fixed_point.h"
#include "ops/support/checks.h"
#include "ops/support/numbers.h"
#include "tensor/values.h"

namespace neurun::core::ops {
namespace {

bool needs_recoding(const TensorType& from, const TensorType& to) {
  return from.is_quantized() && to.is_quantized() && from.quant != to.quant;
}

}  // namespace

void quantize(TensorView input, MutableView output, bool to_even) {
  if (input.type().is_quantized() && !input.quant().per_axis && !output.quant().per_axis) {
    const std::vector<double> centered = read_centered(input);
    if (input.dtype() == DType::kInt16 && output.dtype() == DType::kInt16) {
      const Multiplier rescale(double{input.quant().scale} / output.quant().scale);
      write_requantized(output, {}, [&](std::size_t i) {
        return static_cast<float>(rescale(to_integer(centered[i])));
      });
      return;
    }
    const float factor = rescale_factor(input.quant().scale, output.quant().scale);
    write_requantized(output, {},
                      [&](std::size_t i) { return static_cast<float>(centered[i]) * factor; });
    return;
  }
  std::vector<double> values = read_reals(input);
  for_each_scale(output.type(), [&](std::size_t i, float scale, std::int32_t zero_point) {
    const float quotient = static_cast<float>(values[i]) / scale;
    const double steps = to_even ? std::nearbyint(quotient) : std::round(quotient);
    values[i] = (std::isnan(steps) ? 0 : steps) + zero_point;
  });
  const TensorType stored{output.dtype(), output.shape()};
  write_reals({stored, output.data()}, values);
}

void expect_recodable(const InferContext& context, std::size_t input) {
  context.offer_type(0, context.type(input));
  context.expect_dtype(input, {context.output_type().dtype});
  if (!needs_recoding(context.type(input), context.output_type())) return;
  expect_real(context.type(input), "input to be rescaled");
  expect_real(context.output_type(), "output");
}

Recoded::Recoded(TensorView input, const TensorType& like) : input_(input) {
  if (needs_recoding(input.type(), like))
    quantize(input, converted_.emplace(like.with_shape(input.shape())).view());
}

}  // namespace neurun::core::ops
