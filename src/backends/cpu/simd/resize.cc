#include "backends/cpu/simd/finish.h"

namespace neurun::core::simd::NEURUN_SIMD {
namespace {

HWY_INLINE Floats blend(Floats a, Floats b, Floats weight) { return a + (b - a) * weight; }

void blend_pixels(const float* row, const Index* lows, const Index* highs, const float* weights,
                  Index pixels, Index channels, float* out) {
  if (channels <= kLanes) {
    for (Index x = 0; x < pixels; ++x, out += channels)
      store(
          blend(load(row + lows[x] * channels), load(row + highs[x] * channels), splat(weights[x])),
          out);
    return;
  }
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

/// A weight of zero must not turn an infinity into NaN.
HWY_INLINE Floats weighted_sum(auto read, const Pack<Floats, 4>& weights) {
  const auto terms = pack_of<4>([&](Index i) NEURUN_ALWAYS_INLINE {
    return hn::IfThenZeroElse(weights[i] == splat(0), read(i) * weights[i]);
  });
  return (terms[0] + terms[1]) + (terms[2] + terms[3]);
}

/// Places and weights are found for a vector of points at once. Then each takes its channels, or if
/// those are few, each channel is gathered for all the points.
void sample_grid(const GridPoints& given) {
  const GridPoints points = given;
  const Index channels = points.channels;
  // A gather wants the index of an element.
  const Floats spread = splat(channels < kLanes ? static_cast<float>(channels) : 1);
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
      store(hn::ConvertTo(kI32, pixel * spread), &pixels[kI * kLanes]);
      store(y.weights[kI / 2] * x.weights[kI % 2], &weights[kI * kLanes]);
    });
    float* out = points.out + first * channels;
    for (Index c = 0; channels < kLanes && c < channels; ++c) {
      const Floats samples = weighted_sum(
          [&](Index corner) NEURUN_ALWAYS_INLINE {
            return hn::GatherIndex(kF32, points.image + c, load_ints(&pixels[corner * kLanes]));
          },
          pack_of<4>([&](Index corner)
                         NEURUN_ALWAYS_INLINE { return load(&weights[corner * kLanes]); }));
      store(samples, staged.items);
      for (Index i = 0; i < count; ++i) out[i * channels + c] = staged[i];
    }
    for (Index i = 0; channels >= kLanes && i < count; ++i, out += channels) {
      const auto corners = pack_of<4>([&](Index corner) NEURUN_ALWAYS_INLINE {
        return points.image + pixels[corner * kLanes + i] * channels;
      });
      const auto shares = pack_of<4>(
          [&](Index corner) NEURUN_ALWAYS_INLINE { return splat(weights[corner * kLanes + i]); });
      map_to_floats(channels, reinterpret_cast<std::byte*>(out), [&](Index c) NEURUN_ALWAYS_INLINE {
        return weighted_sum(
            [&](Index corner) NEURUN_ALWAYS_INLINE { return load(corners[corner] + c); }, shares);
      });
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
