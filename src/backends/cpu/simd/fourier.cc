#include "backends/cpu/simd/vector.h"

namespace neurun::core::simd::NEURUN_SIMD {
namespace {

constexpr Index kSignals = kLanes / 2;
constexpr hn::Rebind<float, decltype(kF64)> kOnePerSignal;

struct Complexes {
  Doubles real;
  Doubles imaginary;

  HWY_INLINE static Complexes at(const double* work, Index index) {
    return {hn::LoadU(kF64, work + index * kLanes),
            hn::LoadU(kF64, work + index * kLanes + kSignals)};
  }
  HWY_INLINE void put(double* work, Index index) const {
    hn::StoreU(real, kF64, work + index * kLanes);
    hn::StoreU(imaginary, kF64, work + index * kLanes + kSignals);
  }
  HWY_INLINE Complexes operator+(const Complexes& other) const {
    return {real + other.real, imaginary + other.imaginary};
  }
  HWY_INLINE Complexes operator-(const Complexes& other) const {
    return {real - other.real, imaginary - other.imaginary};
  }
  [[nodiscard]] HWY_INLINE Complexes times(const double* root) const {
    const Doubles cosine = hn::Set(kF64, root[0]);
    const Doubles sine = hn::Set(kF64, root[1]);
    return {hn::NegMulAdd(imaginary, sine, real * cosine),
            hn::MulAdd(real, sine, imaginary * cosine)};
  }
};

/// Makes one transform of kFactor neighbouring ones, of `part` values each.
template <Index kFactor>
void join_odd(const FourierBlock& block, double* work, Index part) {
  // exp(-pi i turn / half), for a turn below 2 * half.
  const auto root = [&](Index turn) NEURUN_ALWAYS_INLINE { return block.roots + 2 * turn; };
  const Index step = 2 * block.half / kFactor;
  const Index fine_step = step / part;
  for (Index k = 0; k < part; ++k) {
    const auto turned = [&](Index j) NEURUN_ALWAYS_INLINE {
      return Complexes::at(work, j * part + k).times(root(j * k * fine_step));
    };
    const Complexes first = Complexes::at(work, k);
    Complexes total = first;
    Pack<Complexes, kFactor / 2> sums;
    Pack<Complexes, kFactor / 2> differences;
    for (Index j = 1; j <= kFactor / 2; ++j) {
      const Complexes a = turned(j);
      const Complexes b = turned(kFactor - j);
      sums[j - 1] = a + b;
      differences[j - 1] = a - b;
      total = total + sums[j - 1];
    }
    total.put(work, k);
    for (Index bin = 1; bin <= kFactor / 2; ++bin) {
      Complexes even = first;
      Complexes odd{hn::Zero(kF64), hn::Zero(kF64)};
      for (Index j = 1; j <= kFactor / 2; ++j) {
        const double* turn = root(j * bin % kFactor * step);
        const Doubles cosine = hn::Set(kF64, turn[0]);
        const Doubles sine = hn::Set(kF64, turn[1]);
        even = {hn::MulAdd(sums[j - 1].real, cosine, even.real),
                hn::MulAdd(sums[j - 1].imaginary, cosine, even.imaginary)};
        odd = {hn::NegMulAdd(differences[j - 1].imaginary, sine, odd.real),
               hn::MulAdd(differences[j - 1].real, sine, odd.imaginary)};
      }
      (even + odd).put(work, bin * part + k);
      (even - odd).put(work, (kFactor - bin) * part + k);
    }
  }
}

template <Index kFactor, Index... kLarger>
void transform_odd(const FourierBlock& block, Index first, Index count) {
  if (count % kFactor != 0) {
    if constexpr (sizeof...(kLarger) > 0) transform_odd<kLarger...>(block, first, count);
    return;
  }
  const Index part = count / kFactor;
  for (Index j = 0; part > 1 && j < kFactor; ++j) {
    transform_odd<kFactor, kLarger...>(block, first + j * part, part);
  }
  join_odd<kFactor>(block, block.work + first * kLanes, part);
}

/// `count` values from `first` on, in reversed order. Halving first keeps the work in the cache.
void transform_range(const FourierBlock& block, Index first, Index count) {
  if (count % 2 != 0) return transform_odd<3, 5, 7, 11, 13>(block, first, count);
  const auto join = [&](Index start, Index half) NEURUN_ALWAYS_INLINE {
    const Index step = 2 * block.half / half;
    double* work = block.work + start * kLanes;
    for (Index k = 0; k < half; ++k) {
      const Complexes even = Complexes::at(work, k);
      const Complexes odd = Complexes::at(work, half + k).times(block.roots + k * step);
      (even + odd).put(work, k);
      (even - odd).put(work, half + k);
    }
  };
  if (count > 4) {
    transform_range(block, first, count / 2);
    transform_range(block, first + count / 2, count / 2);
  } else if (count == 4) {
    join(first, 1);
    join(first + 2, 1);
  }
  join(first, count / 2);
}

/// Even and odd samples go through one transform of half the length, as real and imaginary parts.
void fourier(const FourierBlock& given) {
  const FourierBlock block = given;  // A copy, which no store can change.
  const auto sample = [&](Index i) NEURUN_ALWAYS_INLINE {
    const Doubles value =
        hn::PromoteTo(kF64, hn::LoadU(kOnePerSignal, block.samples + i * kSignals));
    return block.window != nullptr ? value * hn::Set(kF64, block.window[i]) : value;
  };
  for (Index i = 0; i < block.half; ++i) {
    Complexes{sample(2 * i), sample(2 * i + 1)}.put(block.work, block.reversed[i]);
  }
  transform_range(block, 0, block.half);
  for (Index k = 0; k <= block.half; ++k) {
    const Complexes own = Complexes::at(block.work, k < block.half ? k : 0);
    const Complexes mirror = Complexes::at(block.work, k > 0 ? block.half - k : 0);
    const Complexes even{own.real + mirror.real, own.imaginary - mirror.imaginary};
    const Complexes odd{own.imaginary + mirror.imaginary, mirror.real - own.real};
    const Complexes twice = even + odd.times(block.roots + 2 * k);
    const auto store_half = [&](Doubles value, Index index) NEURUN_ALWAYS_INLINE {
      hn::StoreU(hn::DemoteTo(kOnePerSignal, value * hn::Set(kF64, 0.5)), kOnePerSignal,
                 block.bins + index * kSignals);
    };
    store_half(twice.real, 2 * k);
    store_half(twice.imaginary, 2 * k + 1);
  }
}

}  // namespace

void add_fourier(Kernels& kernels) { kernels.fourier = fourier; }

}  // namespace neurun::core::simd::NEURUN_SIMD
