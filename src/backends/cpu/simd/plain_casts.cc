#include <limits>

#include "backends/cpu/simd/plain_loops.h"
#include "base/float_mode.h"

namespace neurun::core::simd::NEURUN_SIMD {
namespace {

template <class From, class To>
HWY_INLINE To saturated(From value) {
  constexpr To kHighest = std::numeric_limits<To>::max();
  constexpr auto kLow = static_cast<From>(std::numeric_limits<To>::min());
  constexpr auto kHigh = static_cast<From>(kHighest);  // It may have been rounded up.
  const From number = __builtin_isnan(value) != 0 ? 0 : value;
  const From bounded = number > kLow ? number : kLow;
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

template <class From, class To>
consteval ElementwiseLoop cast_between() {
  if constexpr (std::is_same_v<From, bool> && std::is_floating_point_v<To>) {
    return map_one<std::uint8_t, To, truth_of<To>>;
  } else if constexpr (!std::is_floating_point_v<From>) {
    return cast_loop<From, Signless<To>>;
  } else if constexpr (std::is_floating_point_v<To> || std::is_same_v<To, bool>) {
    return cast_subnormals_too<From, To>;
  } else {
    return cast_loop<From, To>;
  }
}

template <class From>
constexpr auto kCastsFrom =
    for_each_number<ElementwiseLoop>([]<class To>(To) { return cast_between<From, To>(); });

constexpr CastLoops kCastLoops{for_each_number<std::array<ElementwiseLoop, kNumbers>>(
    []<class From>(From) { return kCastsFrom<From>; })};

}  // namespace

void add_casts(Kernels& kernels) { kernels.cast = &kCastLoops; }

}  // namespace neurun::core::simd::NEURUN_SIMD
