#include <limits>

#include "backends/cpu/simd/finish.h"
#include "backends/cpu/simd/plain_loops.h"
#include "base/float_mode.h"

namespace neurun::core::simd::NEURUN_SIMD {
namespace {

template <class From, class To>
HWY_INLINE To saturated(From value) {
  constexpr To kHighest = std::numeric_limits<To>::max();
  constexpr auto kLow = static_cast<From>(std::numeric_limits<To>::min());
  constexpr auto kHigh = static_cast<From>(kHighest);  // It may have been rounded up.
  const From number = std::is_signed_v<To> && __builtin_isnan(value) != 0 ? 0 : value;
  const From bounded = number > kLow ? number : kLow;
  if constexpr (sizeof(To) < 4)
    return static_cast<To>(static_cast<std::int32_t>(bounded < kHigh ? bounded : kHigh));
  const bool fits = bounded < kHigh;
  const auto whole = static_cast<To>(fits ? bounded : 0);
  return fits ? whole : kHighest;
}

template <class From, class To>
HWY_INLINE Stored<To> converted(Stored<From> value) {
  if constexpr (std::is_same_v<To, bool>) {
    return value != 0 ? 1 : 0;
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    return saturated<From, To>(value);
  } else {
    return static_cast<To>(value);
  }
}

/// Of a comparison, GCC would make a branch.
template <class To>
HWY_INLINE To truth_of(std::uint8_t byte) {
  return static_cast<To>((byte + 255) >> 8);
}

template <class From, class To>
HWY_NOINLINE void cast_loop(const ElementwiseBlock& block, const ElementwiseParams& params) {
  map_one<From, To, converted<From, To>>(block, params);
}

template <class From, class To>
void cast_subnormals_too(const ElementwiseBlock& block, const ElementwiseParams& params) {
  const FloatMode mode = FloatMode::current();
  FloatMode{mode.control & ~mode.added, 0}.adopt();
  cast_loop<From, To>(block, params);
  mode.adopt();
}

/// Between floats and int64. Before AVX-512, x86 has vectors only for the way through int32, which
/// most numbers can take.
template <class From, class To>
void cast_through_int32(const ElementwiseBlock& block, const ElementwiseParams& params) {
  constexpr Index kPiece = 1024;
  for (Index row = 0; row < block.rows; ++row) {
    for (Index first = 0; first < block.columns; first += kPiece) {
      const Index count = lesser(kPiece, block.columns - first);
      const std::byte* in = block.a.data + row * block.a.stride + first * Index{sizeof(From)};
      std::byte* out = block.out + row * block.out_stride + first * Index{sizeof(To)};
      std::conditional_t<std::is_integral_v<From>, std::uint64_t, std::uint32_t> has_large = 0;
      for (Index i = 0; i < count; ++i) {
        const From value = element_at<From>(in, i);
        if constexpr (std::is_integral_v<From>) {
          has_large |= (static_cast<std::uint64_t>(value) + 0x80000000U) >> 32U;
        } else {
          has_large |= __builtin_fabsf(static_cast<float>(value)) < 0x1p31F ? 0 : 1;
        }
      }
      if (has_large != 0) {
        cast_loop<From, To>({{in}, {}, out, 0, 1, count}, params);
      } else {
        store_each<To>(count, out, [in](Index i) NEURUN_ALWAYS_INLINE {
          return static_cast<std::int32_t>(element_at<From>(in, i));
        });
      }
    }
  }
}

/// As masks are cast. The compiler would widen them in three steps, each with its shuffles.
void cast_bools_to_int64(const ElementwiseBlock& given, const ElementwiseParams& /*params*/) {
  const ElementwiseBlock block = given;  // A copy, which no store can change.
  const hn::ScalableTag<std::int64_t> wide;
  const hn::Half<decltype(kI32)> half;
  for (Index row = 0; row < block.rows; ++row) {
    const std::byte* in = block.a.data + row * block.a.stride;
    auto* out = reinterpret_cast<std::int64_t*>(block.out + row * block.out_stride);
    Index i = 0;
    for (; i + kLanes <= block.columns; i += kLanes) {
      const Ints truths =
          hn::ShiftRight<8>(load_widened<std::uint8_t>(in + i) + hn::Set(kI32, 255));
      hn::StoreU(hn::PromoteTo(wide, hn::LowerHalf(half, truths)), wide, out + i);
      hn::StoreU(hn::PromoteTo(wide, hn::UpperHalf(half, truths)), wide, out + i + kLanes / 2);
    }
    for (; i < block.columns; ++i) out[i] = element_at<bool>(in, i);
  }
}

/// The compiler's way from int32 down to bytes is longer.
template <class To>
void cast_floats_to_bytes(const ElementwiseBlock& given, const ElementwiseParams& params) {
  const ElementwiseBlock block = given;  // A copy, which no store can change.
  if (block.columns < kLanes) return cast_loop<float, To>(block, params);
  constexpr std::uint8_t kFlip = std::is_signed_v<To> ? 0x80 : 0;
  constexpr Finish kFinish{.zero_point = kFlip, .highest = UINT8_MAX, .flip = kFlip};
  for (Index row = 0; row < block.rows; ++row) {
    const std::byte* a = block.a.data + row * block.a.stride;
    map_to_bytes(block.columns, block.out + row * block.out_stride, kFinish,
                 [&](Index i) NEURUN_ALWAYS_INLINE {
                   const Floats x = load(a + i * kFloatSize);
                   return truncate_to_ints(
                       hn::IfThenZeroElse(hn::IsNaN(x), clamp(x, splat(-256), splat(256))));
                 });
  }
}

/// For a `b` of floats.
template <class From, class To>
HWY_INLINE void map_with_scales(const ElementwiseBlock& block, auto function) {
  for (Index row = 0; row < block.rows; ++row) {
    const std::byte* a = block.a.data + row * block.a.stride;
    const auto map = [&](auto b) NEURUN_ALWAYS_INLINE {
      store_each<To>(block.columns, block.out + row * block.out_stride,
                     [&](Index i)
                         NEURUN_ALWAYS_INLINE { return function(element_at<From>(a, i), b(i)); });
    };
    with_reader<float>(block.b.data + row * block.b.stride, block.b.repeats, map);
  }
}

template <class T>
void scale_up(const ElementwiseBlock& block, const ElementwiseParams& params) {
  map_with_scales<T, float>(block, [zero = params.alpha](T a, float b) NEURUN_ALWAYS_INLINE {
    return (static_cast<float>(a) - zero) * b;
  });
}

template <class T>
void scale_down(const ElementwiseBlock& block, const ElementwiseParams& params) {
  constexpr float kShifter = 0x1.8p23F;  // A sum with it ends in the nearest whole number.
  constexpr auto kLow = static_cast<float>(std::numeric_limits<T>::min());
  constexpr auto kHigh = static_cast<float>(std::numeric_limits<T>::max());
  const float zero = params.alpha;
  const float low = kLow - zero;
  const float high = kHigh - zero;
  const auto whole_zero = static_cast<std::int32_t>(zero);
  map_with_scales<float, T>(block, [=](float a, float b) NEURUN_ALWAYS_INLINE {
    const float steps = a / b;
    const float number = std::is_signed_v<T> && __builtin_isnan(steps) != 0 ? -zero : steps;
    const float bounded = number > low ? number : low;
    const float shifted = (bounded < high ? bounded : high) + kShifter;
    return __builtin_bit_cast(std::int32_t, shifted) + whole_zero;
  });
}

void scale_and_shift(const ElementwiseBlock& block, const ElementwiseParams& given) {
  const Floats scale = splat(given.a.scale);
  const Floats shift = splat(given.alpha);
  const Finish finish = given.finish;
  for (Index row = 0; row < block.rows; ++row) {
    const std::byte* a = block.a.data + row * block.a.stride;
    map_to_floats(block.columns, block.out + row * block.out_stride,
                  [&](Index i) NEURUN_ALWAYS_INLINE {
                    return clamp(load(a + i * kFloatSize) * scale + shift, finish);
                  });
  }
}

template <class From, class To>
consteval ElementwiseLoop cast_between() {
  if constexpr (std::is_same_v<From, bool> && std::is_floating_point_v<To>) {
    return map_one<std::uint8_t, To, truth_of<To>>;
  } else if constexpr (std::is_same_v<From, bool> && std::is_same_v<To, std::int64_t>) {
    return cast_bools_to_int64;
  } else if constexpr (std::is_same_v<From, std::int64_t> && std::is_same_v<To, float> &&
                       HWY_ARCH_X86) {  // NOLINT(bugprone-branch-clone)
    return cast_through_int32<From, To>;
  } else if constexpr (!std::is_floating_point_v<From>) {
    return cast_loop<From, Signless<To>>;
  } else if constexpr (std::is_floating_point_v<To> || std::is_same_v<To, bool>) {
    return cast_subnormals_too<From, To>;
  } else if constexpr (std::is_same_v<From, float> && sizeof(To) == 1) {
    return cast_floats_to_bytes<To>;
  } else if constexpr (std::is_same_v<To, std::int64_t> && HWY_ARCH_X86) {
    return cast_through_int32<From, To>;
  } else {
    return cast_loop<From, To>;
  }
}

template <class From>
constexpr auto kCastsFrom =
    for_each_number<ElementwiseLoop>([]<class To>(To) { return cast_between<From, To>(); });

constexpr CastLoops kCastLoops{.between = for_each_number<std::array<ElementwiseLoop, kNumbers>>(
                                   []<class From>(From) { return kCastsFrom<From>; }),
                               .scale_up = {scale_up<std::int8_t>, scale_up<std::uint8_t>,
                                            scale_up<std::int16_t>, scale_up<std::uint16_t>},
                               .scale_down = {scale_down<std::int8_t>, scale_down<std::uint8_t>,
                                              scale_down<std::int16_t>, scale_down<std::uint16_t>},
                               .scale_and_shift = scale_and_shift,
                               .halves = &kHalfLoops};

}  // namespace

void add_casts(Kernels& kernels) { kernels.cast = &kCastLoops; }

}  // namespace neurun::core::simd::NEURUN_SIMD
