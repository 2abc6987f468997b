#include "ops/detection/regions.h"

#include <algorithm>
#include <cmath>

#include "base/checked.h"
#include "base/error.h"
#include "base/rounding.h"
#include "ops/detection/boxes.h"
#include "ops/support/numbers.h"

namespace neurun::core::ops {
namespace {

void infer_regions(const RegionGrid& grid, InferContext& context) {
  context.expect_inputs(3);
  context.expect_outputs(1);
  expect_reals(context, {0, 1}, 1);
  context.expect_rank(0, 4);
  context.expect_rank(1, 2);
  const std::int64_t regions = context.shape(1)[0];
  context.expect_shape(1, {regions, Box::kCoordinates});
  expect_batch_of_each(context, 2, regions);
  require(context.shape(0).elements() > 0, "the maps {} are empty", context.shape(0));
  require(grid.height > 0 && grid.width > 0 && grid.stride_y > 0 && grid.stride_x > 0,
          "the {} x {} bins and the strides {} and {} must be positive", grid.height, grid.width,
          grid.stride_y, grid.stride_x);
  context.set_shape(0, {regions, grid.height, grid.width, context.shape(0)[3]});
}

/// A pixel along one axis, and how much it counts.
struct RegionTap {
  std::size_t pixel;
  float weight;
};
using RegionTaps = std::vector<RegionTap>;

/// One side of a region, in the pixels of a map that is `size` long.
struct RegionSide {
  float start;
  float end;
  std::int32_t bins;
  std::int64_t size;
};

std::vector<RegionTaps> bilinear_taps(const RoiAlign& op, const RegionSide& side,
                                      std::int32_t samples) {
  const float length =
      op.allows_small ? side.end - side.start : std::max(side.end - side.start, 1.0F);
  const float step = length / static_cast<float>(side.bins);
  const auto count = samples > 0 ? samples : static_cast<std::int64_t>(std::ceil(step));
  const float apart = 1 / static_cast<float>(std::max<std::int64_t>(count, 1));
  const float share = op.takes_max ? 1 : apart;
  const auto last = static_cast<std::size_t>(side.size - 1);
  std::vector<RegionTaps> bins(side.bins);
  for (std::size_t bin = 0; bin < bins.size(); ++bin) {
    for (std::int64_t sample = 0; sample < count; ++sample) {
      const float within = (static_cast<float>(sample) + 0.5F) * apart;
      const float wanted = side.start + (static_cast<float>(bin) + within) * step;
      if (op.grid.allows_outside && (wanted < -1 || wanted > static_cast<float>(side.size))) {
        // Its zero matters only to a maximum, and then once.
        if (op.takes_max && (bins[bin].empty() || bins[bin].back().weight != 0))
          bins[bin].push_back({0, 0});
        continue;
      }
      const float place = std::clamp(wanted, 0.0F, static_cast<float>(last));
      const auto pixel = static_cast<std::size_t>(place);
      const float past = place - std::floor(place);
      bins[bin].push_back({std::min(pixel, last), (1 - past) * share});
      bins[bin].push_back({std::min(pixel + 1, last), past * share});
    }
  }
  return bins;
}

std::vector<RegionTaps> covering_taps(const RegionSide& side) {
  const std::int64_t first = std::llround(side.start);
  const std::int64_t length = std::max<std::int64_t>(std::llround(side.end) - first + 1, 1);
  std::vector<RegionTaps> bins(side.bins);
  for (std::int64_t bin = 0; bin < side.bins; ++bin) {
    const std::int64_t end = first + ceil_div(checked_mul(length, bin + 1), side.bins);
    for (auto pixel = std::max<std::int64_t>(first + length * bin / side.bins, 0);
         pixel < std::min(end, side.size); ++pixel) {
      bins[bin].push_back({static_cast<std::size_t>(pixel), 1});
    }
  }
  return bins;
}

using TapsOfSide = FunctionRef<std::vector<RegionTaps>(const RegionSide& side, bool vertical)>;

bool is_near(const RegionGrid& grid, const RegionSide& side) {
  constexpr float kFarthest = 1 << 20;  // Which bounds the number of samples.
  return grid.allows_outside ? std::abs(side.start) < kFarthest && std::abs(side.end) < kFarthest
                             : side.start >= 0 && side.end <= static_cast<float>(side.size);
}

/// Gives each bin the sum or the largest of its weighted pixels, or zero if it has none.
void pool_regions(const RegionGrid& grid, const EvalContext& context, TapsOfSide taps_of,
                  bool takes_max) {
  const Shape& shape = context.input(0).shape();
  const std::size_t channels = shape[3];
  const Floats maps(context.input(0));
  const Floats regions(context.input(1));
  std::vector<float> result(context.output().size());
  float* out = result.data();
  const auto pool_bin = [&](std::size_t map, const RegionTaps& rows, const RegionTaps& columns) {
    bool first = true;
    for (const RegionTap& y : rows) {
      for (const RegionTap& x : columns) {
        const auto pixel = maps.row((map * shape[1] + y.pixel) * shape[2] + x.pixel, channels);
        const float weight = y.weight * x.weight;
        if (!takes_max) add_scaled(pixel.data(), weight, shape[3], out);
        for (std::size_t c = 0; takes_max && c < channels; ++c) {
          out[c] = first ? pixel[c] * weight : maximum(out[c], pixel[c] * weight);
        }
        first = false;
      }
    }
    out += channels;
  };
  for (std::size_t i = 0; i < context.input(2).size(); ++i) {
    const std::size_t map = batch_at(context.input(2), i, shape[0]);
    const Box box = grid.allows_outside ? Box::at(regions, i) : Box::ordered_at(regions, i);
    const RegionSide y{box.y1 / grid.stride_y, box.y2 / grid.stride_y, grid.height, shape[1]};
    const RegionSide x{box.x1 / grid.stride_x, box.x2 / grid.stride_x, grid.width, shape[2]};
    require(is_near(grid, y) && is_near(grid, x),
            "region {} reaches from ({}, {}) to ({}, {}), outside the maps {}", i, x.start, y.start,
            x.end, y.end, shape);
    const std::vector<RegionTaps> column_bins = taps_of(x, false);
    for (const RegionTaps& rows : taps_of(y, true)) {
      for (const RegionTaps& columns : column_bins) pool_bin(map, rows, columns);
    }
  }
  write_floats(context.output(), result);
}

struct Peak {
  float x;
  float y;
  float score;
};

/// The extremum of the second-order expansion of at(dx, dy) about (0, 0), at most 1.5 away each
/// way. Where the curvature is within `tolerance` of flat, that is (0, 0) itself.
Peak refine_peak(FunctionRef<float(int dx, int dy)> at, float tolerance) {
  const float slope_x = (at(1, 0) - at(-1, 0)) / 2;
  const float slope_y = (at(0, 1) - at(0, -1)) / 2;
  const float xx = at(-1, 0) - 2 * at(0, 0) + at(1, 0);
  const float yy = at(0, -1) - 2 * at(0, 0) + at(0, 1);
  const float xy = (at(1, 1) - at(-1, 1) - at(1, -1) + at(-1, -1)) / 4;
  const float determinant = xx * yy - xy * xy;
  if (std::abs(determinant) < tolerance * (1 + xx * yy)) return {0, 0, at(0, 0)};
  float x = (xy * slope_y - yy * slope_x) / determinant;
  float y = (xy * slope_x - xx * slope_y) / determinant;
  const float shrink = std::min(1.0F, 1.5F / std::max(std::abs(x), std::abs(y)));
  x *= shrink;
  y *= shrink;
  return {x, y, at(0, 0) + slope_x * x + slope_y * y + (xx * x * x + yy * y * y) / 2 + xy * x * y};
}

/// The peak of a square map whose pixels lie `pitch` apart, with x and y as shares of its size.
Peak find_peak(const float* map, std::int64_t size, std::int64_t pitch, float tolerance) {
  std::int64_t best = 0;
  for (std::int64_t i = 1; i < size * size; ++i) {
    if (map[i * pitch] > map[best * pitch]) best = i;
  }
  const std::int64_t row = best / size;
  const std::int64_t column = best % size;
  const auto mirror = [&](std::int64_t i) { return i < size ? std::abs(i) : size - 2; };
  const Peak peak = refine_peak(
      [&](int dx, int dy) { return map[(mirror(row + dy) * size + mirror(column + dx)) * pitch]; },
      tolerance);
  const auto share = [&](std::int64_t pixel, float offset) {
    return (static_cast<float>(pixel) + offset + 0.5F) / static_cast<float>(size);
  };
  return {share(column, peak.x), share(row, peak.y), peak.score};
}

}  // namespace

void RoiAlign::infer(InferContext& context) const {
  require(std::min(samples_y, samples_x) >= 0 && std::max(samples_y, samples_x) <= kMaxSamples,
          "a bin cannot have {} x {} samples; the most is {} each way", samples_y, samples_x,
          kMaxSamples);
  infer_regions(grid, context);
}

void RoiAlign::eval(const EvalContext& context) const {
  const auto taps_of = [&](const RegionSide& side, bool vertical) {
    return bilinear_taps(*this, side, vertical ? samples_y : samples_x);
  };
  pool_regions(grid, context, taps_of, takes_max);
}

void RoiMaxPool::infer(InferContext& context) const { infer_regions(grid, context); }

void RoiMaxPool::eval(const EvalContext& context) const {
  const auto taps_of = [](const RegionSide& side, bool) { return covering_taps(side); };
  pool_regions(grid, context, taps_of, true);
}

void HeatmapPeaks::infer(InferContext& context) {
  context.expect_inputs(2);
  context.expect_outputs(2);
  expect_reals(context, {0, 1}, 2);
  context.expect_rank(0, 4);
  const Shape& maps = context.shape(0);
  require(maps[1] == maps[2] && maps[1] >= 2, "the maps {} must be square and at least 2 x 2",
          maps);
  context.expect_shape(1, {maps[0], Box::kCoordinates});
  context.set_shape(0, {maps[0], maps[3]});
  context.set_shape(1, {maps[0], maps[3], 2});
}

void HeatmapPeaks::eval(const EvalContext& context) {
  const Shape& shape = context.input(0).shape();
  const float tolerance = context.input(0).dtype() == DType::kFloat16 ? 1e-3F : 1e-5F;
  const Floats maps(context.input(0));
  const Floats regions(context.input(1));
  std::vector<float> scores;
  std::vector<float> places;
  for (std::int64_t i = 0; i < shape[0]; ++i) {
    const Box box = Box::ordered_at(regions, i);
    for (std::int64_t point = 0; point < shape[3]; ++point) {
      const float* map = maps.row(i, shape.product(1, 4)).data() + point;
      const Peak peak = find_peak(map, shape[1], shape[3], tolerance);
      scores.push_back(peak.score);
      places.insert(places.end(), {box.x1 + peak.x * box.width(), box.y1 + peak.y * box.height()});
    }
  }
  write_floats(context.output(0), scores);
  write_floats(context.output(1), places);
}

}  // namespace neurun::core::ops
