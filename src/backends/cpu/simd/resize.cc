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

}  // namespace

void add_resize(Kernels& kernels) {
  kernels.resize = {
      .blend_pixels = blend_pixels, .blend_rows = blend_rows, .blend_rows_8_bit = blend_rows_8_bit};
}

}  // namespace neurun::core::simd::NEURUN_SIMD
