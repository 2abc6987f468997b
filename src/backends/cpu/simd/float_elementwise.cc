#include "backends/cpu/simd/finish.h"
#include "backends/cpu/simd/float_steps.h"
#include "backends/cpu/simd/halves.h"

namespace neurun::core::simd::NEURUN_SIMD {
namespace {

template <Floats (*kFunction)(Floats, const Params&)>
void unary_loop(const ElementwiseBlock& block, const Params& given) {
  const Params params = given;  // A copy, which no store can change.
  for (Index row = 0; row < block.rows; ++row) {
    const std::byte* a = block.a.data + row * block.a.stride;
    map_to_floats(block.columns, block.out + row * block.out_stride,
                  [&](Index column) NEURUN_ALWAYS_INLINE {
                    return kFunction(load(a + column * kFloatSize), params);
                  });
  }
}

template <Floats (*kFunction)(Floats, Floats)>
void binary_loop(const ElementwiseBlock& given, const Params& params) {
  const ElementwiseBlock block = given;
  const Finish finish = params.finish;
  for (Index row = 0; row < block.rows; ++row) {
    const std::byte* a = block.a.data + row * block.a.stride;
    const std::byte* b = block.b.data + row * block.b.stride;
    const auto map = [&](auto right) NEURUN_ALWAYS_INLINE {
      map_to_floats(block.columns, block.out + row * block.out_stride,
                    [&](Index column) NEURUN_ALWAYS_INLINE {
                      const Index at = column * kFloatSize;
                      return clamp(kFunction(load(a + at), right(at)), finish);
                    });
    };
    if (block.b.repeats) {
      map([value = splat(load_scalar<float>(b))](Index) NEURUN_ALWAYS_INLINE { return value; });
    } else {
      map([&](Index at) NEURUN_ALWAYS_INLINE { return load(b + at); });
    }
  }
}

/// For the operations that cost less than a clamp and the loop's own steps, which most rows are
/// spared.
template <Floats (*kFunction)(Floats, Floats)>
void light_binary_loop(const ElementwiseBlock& given, const Params& params) {
  constexpr Index kStep = 4 * kVectorSize;
  ElementwiseBlock block = given;
  const Index size = block.columns * kFloatSize;
  // What is left over is at least a vector.
  const Index whole = size % kStep == 0 ? size : (size - kVectorSize) / kStep * kStep;
  const bool clamps = params.finish.min != -kInfinity || params.finish.max != kInfinity;
  if (clamps || (whole < size && whole < 8 * kStep)) return binary_loop<kFunction>(block, params);
  for (Index row = 0; row < block.rows; ++row) {
    const std::byte* a = block.a.data + row * block.a.stride;
    const std::byte* b = block.b.data + row * block.b.stride;
    std::byte* out = block.out + row * block.out_stride;
    const auto map = [&](auto right) NEURUN_ALWAYS_INLINE {
      for (Index at = 0; at < whole; at += kStep) {
        unrolled<4>([&]<Index kI>() NEURUN_ALWAYS_INLINE {
          const Index own = at + kI * kVectorSize;
          store(kFunction(load(a + own), right(own)), out + own);
        });
      }
    };
    if (block.b.repeats) {
      map([value = splat(load_scalar<float>(b))](Index) NEURUN_ALWAYS_INLINE { return value; });
    } else {
      map([&](Index at) NEURUN_ALWAYS_INLINE { return load(b + at); });
    }
  }
  if (whole == size) return;
  block.a.data += whole;
  block.b.data += block.b.repeats ? 0 : whole;
  block.out += whole;
  block.columns -= whole / kFloatSize;
  binary_loop<kFunction>(block, params);
}

void widen_halves(const ElementwiseBlock& block, const Params& /*params*/) {
  for (Index row = 0; row < block.rows; ++row) {
    const std::byte* a = block.a.data + row * block.a.stride;
    map_to_floats(block.columns, block.out + row * block.out_stride,
                  [&](Index column)
                      NEURUN_ALWAYS_INLINE { return Float16::widen(a + 2 * column); });
  }
}

void narrow_to_halves(const ElementwiseBlock& given, const Params& /*params*/) {
  const ElementwiseBlock block = given;
  for (Index row = 0; row < block.rows; ++row) {
    const std::byte* a = block.a.data + row * block.a.stride;
    std::byte* out = block.out + row * block.out_stride;
    const Index last = block.columns - kLanes;
    for (Index at = 0; at < last; at += kLanes)
      Float16::write(load(a + at * kFloatSize), out + 2 * at);
    Float16::write(load(a + last * kFloatSize), out + 2 * last);
  }
}

}  // namespace

void add_float_elementwise(Kernels& kernels) {
  kernels.unary = {.abs = unary_loop<plain<absolute>>,
                   .ceil = unary_loop<plain<rounded_up>>,
                   .clamp = unary_loop<clamped>,
                   .elu = unary_loop<elu>,
                   .exp = unary_loop<plain<exponential>>,
                   .floor = unary_loop<plain<rounded_down>>,
                   .gelu = unary_loop<plain<gelu>>,
                   .gelu_tanh = unary_loop<plain<gelu_by_tanh>>,
                   .hard_swish = unary_loop<plain<hard_swish>>,
                   .leaky_relu = unary_loop<leaky_relu>,
                   .log = unary_loop<plain<logarithm>>,
                   .logistic = unary_loop<plain<logistic>>,
                   .neg = unary_loop<plain<negated>>,
                   .round = unary_loop<plain<rounded>>,
                   .rsqrt = unary_loop<plain<inverse_square_root>>,
                   .sqrt = unary_loop<plain<square_root>>,
                   .square = unary_loop<plain<squared>>,
                   .swish = unary_loop<plain<swish>>,
                   .tanh = unary_loop<plain<hyperbolic_tangent>>,
                   .acos = unary_loop<plain<arccosine>>,
                   .asin = unary_loop<plain<arcsine>>,
                   .atan = unary_loop<plain<arctangent>>,
                   .cos = unary_loop<plain<sinusoid<true>>>,
                   .erf = unary_loop<plain<error_function>>,
                   .expm1 = unary_loop<plain<exponential_less_one>>,
                   .log1p = unary_loop<plain<logarithm_of_one_plus>>,
                   .sign = unary_loop<plain<sign_of>>,
                   .sin = unary_loop<plain<sinusoid<false>>>,
                   .softplus = unary_loop<plain<softplus>>,
                   .widen = widen_halves,
                   .narrow = narrow_to_halves};
  kernels.binary = {.add = light_binary_loop<sum_of>,
                    .sub = light_binary_loop<difference_of>,
                    .reversed_sub = binary_loop<reversed<difference_of>>,
                    .mul = light_binary_loop<product_of>,
                    .div = binary_loop<quotient_of>,
                    .reversed_div = binary_loop<reversed<quotient_of>>,
                    .maximum = binary_loop<maximum>,
                    .minimum = binary_loop<minimum>,
                    .squared_difference = binary_loop<squared_difference_of>,
                    .prelu = binary_loop<prelu>,
                    .pow = binary_loop<power_of>,
                    .reversed_pow = binary_loop<reversed<power_of>>,
                    .half_power = binary_loop<half_power>,
                    .floor_div = binary_loop<floored_quotient>,
                    .reversed_floor_div = binary_loop<reversed<floored_quotient>>,
                    .floor_mod = binary_loop<floored_remainder>,
                    .reversed_floor_mod = binary_loop<reversed<floored_remainder>>};
}

}  // namespace neurun::core::simd::NEURUN_SIMD
