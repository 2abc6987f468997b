#include "ops/nn/resize.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/error.h"
#include "ops/support/checks.h"
#include "ops/support/elements.h"
#include "ops/support/numbers.h"
#include "tensor/values.h"

namespace neurun::core::ops {
namespace {

/// In float32, because which pixel is the nearest depends on how that rounds.
float resize_position(const Resize& op, std::int64_t index, std::int64_t input,
                      std::int64_t output) {
  const std::int64_t ends = op.align_corners && output > 1 ? 1 : 0;
  const std::int64_t from = input - ends;
  const std::int64_t to = output - ends;
  const bool bilinear = op.kind == ResizeKind::kBilinear;
  if (bilinear && op.coarse_ratio) {
    constexpr std::int64_t kOne = 1024;
    const std::int64_t ratio = (kOne * from + to / 2) / to;
    const std::int64_t position = index * ratio + (op.half_pixel ? ratio / 2 - kOne / 2 : 0);
    return static_cast<float>(position) / kOne;
  }
  const float ratio = static_cast<float>(from) / static_cast<float>(to);
  const float position = (static_cast<float>(index) + (op.half_pixel ? 0.5F : 0)) * ratio;
  return bilinear && op.half_pixel ? position - 0.5F : position;
}

std::vector<std::int64_t> resized_extents(const InferContext& context) {
  if (!is_float(context.dtype(1))) return exact_integers(context, 1, 2);
  expect_elements(context, 1, 2);
  const std::vector<double> factors = read_reals(context.data(1));
  const auto scaled = [&](int axis, double factor) {
    return to_integer(static_cast<float>(context.shape(0)[axis]) * static_cast<float>(factor));
  };
  return {scaled(1, factors[0]), scaled(2, factors[1])};
}

/// A weight of zero must not turn an infinity into NaN.
double blend(double first, double second, float weight) {
  return weight == 0 ? first : first * (1 - double{weight}) + second * weight;
}

float blend(float first, float second, float weight) { return first + (second - first) * weight; }

/// Calls visit(output pixel, the first row of its batch, row sample, column sample).
void for_each_resized(const Resize& op, const Shape& input, const Shape& output, auto&& visit) {
  const std::vector<Sample> rows = op.samples(1, input[1], output[1]);
  const std::vector<Sample> columns = op.samples(2, input[2], output[2]);
  std::int64_t pixel = 0;
  for (std::int64_t batch = 0; batch < input[0]; ++batch) {
    for (const Sample& y : rows) {
      for (const Sample& x : columns) visit(pixel++, batch * input[1], y, x);
    }
  }
}

/// The index of a pixel's first channel. Rows count across batches.
std::int64_t pixel_start(const Shape& image, std::int64_t row, std::int64_t column) {
  return (row * image[2] + column) * image[3];
}

/// Blends in the arithmetic of T.
template <class T>
std::vector<double> interpolate(const Resize& op, const std::vector<double>& values,
                                const Shape& input, const Shape& output) {
  std::vector<double> results(static_cast<std::size_t>(output.elements()));
  for_each_resized(
      op, input, output, [&](std::int64_t pixel, std::int64_t top, Sample y, Sample x) {
        const double* upper_left = values.data() + pixel_start(input, top + y.low, x.low);
        const double* upper_right = values.data() + pixel_start(input, top + y.low, x.high);
        const double* lower_left = values.data() + pixel_start(input, top + y.high, x.low);
        const double* lower_right = values.data() + pixel_start(input, top + y.high, x.high);
        const std::int64_t channels = input[3];
        double* to = results.data() + pixel * channels;
        for (std::int64_t c = 0; c < channels; ++c) {
          const T upper =
              blend(static_cast<T>(upper_left[c]), static_cast<T>(upper_right[c]), x.weight);
          const T lower =
              blend(static_cast<T>(lower_left[c]), static_cast<T>(lower_right[c]), x.weight);
          to[c] = blend(upper, lower, y.weight);
        }
      });
  return results;
}

}  // namespace

std::string_view to_string(ResizeKind kind) {
  return kind == ResizeKind::kBilinear ? "bilinear" : "nearest";
}

std::vector<Sample> Resize::samples(int axis, std::int64_t input, std::int64_t output) const {
  const auto inside = [&](float index) {
    return std::clamp<std::int64_t>(to_integer(index), 0, input - 1);
  };
  std::vector<Sample> result;
  result.reserve(static_cast<std::size_t>(output));
  const Stretch stretch(input, output, scales.at(axis - 1));
  for (std::int64_t index = 0; index < output; ++index) {
    const float position =
        spacing ? spacing->position(stretch, index) : resize_position(*this, index, input, output);
    const float below = std::floor(position);
    if (kind == ResizeKind::kNearest) {
      const std::int64_t nearest = spacing ? spacing->nearest(stretch, index)
                                           : inside(align_corners ? std::round(position) : below);
      result.push_back({nearest, nearest, 0});
    } else {
      const std::int64_t first = inside(below);
      const std::int64_t second = inside(std::ceil(position));
      result.push_back({first, second, first == second ? 0 : position - below});
    }
  }
  return result;
}

void Resize::infer(InferContext& context) const {
  expect_arity(context, 2);
  context.expect_rank(0, 4);
  expect_output_like(context, 0);
  if (kind == ResizeKind::kBilinear) {
    expect_real(context.type(0), "input");
    expect_real(context.output_type(), "output");
  }
  const Shape& input = context.shape(0);
  require(input[1] > 0 && input[2] > 0, "the image {} has no pixels", input);
  const std::vector<std::int64_t> size = resized_extents(context);
  require(size[0] > 0 && size[1] > 0, "the new size {}x{} is not positive", size[0], size[1]);
  context.set_shape(0, {input[0], size[0], size[1], input[3]});
}

void Resize::eval(const EvalContext& context) const {
  const TensorView input = context.input(0);
  const MutableView output = context.output();
  const Shape& shape = input.shape();
  if (kind == ResizeKind::kNearest) {
    for_each_resized(*this, shape, output.shape(),
                     [&](std::int64_t pixel, std::int64_t top, Sample y, Sample x) {
                       copy_run(input, pixel_start(shape, top + y.low, x.low), output,
                                pixel * shape[3], shape[3]);
                     });
  } else if (input.type().is_quantized()) {
    const std::vector<double> blended =
        interpolate<float>(*this, read_centered(input), shape, output.shape());
    const float factor = rescale_factor(input.quant().scale, output.quant().scale);
    write_requantized(output, {},
                      [&](std::size_t i) { return static_cast<float>(blended[i]) * factor; });
  } else {
    write_reals(output, interpolate<double>(*this, read_reals(input), shape, output.shape()));
  }
}

}  // namespace neurun::core::ops
