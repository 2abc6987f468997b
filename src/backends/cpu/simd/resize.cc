#include "backends/cpu/simd/finish.h"

namespace neurun::core::simd::NEURUN_SIMD {
namespace {

HWY_INLINE Floats blend(Floats a, Floats b, Floats weight) { return a + (b - a) * weight; }

void blend_pixels(const float* row, const Index* lows, const Index* highs, const float* weights,
                  Index pixels, Index channels, float* out) {
  for (Index x = 0; x < pixels; ++x, out += channels) {
    const float* low = row + lows[x] * channels;
    const float* high = row + highs[x] * channels;
    const Floats weight = splat(weights[x]);
    for (Index c = 0; c < channels; c += kLanes) {
      store(blend(load(low + c), load(high + c), weight), out + c);
    }
  }
}

void blend_rows(const Blend& given) {
  const Blend rows = given;  // A copy, which no store can change.
  map_to_floats(rows.count, rows.out, [&](Index i) NEURUN_ALWAYS_INLINE {
    return blend(load(rows.a + i), load(rows.b + i), splat(rows.weight));
  });
}

void blend_rows_8_bit(const Blend& given, float scale, const Finish& given_finish) {
  const Blend rows = given;
  const Finish finish = given_finish;
  map_to_bytes(rows.count, rows.out, finish, [&](Index i) NEURUN_ALWAYS_INLINE {
    return blend(load(rows.a + i), load(rows.b + i), splat(rows.weight)) * splat(scale);
  });
}

/// The two pixels around each lane's coordinate. One outside the image has a weight of zero.
struct Neighbours {
  HWY_INLINE Neighbours(Floats coordinate, const GridAxis& axis) {
    const Floats wanted =
        (coordinate + splat(axis.before)) * splat(axis.factor) + splat(axis.after);
    const Floats place = hn::IfThenElse(wanted > splat(axis.lowest),
                                        hn::Min(wanted, splat(axis.highest)), splat(axis.lowest));
    const Floats whole = hn::ConvertTo(kF32, hn::ConvertTo(kI32, place));
    pixels[0] = whole - hn::IfThenElseZero(whole > place, splat(1));
    pixels[1] = pixels[0] + splat(1);
    weights[1] = place - pixels[0];
    weights[0] = splat(1) - weights[1];
    for (Index i = 0; i < 2; ++i) {
      const auto is_inside = hn::And(pixels[i] > splat(-1), pixels[i] < splat(axis.extent));
      pixels[i] = hn::IfThenElseZero(is_inside, pixels[i]);
      weights[i] = hn::IfThenElseZero(is_inside, weights[i]);
    }
  }

  Pack<Floats, 2> pixels;
  Pack<Floats, 2> weights;
};

/// Places and weights are found for a vector of points at once, and then each takes its channels.
void sample_grid(const GridPoints& given) {
  const GridPoints points = given;
  const Index channels = points.channels;
  for (Index first = 0; first < points.count; first += kLanes) {
    const Index count = lesser(kLanes, points.count - first);
    const float* grid = points.grid + 2 * first;
    Pack<float, 2 * kLanes> staged;
    if (count < kLanes) {
      for (Index i = 0; i < 2 * kLanes; ++i) staged[i] = i < 2 * count ? grid[i] : 0;
      grid = staged.items;
    }
    const Neighbours x(hn::ConcatEven(kF32, load(grid + kLanes), load(grid)), points.x);
    const Neighbours y(hn::ConcatOdd(kF32, load(grid + kLanes), load(grid)), points.y);
    Pack<std::int32_t, 4 * kLanes> pixels;
    Pack<float, 4 * kLanes> weights;
    unrolled<4>([&]<Index kI>() NEURUN_ALWAYS_INLINE {
      const Floats pixel = y.pixels[kI / 2] * splat(points.x.extent) + x.pixels[kI % 2];
      store(hn::ConvertTo(kI32, pixel), &pixels[kI * kLanes]);
      store(y.weights[kI / 2] * x.weights[kI % 2], &weights[kI * kLanes]);
    });
    for (Index i = 0; i < count; ++i) {
      float* out = points.out + (first + i) * channels;
      const auto corners = pack_of<4>([&](Index corner) NEURUN_ALWAYS_INLINE {
        return points.image + pixels[corner * kLanes + i] * channels;
      });
      // A weight of zero must not turn an infinity into NaN.
      const auto weighted = [](Floats value, Floats weight) NEURUN_ALWAYS_INLINE {
        return hn::IfThenZeroElse(weight == splat(0), value * weight);
      };
      const auto shares = pack_of<4>(
          [&](Index corner) NEURUN_ALWAYS_INLINE { return splat(weights[corner * kLanes + i]); });
      const auto blended = [&](auto read) NEURUN_ALWAYS_INLINE {
        return (weighted(read(corners[0]), shares[0]) + weighted(read(corners[1]), shares[1])) +
               (weighted(read(corners[2]), shares[2]) + weighted(read(corners[3]), shares[3]));
      };
      if (channels >= kLanes) {
        map_to_floats(channels, reinterpret_cast<std::byte*>(out),
                      [&](Index c) NEURUN_ALWAYS_INLINE {
                        return blended([c](const float* pixel)
                                           NEURUN_ALWAYS_INLINE { return load(pixel + c); });
                      });
        continue;
      }
      for (Index c = 0; c < channels; ++c) {
        out[c] = hn::GetLane(
            blended([c](const float* pixel) NEURUN_ALWAYS_INLINE { return splat(pixel[c]); }));
      }
    }
  }
}

}  // namespace

void add_resize(Kernels& kernels) {
  kernels.resize = {.blend_pixels = blend_pixels,
                    .blend_rows = blend_rows,
                    .blend_rows_8_bit = blend_rows_8_bit,
                    .sample_grid = sample_grid};
}

}  // namespace neurun::core::simd::NEURUN_SIMD
