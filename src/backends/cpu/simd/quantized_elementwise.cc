#include "backends/cpu/simd/finish.h"

namespace neurun::core::simd::NEURUN_SIMD {
namespace {

/// Turns stored bytes into float(stored - zero point). Set into the mantissa of 2^23, a byte needs
/// no conversion, and the same exclusive-or changes its signedness.
class Centred {
 public:
  HWY_INLINE explicit Centred(const ElementwiseParams::Side& side)
      : pattern_(hn::Set(kI32, 0x4B000000 + side.flip)), offset_(splat(0x1p23F + side.zero)) {}

  [[nodiscard]] HWY_INLINE Floats of(Ints stored) const {
    return hn::BitCast(kF32, hn::Xor(stored, pattern_)) - offset_;
  }
  [[nodiscard]] HWY_INLINE Floats at(const std::byte* from) const {
    return of(load_widened<std::uint8_t>(from));
  }

 private:
  Ints pattern_;
  Floats offset_;
};

/// kSteps makes steps of the output from the operands less their zero points.
template <Floats (*kSteps)(Floats, Floats, const ElementwiseParams&)>
void quantized_binary_loop(const ElementwiseBlock& given, const ElementwiseParams& given_params) {
  const ElementwiseBlock block = given;  // Copies, which no store can change.
  const ElementwiseParams params = given_params;
  const Centred left(params.a);
  const Centred right(params.b);
  for (Index row = 0; row < block.rows; ++row) {
    const std::byte* a = block.a.data + row * block.a.stride;
    const std::byte* b = block.b.data + row * block.b.stride;
    const auto map = [&](auto b_at) NEURUN_ALWAYS_INLINE {
      map_to_bytes(block.columns, block.out + row * block.out_stride, params.finish,
                   [&](Index column) NEURUN_ALWAYS_INLINE {
                     return kSteps(left.at(a + column), b_at(column), params);
                   });
    };
    if (block.b.repeats) {
      const Floats value = right.of(hn::Set(kI32, load_scalar<std::uint8_t>(b)));
      map([&](Index) NEURUN_ALWAYS_INLINE { return value; });
    } else {
      map([&](Index column) NEURUN_ALWAYS_INLINE { return right.at(b + column); });
    }
  }
}

HWY_INLINE Floats steps_of_sum(Floats a, Floats b, const ElementwiseParams& params) {
  return a * splat(params.a.scale) + b * splat(params.b.scale);
}

HWY_INLINE Floats steps_of_product(Floats a, Floats b, const ElementwiseParams& params) {
  return a * b * splat(params.a.scale);
}

template <Doubles (*kFunction)(Doubles, Doubles)>
HWY_NOINLINE Floats steps_by_real_value(Floats a, Floats b, const ElementwiseParams& params) {
  a = a * splat(params.a.scale);
  b = b * splat(params.b.scale);
  const hn::Half<decltype(kF32)> half;
  const auto steps = [&](auto x, auto y) NEURUN_ALWAYS_INLINE {
    const Doubles real = kFunction(hn::PromoteTo(kF64, x), hn::PromoteTo(kF64, y));
    const Doubles bound = hn::Set(kF64, 512);
    return hn::DemoteTo(
        half, hn::Round(hn::Clamp(real / hn::Set(kF64, params.alpha), hn::Neg(bound), bound)));
  };
  return hn::Combine(kF32, steps(hn::UpperHalf(half, a), hn::UpperHalf(half, b)),
                     steps(hn::LowerHalf(half, a), hn::LowerHalf(half, b)));
}

HWY_INLINE Doubles real_maximum(Doubles a, Doubles b) { return hn::Max(a, b); }
HWY_INLINE Doubles real_minimum(Doubles a, Doubles b) { return hn::Min(a, b); }
HWY_INLINE Doubles real_squared_difference(Doubles a, Doubles b) { return (a - b) * (a - b); }
HWY_INLINE Doubles real_prelu(Doubles a, Doubles b) {
  return hn::IfThenElse(a < hn::Zero(kF64), a * b, a);
}

template <Doubles (*kFunction)(Doubles, Doubles)>
constexpr ElementwiseLoop kByRealValue = quantized_binary_loop<steps_by_real_value<kFunction>>;

/// Multiplies by the inverse of the scale, into steps with 16 bits after the point. It stops before
/// the first vector of bytes that needs the true quotient: one with a step near a half, or NaN. On
/// x86, so does one with a step out of range. Returns where that is.
HWY_INLINE Index quantize_clear_cases(const std::byte* in, Index first, Index columns, float scale,
                                      const Finish& finish, std::byte* out) {
  constexpr std::uint16_t kMargin = 16;  // Up to 512 steps, the errors are half of it.
  const hn::ScalableTag<std::uint16_t> halves;
  const Floats inverse = splat(0x1p16F / scale);
  for (; first + kVectorSize <= columns; first += kVectorSize) {
    const auto fixed = pack_of<4>([&](Index i) NEURUN_ALWAYS_INLINE {
      return round_to_ints(hn::MulAdd(load(in + (first + i * kLanes) * kFloatSize), inverse,
                                      splat(0x1p15F + kMargin)));
    });
    const auto part = [&](Index i) NEURUN_ALWAYS_INLINE { return hn::BitCast(halves, fixed[i]); };
    const auto least = hn::Min(hn::Min(part(0), part(1)), hn::Min(part(2), part(3)));
    const Ints fractions = hn::And(hn::BitCast(kI32, least), hn::Set(kI32, 0x10000 - 2 * kMargin));
    if (!hn::AllFalse(kI32, fractions == hn::Zero(kI32))) break;
    const auto steps = [&](Index i) NEURUN_ALWAYS_INLINE { return hn::ShiftRight<16>(fixed[i]); };
    store(requantize(steps(0), steps(1), steps(2), steps(3), finish), out + first);
  }
  return first;
}

template <bool kToEven>
void quantize_loop(const ElementwiseBlock& given, const ElementwiseParams& params) {
  const ElementwiseBlock block = given;  // Copies, which no store can change.
  const Finish finish = params.finish;
  const float scale = params.a.scale;
  const bool has_inverse = scale > 0x1p-100F && scale < 0x1p100F;
  for (Index row = 0; row < block.rows; ++row) {
    const std::byte* a = block.a.data + row * block.a.stride;
    std::byte* out = block.out + row * block.out_stride;
    Index stretch = kVectorSize;
    for (Index done = 0; done < block.columns;) {
      const Index reached =
          has_inverse ? quantize_clear_cases(a, done, block.columns, scale, finish, out) : done;
      if (reached == block.columns) break;
      // Halves come in crowds where the floats have been steps before.
      stretch = reached - done < 4 * kVectorSize ? 2 * stretch : kVectorSize;
      const Index first = lesser(reached, block.columns - kLanes);
      done = lesser(first + stretch, block.columns);
      map_to_bytes(done - first, out + first, finish, [&](Index column) NEURUN_ALWAYS_INLINE {
        const Floats real = load(a + (first + column) * kFloatSize) / splat(scale);
        const Floats bounded =
            hn::IfThenZeroElse(hn::IsNaN(real), clamp(real, splat(-512), splat(512)));
        return kToEven ? round_to_ints(bounded) : round_half_away(bounded);
      });
    }
  }
}

void dequantize_loop(const ElementwiseBlock& block, const ElementwiseParams& params) {
  const Centred centred(params.a);
  const Floats scale = splat(params.a.scale);
  for (Index row = 0; row < block.rows; ++row) {
    const std::byte* a = block.a.data + row * block.a.stride;
    map_to_floats(block.columns, block.out + row * block.out_stride,
                  [&](Index column)
                      NEURUN_ALWAYS_INLINE { return centred.at(a + column) * scale; });
  }
}

}  // namespace

void add_quantized_elementwise(Kernels& kernels) {
  kernels.quantized = {.add = quantized_binary_loop<steps_of_sum>,
                       .mul = quantized_binary_loop<steps_of_product>,
                       .quantize = quantize_loop<false>,
                       .quantize_to_even = quantize_loop<true>,
                       .dequantize = dequantize_loop,
                       .look_up = nullptr,
                       .maximum = kByRealValue<real_maximum>,
                       .minimum = kByRealValue<real_minimum>,
                       .squared_difference = kByRealValue<real_squared_difference>,
                       .prelu = kByRealValue<real_prelu>};
}

}  // namespace neurun::core::simd::NEURUN_SIMD
