#include "ops/nn/resample.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <optional>
#include <span>

#include "base/error.h"
#include "ops/support/checks.h"
#include "ops/support/elements.h"
#include "ops/support/floats.h"
#include "ops/support/numbers.h"

namespace neurun::core::ops {
namespace {

/// One for each of the input's axes.
std::vector<Stretch> stretches_of(const Resample& op, const Shape& shape,
                                  const std::vector<double>& scales,
                                  const std::vector<std::int64_t>& sizes) {
  require(scales.empty() != sizes.empty(), "it needs either scales or sizes");
  require(scales.size() + sizes.size() == op.axes.size(), "it has {} scales or sizes for {} axes",
          scales.size() + sizes.size(), op.axes.size());
  std::vector<Stretch> all;
  for (const std::int64_t extent : shape) all.emplace_back(extent, extent);
  std::optional<float> common;
  for (std::size_t i = 0; i < op.axes.size(); ++i) {
    require(std::ranges::count(op.axes, op.axes[i]) == 1 && op.axes[i] >= 0,
            "the axis {} is negative or is listed twice", op.axes[i]);
    Stretch& axis = all[resolve_axis(op.axes[i], shape.rank())];
    const float scale = scales.empty() ? 0 : static_cast<float>(scales[i]);
    axis = {axis.input, scales.empty() ? sizes[i] : scaled_extent(axis.input, scale), scale};
    require(axis.output >= 0 && (axis.input > 0 || axis.output == 0),
            "an extent of {} cannot become {}", axis.input, axis.output);
    if (!common || (op.fit == Fit::kWithin) == (axis.scale < *common)) common = axis.scale;
  }
  for (std::size_t i = 0; op.fit != Fit::kStretch && i < sizes.size(); ++i) {
    Stretch& axis = all[op.axes[i]];
    axis = {axis.input, to_integer(std::round(*common * static_cast<float>(axis.input))), *common};
  }
  return all;
}

/// Calls step(the shape so far, the axis). Those that shrink go first, so that no tensor on the way
/// is larger than both the input and the output. The last axes, which are slow, get the least work.
void for_each_stretched(Shape shape, const std::vector<Stretch>& stretches, auto&& step) {
  for (const bool shrinks : {true, false}) {
    for (int i = 0; i < shape.rank(); ++i) {
      const int axis = shrinks ? i : shape.rank() - 1 - i;
      const Stretch& stretch = stretches[axis];
      if (stretch.is_idle() || shrinks != (stretch.output < stretch.input)) continue;
      step(shape, axis);
      shape[axis] = stretch.output;
    }
  }
}

/// For every element type.
void copy_nearest(const Resample& op, TensorView input, const std::vector<Stretch>& stretches,
                  MutableView output) {
  std::optional<Temporary> held;
  for_each_stretched(input.shape(), stretches, [&](Shape shape, int axis) {
    const Stretch& stretch = stretches[axis];
    const std::int64_t inner = shape.product(axis + 1, shape.rank());
    shape[axis] = stretch.output;
    Temporary next(input.type().with_shape(shape));
    const TensorView from = held ? TensorView(held->view()) : input;
    std::vector<std::int64_t> nearest(stretch.output);
    for (std::int64_t i = 0; i < stretch.output; ++i) nearest[i] = op.spacing.nearest(stretch, i);
    std::int64_t at = 0;
    for (std::int64_t line = 0; line < shape.product(0, axis); ++line) {
      for (const std::int64_t index : nearest) {
        copy_run(from, (line * stretch.input + index) * inner, next.view(), at, inner);
        at += inner;
      }
    }
    held = std::move(next);
  });
  copy_run(held ? TensorView(held->view()) : input, 0, output, 0, output.shape().elements());
}

/// The inputs that each output of one axis weighs. One that lies outside a crop has none.
class AxisFilter {
 public:
  struct Tap {
    std::int64_t input;
    double weight;
  };

  AxisFilter(const Resample& op, const Stretch& axis) {
    for (std::int64_t index = 0; index < axis.output; ++index) {
      const double position = op.spacing.position(axis, index);
      const bool is_inside = op.spacing.coordinates != Coordinates::kCrop ||
                             (position >= 0 && position <= static_cast<double>(axis.input - 1));
      if (is_inside && op.interpolation == Interpolation::kNearest) {
        taps_.push_back({op.spacing.nearest(axis, index), 1});
      } else if (is_inside) {
        add_taps(op, axis, position);
      }
      starts_.push_back(taps_.size());
    }
  }

  [[nodiscard]] std::span<const Tap> of(std::int64_t index) const {
    return std::span(taps_).subspan(starts_[index], starts_[index + 1] - starts_[index]);
  }

 private:
  void add_taps(const Resample& op, const Stretch& axis, double position) {
    const bool is_cubic = op.interpolation == Interpolation::kCubic;
    const double narrowing = op.antialias ? std::min(axis.scale, 1.0F) : 1;
    const double reach = (is_cubic ? 2 : 1) / narrowing;
    double total = 0;
    for (std::int64_t input = to_integer(std::ceil(position - reach));
         static_cast<double>(input) < position + reach; ++input) {
      const std::int64_t inside = std::clamp<std::int64_t>(input, 0, axis.input - 1);
      const double distance = std::abs(static_cast<double>(input) - position) * narrowing;
      const double weight = is_cubic ? cubic_weight(distance, op.cubic_slope) : 1 - distance;
      // A weight of zero must not turn an infinity into NaN.
      if (weight == 0 || (op.excludes_outside && inside != input)) continue;
      taps_.push_back({inside, weight});
      total += weight;
    }
    for (Tap& tap : std::span(taps_).subspan(starts_.back())) tap.weight /= total;
  }

  std::vector<Tap> taps_;
  std::vector<std::size_t> starts_{0};
};

template <class T>
void filter_axis(const Resample& op, const T* from, const Shape& shape, int axis,
                 const Stretch& stretch, T* to) {
  const AxisFilter filter(op, stretch);
  const std::int64_t outer = shape.product(0, axis);
  const std::int64_t inner = shape.product(axis + 1, shape.rank());
  for (std::int64_t line = 0; line < outer; ++line, from += stretch.input * inner) {
    for (std::int64_t index = 0; index < stretch.output; ++index, to += inner) {
      const std::span<const AxisFilter::Tap> taps = filter.of(index);
      T sum = taps.empty() ? op.outside : 0;
      if (inner == 1) {
        for (const auto& [input, weight] : taps) sum += from[input] * static_cast<T>(weight);
        *to = sum;
        continue;
      }
      std::fill_n(to, inner, sum);
      for (const auto& [input, weight] : taps) {
        add_scaled(from + input * inner, static_cast<T>(weight), inner, to);
      }
    }
  }
}

template <class T>
void filter_axes(const Resample& op, std::span<const T> values, const Shape& input,
                 const std::vector<Stretch>& stretches, std::span<T> results) {
  auto left = std::ranges::count_if(stretches, std::not_fn(&Stretch::is_idle));
  if (left == 0) std::ranges::copy(values, results.begin());
  std::vector<T> held;
  for_each_stretched(input, stretches, [&](const Shape& shape, int axis) {
    const Stretch& stretch = stretches[axis];
    std::vector<T> next(--left == 0 ? 0 : shape.elements() / stretch.input * stretch.output);
    filter_axis(op, values.data(), shape, axis, stretch, left == 0 ? results.data() : next.data());
    values = held = std::move(next);
  });
}

}  // namespace

std::string_view to_string(Interpolation interpolation) {
  return std::array{"nearest", "linear", "cubic"}.at(static_cast<std::size_t>(interpolation));
}

std::string_view to_string(Fit fit) {
  return std::array{"stretch", "within", "cover"}.at(static_cast<std::size_t>(fit));
}

double cubic_weight(double distance, double slope) {
  const double d = std::abs(distance);
  if (d < 1) return ((slope + 2) * d - (slope + 3)) * d * d + 1;
  return d < 2 ? slope * (d - 1) * (d - 2) * (d - 2) : 0;
}

void Resample::infer(InferContext& context) const {
  expect_arity(context, 1, 4);
  expect_output_like(context, 0);
  const bool crops = spacing.coordinates == Coordinates::kCrop;
  if (crops || interpolation != Interpolation::kNearest) expect_numeric(context, 0);
  require(!context.type(0).quant.per_axis, "the input has a scale for each channel");
  if (context.has(3)) {
    require(crops, "only a crop has a region");
    expect_float(context, 3);
    if (context.shape(3).elements() > 0) expect_elements(context, 3, 2 * std::ssize(axes));
  }
  const auto is_given = [&](std::size_t i) {
    return context.has(i) && context.shape(i).elements() > 0;
  };
  if (is_given(1)) expect_float(context, 1);
  Shape shape;
  for (const Stretch& axis :
       stretches_of(*this, context.shape(0),
                    is_given(1) ? read_reals(context.data(1)) : std::vector<double>(),
                    is_given(2) ? context.integers(2) : std::vector<std::int64_t>())) {
    shape.push_back(axis.output);
  }
  context.set_shape(0, shape);
}

void Resample::eval(const EvalContext& context) const {
  const auto is_given = [&](std::size_t i) {
    return context.has(i) && context.input(i).size() > 0;
  };
  const TensorView input = context.input(0);
  const MutableView output = context.output();
  std::vector<Stretch> stretches = stretches_of(
      *this, input.shape(), is_given(1) ? read_reals(context.input(1)) : std::vector<double>(),
      is_given(2) ? read_integers(context.input(2)) : std::vector<std::int64_t>());
  if (is_given(3)) {
    const std::vector<double> region = read_reals(context.input(3));
    for (std::size_t i = 0; i < axes.size(); ++i) {
      stretches[axes[i]].start = static_cast<float>(region[i]);
      stretches[axes[i]].end = static_cast<float>(region[axes.size() + i]);
    }
  }
  if (interpolation == Interpolation::kNearest && spacing.coordinates != Coordinates::kCrop &&
      input.type().same_encoding(output.type())) {
    copy_nearest(*this, input, stretches, output);
  } else if (input.dtype() == DType::kFloat32) {
    filter_axes(*this, input.as<float>(), input.shape(), stretches, output.as<float>());
  } else {
    std::vector<double> results(output.size());
    filter_axes<double>(*this, read_reals(input), input.shape(), stretches, results);
    write_reals(output, results);
  }
}

}  // namespace neurun::core::ops
