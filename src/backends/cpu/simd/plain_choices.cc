#include "backends/cpu/simd/plain_loops.h"

namespace neurun::core::simd::NEURUN_SIMD {
namespace {

template <class T, std::size_t kOperand>
HWY_INLINE void with_operand(const ChoiceRun& run, auto loop) {
  with_reader<T>(std::get<kOperand>(run.operands), std::get<kOperand>(run.strides) == 0, loop);
}

template <class T, auto kHolds>
void compare_run(const ChoiceRun& run) {
  with_operand<T, 0>(run, [&](auto a) NEURUN_ALWAYS_INLINE {
    with_operand<T, 1>(run, [&](auto b) NEURUN_ALWAYS_INLINE {
      store_each<bool>(run.count, run.out,
                       [&](Index i) NEURUN_ALWAYS_INLINE { return kHolds(a(i), b(i)); });
    });
  });
}

template <class T>
void select_run(const ChoiceRun& run) {
  with_operand<std::uint8_t, 0>(run, [&](auto holds) NEURUN_ALWAYS_INLINE {
    with_operand<T, 1>(run, [&](auto a) NEURUN_ALWAYS_INLINE {
      with_operand<T, 2>(run, [&](auto b) NEURUN_ALWAYS_INLINE {
        store_each<T>(run.count, run.out, [&](Index i) NEURUN_ALWAYS_INLINE {
          const T if_so = a(i);
          const T if_not = b(i);
          return holds(i) != 0 ? if_so : if_not;
        });
      });
    });
  });
}

constexpr auto kEqual = [](auto a, auto b) NEURUN_ALWAYS_INLINE { return a == b; };
constexpr auto kNotEqual = [](auto a, auto b) NEURUN_ALWAYS_INLINE { return a != b; };
constexpr auto kLess = [](auto a, auto b) NEURUN_ALWAYS_INLINE { return a < b; };
constexpr auto kLessEqual = [](auto a, auto b) NEURUN_ALWAYS_INLINE { return a <= b; };

/// By their bits, as integers in the same order. Only "not equal" holds of NaN.
template <auto kHolds>
constexpr auto kOfHalves = [](std::int16_t a, std::int16_t b) NEURUN_ALWAYS_INLINE {
  const auto size = [](std::int16_t x)
                        NEURUN_ALWAYS_INLINE { return static_cast<std::int16_t>(x & 0x7FFF); };
  const auto key = [&](std::int16_t x) NEURUN_ALWAYS_INLINE {
    return static_cast<std::int16_t>((size(x) ^ (x >> 15)) - (x >> 15));
  };
  const bool has_nan = (size(a) > size(b) ? size(a) : size(b)) > 0x7C00;
  const bool holds = kHolds(key(a), key(b));
  return static_cast<bool>(kHolds(1, 0) ? holds | has_nan : holds & !has_nan);
};

constexpr ChoiceLoops kChoiceLoops{
    .compare = for_each_number<CompareLoops>([]<class T>(T) {
      return CompareLoops{compare_run<Signless<T>, kEqual>, compare_run<Signless<T>, kNotEqual>,
                          compare_run<T, kLess>, compare_run<T, kLessEqual>};
    }),
    .compare_halves = {compare_run<std::int16_t, kOfHalves<kEqual>>,
                       compare_run<std::int16_t, kOfHalves<kNotEqual>>,
                       compare_run<std::int16_t, kOfHalves<kLess>>,
                       compare_run<std::int16_t, kOfHalves<kLessEqual>>},
    .select = {select_run<std::uint8_t>, select_run<std::uint16_t>, select_run<std::uint32_t>,
               select_run<std::uint64_t>}};

}  // namespace

void add_choices(Kernels& kernels) { kernels.choice = &kChoiceLoops; }

}  // namespace neurun::core::simd::NEURUN_SIMD
