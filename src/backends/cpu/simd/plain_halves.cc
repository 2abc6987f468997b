#include <numbers>

#include "backends/cpu/simd/float_steps.h"
#include "backends/cpu/simd/halves.h"
#include "backends/cpu/simd/plain_loops.h"
#include "backends/cpu/simd/row_ends.h"

#if HWY_ARCH_ARM || defined(__F16C__)
#define NEURUN_CONVERSION HWY_INLINE
#else
#define NEURUN_CONVERSION HWY_NOINLINE  // Without instructions of their own, they are long.
#endif

namespace neurun::core::simd::NEURUN_SIMD {
namespace {

NEURUN_CONVERSION Floats halves_at(const std::byte* row, Index column) {
  return Float16::widen(row + 2 * column);
}

NEURUN_CONVERSION void put_halves(Floats value, std::byte* row, Index column) {
  Float16::write(value, row + 2 * column);
}

/// The last vector is computed first, so that `value` may read the row that is being written.
HWY_INLINE void map_to_halves(Index columns, std::byte* out, auto value) {
  const Index last = columns - kLanes;
  const Floats tail = value(last);
  for (Index column = 0; column < last; column += kLanes) put_halves(value(column), out, column);
  put_halves(tail, out, last);
}

template <Floats (*kFunction)(Floats, const Params&)>
void unary_of_halves(const ElementwiseBlock& block, const Params& given) {
  const Params params = given;  // A copy, which no store can change.
  for (Index row = 0; row < block.rows; ++row) {
    const std::byte* a = block.a.data + row * block.a.stride;
    map_to_halves(block.columns, block.out + row * block.out_stride,
                  [&](Index at)
                      NEURUN_ALWAYS_INLINE { return kFunction(halves_at(a, at), params); });
  }
}

template <Floats (*kFunction)(Floats, Floats)>
void binary_of_halves(const ElementwiseBlock& given, const Params& params) {
  const ElementwiseBlock block = given;  // A copy, which no store can change.
  for (Index row = 0; row < block.rows; ++row) {
    const std::byte* a = block.a.data + row * block.a.stride;
    const std::byte* b = block.b.data + row * block.b.stride;
    const auto map = [&](auto right) NEURUN_ALWAYS_INLINE {
      map_to_halves(block.columns, block.out + row * block.out_stride,
                    [&](Index at)
                        NEURUN_ALWAYS_INLINE { return kFunction(halves_at(a, at), right(at)); });
    };
    if (b != nullptr && !block.b.repeats) {
      map([&](Index at) NEURUN_ALWAYS_INLINE { return halves_at(b, at); });
      continue;
    }
    Floats value = splat(params.alpha);
    if (b != nullptr) {
      Pack<std::byte, kVectorSize> copies;
      store(hn::Set(kI16, load_scalar<std::int16_t>(b)), copies.items);
      value = halves_at(copies.items, 0);
    }
    map([value](Index) NEURUN_ALWAYS_INLINE { return value; });
  }
}

/// 2^power, within a hundredth of a float16's last place. The power is from -126 to 127.
HWY_INLINE Floats exp2_for_halves(Floats power) {
  const Floats shifter = splat(0x1.8p23F + 127);  // The sum ends in a biased whole exponent.
  const Floats shifted = power + shifter;
  // NOLINTNEXTLINE(modernize-use-std-numbers): fitted, and only near ln 2.
  return polynomial(power - (shifted - shifter), 0.0095612F, 0.05592195F, 0.24025011F, 0.69312137F,
                    0.99999917F) *
         hn::BitCast(kF32, hn::ShiftLeft<23>(hn::BitCast(kI32, shifted)));
}

constexpr float kLog2OfE = std::numbers::log2e_v<float>;

HWY_INLINE Floats exp_for_halves(Floats x) {
  return exp2_for_halves(clamp(x, splat(-20), splat(20)) * splat(kLog2OfE));
}

HWY_INLINE Floats logistic_for_halves(Floats x) {
  return splat(1) /
         (exp2_for_halves(clamp(x, splat(-20), splat(20)) * splat(-kLog2OfE)) + splat(1));
}

/// Within a tenth of a float16's last place. From the cut on, the result rounds to 1.
HWY_INLINE Floats tanh_for_halves(Floats x) {
  const Floats a = clamp(x, splat(-4.7F), splat(4.7F));
  const Floats z = a * a;
  return a * polynomial(z, 0.000706616382F, 0.103604145F, 1.0F) /
         polynomial(z, 0.0131789194F, 0.436774015F, 1.0F);
}

/// A total starts as kSign times infinity, or as zero.
template <Floats (*kCombine)(Floats, Floats), int kSign>
struct HalfFolder {
  static constexpr float kStart = kSign == 0 ? 0 : kSign * kInfinity;
  static constexpr Index kChains = 4;
  static constexpr Index kPiece = 256;  // Summing in pieces keeps a long sum accurate.

  /// Folds `count` vectors into each chain, from its own start and `step` elements apart.
  static HWY_INLINE auto fold_chains(const std::byte* in, const Pack<Index, kChains>& starts,
                                     Index count, Index step) {
    const auto fresh = [](Index) NEURUN_ALWAYS_INLINE { return splat(kStart); };
    auto totals = pack_of<kChains>(fresh);
    for (; count > 0; count -= kPiece) {
      auto parts = pack_of<kChains>(fresh);
      for (Index i = lesser(count, kPiece); i > 0; --i, in += 2 * step) {
        unrolled<kChains>([&]<Index kI>() NEURUN_ALWAYS_INLINE {
          parts[kI] = kCombine(halves_at(in, starts[kI]), parts[kI]);
        });
      }
      unrolled<kChains>([&]<Index kI>()
                            NEURUN_ALWAYS_INLINE { totals[kI] = kCombine(parts[kI], totals[kI]); });
    }
    return totals;
  }

  static HWY_INLINE float of_row(const std::byte* row, Index length) {
    constexpr Index kStep = kChains * kLanes;
    const auto starts = pack_of<kChains>([](Index i) NEURUN_ALWAYS_INLINE { return i * kLanes; });
    const auto chains = fold_chains(row, starts, length / kStep, kStep);
    Floats total = kCombine(kCombine(chains[0], chains[1]), kCombine(chains[2], chains[3]));
    for (Index at = length / kStep * kStep; at < length; at += kLanes) {
      const Index count = lesser(kLanes, length - at);
      const Floats terms = halves_at(row, at + count - kLanes);
      total = kCombine(hn::IfThenElse(last_lanes(kF32, count), terms, splat(kStart)), total);
    }
    return hn::GetLane(fold_lanes(Pack<Floats, 1>{total},
                                  [](Floats a, Floats b)
                                      NEURUN_ALWAYS_INLINE { return kCombine(a, b); }));
  }

  static void fold(const FoldBlock& given) {
    const FoldBlock block = given;  // A copy, which no store can change.
    for (Index i = 0; i < block.count; ++i) {
      const std::byte* in = block.in + 2 * i * block.length * block.stride;
      auto* out = reinterpret_cast<float*>(block.out) + i * block.stride;
      if (block.stride == 1) {
        *out = of_row(in, block.length);
        continue;
      }
      for (Index first = 0; first * kLanes < block.width; first += kChains) {
        const auto starts = pack_of<kChains>(
            [&](Index v) NEURUN_ALWAYS_INLINE { return vector_start(first + v, block.width); });
        const auto totals = fold_chains(in, starts, block.length, block.stride);
        unrolled<kChains>([&]<Index kI>()
                              NEURUN_ALWAYS_INLINE { store(totals[kI], out + starts[kI]); });
      }
    }
  }
};

void softmax_of_halves(const RowBlock& given, float beta) {
  const RowBlock block = given;  // A copy, which no store can change.
  const Index columns = block.columns;
  const Index last = columns - kLanes;
  Pack<float, HalfLoops::kLongestSoftmax> weights;
  for (Index row = 0; row < block.rows; ++row) {
    const std::byte* in = block.in + 2 * row * columns;
    // This may miss a NaN, which reaches the whole row through the sum.
    Floats even = halves_at(in, last - kLanes);
    Floats odd = halves_at(in, last);
    for (Index at = 0; at + kLanes < last; at += 2 * kLanes) {
      even = hn::Max(even, halves_at(in, at));
      odd = hn::Max(odd, halves_at(in, at + kLanes));
    }
    const Floats largest = hn::MaxOfLanes(kF32, hn::Max(even, odd));
    const auto weigh = [&](Index at) NEURUN_ALWAYS_INLINE {
      const Floats power = (halves_at(in, at) - largest) * splat(beta * kLog2OfE);
      const Floats weight = exp2_for_halves(at_least(power, -100));
      store(weight, &weights[at]);
      return weight;
    };
    Floats sum = hn::IfThenElseZero(last_lanes(kF32, columns % kLanes), weigh(last));
    for (Index at = 0; at <= last; at += kLanes) sum = sum + weigh(at);
    const Floats factor = splat(1) / hn::SumOfLanes(kF32, sum);
    map_to_halves(columns, block.out + 2 * row * columns,
                  [&](Index at) NEURUN_ALWAYS_INLINE { return load(&weights[at]) * factor; });
  }
}

consteval HalfLoops half_loops() {
  HalfLoops loops{};
  FloatUnaryLoops& unary = loops.unary;
  unary.abs = unary_of_halves<plain<absolute>>;
  unary.ceil = unary_of_halves<plain<rounded_up>>;
  unary.clamp = unary_of_halves<clamped>;
  unary.cos = unary_of_halves<plain<sinusoid<true>>>;
  unary.exp = unary_of_halves<plain<exp_for_halves>>;
  unary.floor = unary_of_halves<plain<rounded_down>>;
  unary.hard_swish = unary_of_halves<plain<hard_swish>>;
  unary.leaky_relu = unary_of_halves<leaky_relu>;
  unary.logistic = unary_of_halves<plain<logistic_for_halves>>;
  unary.neg = unary_of_halves<plain<negated>>;
  unary.round = unary_of_halves<plain<rounded>>;
  unary.rsqrt = unary_of_halves<plain<inverse_square_root>>;
  unary.sin = unary_of_halves<plain<sinusoid<false>>>;
  unary.sqrt = unary_of_halves<plain<square_root>>;
  unary.square = unary_of_halves<plain<squared>>;
  unary.tanh = unary_of_halves<plain<tanh_for_halves>>;
  FloatBinaryLoops& binary = loops.binary;
  binary.add = binary_of_halves<sum_of>;
  binary.sub = binary_of_halves<difference_of>;
  binary.reversed_sub = binary_of_halves<reversed<difference_of>>;
  binary.mul = binary_of_halves<product_of>;
  binary.div = binary_of_halves<quotient_of>;
  binary.reversed_div = binary_of_halves<reversed<quotient_of>>;
  binary.maximum = binary_of_halves<maximum>;
  binary.minimum = binary_of_halves<minimum>;
  binary.squared_difference = binary_of_halves<squared_difference_of>;
  loops.sum = HalfFolder<sum_of, 0>::fold;
  loops.max = HalfFolder<maximum, -1>::fold;
  loops.min = HalfFolder<minimum, 1>::fold;
  loops.softmax = softmax_of_halves;
  return loops;
}

}  // namespace

constinit const HalfLoops kHalfLoops = half_loops();

}  // namespace neurun::core::simd::NEURUN_SIMD
