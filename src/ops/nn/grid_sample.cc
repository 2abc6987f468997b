#include "ops/nn/grid_sample.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "base/error.h"
#include "ops/support/checks.h"
#include "ops/support/floats.h"
#include "ops/support/numbers.h"

namespace neurun::core::ops {
namespace {

struct GridTap {
  std::int64_t pixel;
  double weight;
};

/// In the grid's own precision, because which pixel is the nearest depends on how that rounds.
template <class T>
double pixel_position(GridUnits units, T coordinate, T extent) {
  T position = coordinate;
  if (units == GridUnits::kEdges) position = ((coordinate + 1) * extent - 1) / 2;
  if (units == GridUnits::kCentres) position = (coordinate + 1) / 2 * (extent - 1);
  return position > -GridSample::kFarthest ? std::min<T>(position, GridSample::kFarthest)
                                           : -GridSample::kFarthest;
}

/// The pixel that stands for any index, or -1 for zeros.
std::int64_t surrounded(const GridSample& op, std::int64_t index, std::int64_t extent) {
  if (index >= 0 && index < extent) return index;
  if (op.surround == Surround::kZeros) return -1;
  if (op.surround == Surround::kBorder || extent == 1) return index < 0 ? 0 : extent - 1;
  const std::int64_t repeats = op.units == GridUnits::kEdges ? 1 : 0;
  const std::int64_t period = 2 * (extent - 1 + repeats);
  const std::int64_t phase = (index % period + period) % period;
  return phase < extent ? phase : period - repeats - phase;
}

/// Takes each of `taps` along one more axis.
void extend_taps(const GridSample& op, double position, std::int64_t extent,
                 const std::vector<GridTap>& taps, std::vector<GridTap>& extended) {
  constexpr double kSlope = -0.75;
  if (op.interpolation == Interpolation::kNearest) position = std::nearbyint(position);
  const bool is_cubic = op.interpolation == Interpolation::kCubic;
  const std::int64_t below = to_integer(std::floor(position));
  extended.clear();
  for (std::int64_t index = below - (is_cubic ? 1 : 0); index <= below + (is_cubic ? 2 : 1);
       ++index) {
    const double distance = std::abs(static_cast<double>(index) - position);
    const double weight = is_cubic ? cubic_weight(distance, kSlope) : 1 - distance;
    const std::int64_t pixel = surrounded(op, index, extent);
    // A weight of zero must not turn an infinity into NaN.
    if (pixel < 0 || weight == 0) continue;
    for (const GridTap& tap : taps)
      extended.push_back({tap.pixel * extent + pixel, tap.weight * weight});
  }
}

}  // namespace

std::string_view to_string(Surround surround) {
  return std::array{"zeros", "border", "reflection"}.at(static_cast<std::size_t>(surround));
}

std::string_view to_string(GridUnits units) {
  return std::array{"edges", "centres", "pixels"}.at(static_cast<std::size_t>(units));
}

void GridSample::infer(InferContext& context) const {
  constexpr int kMostAxes = 4;
  expect_arity(context, 2);
  expect_numeric(context, 0);
  expect_float(context, 1);
  expect_output_like(context, 0);
  expect_rank_at_least(context, 0, 3);
  expect_rank_at_least(context, 1, 2);
  const Shape& image = context.shape(0);
  Shape shape = context.shape(1);
  require(shape[0] == image[0] && shape.last() == image.rank() - 2,
          "the grid {} does not fit the image {}", shape, image);
  require(shape.last() <= kMostAxes && image.product(1, image.rank() - 1) > 0,
          "the image {} has no pixels, or over {} axes of them", image, kMostAxes);
  shape[shape.rank() - 1] = image.last();
  context.set_shape(0, shape);
}

void GridSample::eval(const EvalContext& context) const {
  const Shape& image = context.input(0).shape();
  const std::vector<double> values = read_reals(context.input(0));
  const std::vector<double> grid = read_reals(context.input(1));
  const bool is_double = context.input(1).dtype() == DType::kFloat64;
  const int axes = image.rank() - 2;
  const std::int64_t channels = image.last();
  const std::int64_t points = std::ssize(grid) / axes;
  std::vector<double> results(context.output().size());
  std::vector<GridTap> taps;
  std::vector<GridTap> extended;
  for (std::int64_t point = 0; point < points; ++point) {
    taps.assign(1, {point / (points / image[0]), 1});
    for (int axis = 1; axis <= axes; ++axis) {
      const double coordinate = grid[(point + 1) * axes - axis];
      const double position =
          is_double ? pixel_position(units, coordinate, static_cast<double>(image[axis]))
                    : pixel_position(units, static_cast<float>(coordinate),
                                     static_cast<float>(image[axis]));
      extend_taps(*this, position, image[axis], taps, extended);
      taps.swap(extended);
    }
    for (const GridTap& tap : taps) {
      add_scaled(values.data() + tap.pixel * channels, tap.weight, channels,
                 results.data() + point * channels);
    }
  }
  write_reals(context.output(), results);
}

}  // namespace neurun::core::ops
