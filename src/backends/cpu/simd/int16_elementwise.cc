#include "backends/cpu/simd/finish.h"
#include "backends/cpu/simd/fixed_point.h"

namespace neurun::core::simd::NEURUN_SIMD {
namespace {

/// kCombine gives what the result's multiplier takes. An absent `b` reads as zero.
template <Ints (*kCombine)(Ints, Ints, const ElementwiseParams&)>
void int16_loop(const ElementwiseBlock& given, const ElementwiseParams& given_params) {
  const ElementwiseBlock block = given;  // Copies, which no store can change.
  const ElementwiseParams params = given_params;
  const Ints lowest = hn::ConvertTo(kI32, splat(params.finish.min));
  const Ints highest = hn::ConvertTo(kI32, splat(params.finish.max));
  const hn::Rebind<std::int16_t, decltype(kI32)> narrow;
  const auto read = [](const Operand& operand, Index row, Index column) NEURUN_ALWAYS_INLINE {
    if (operand.data == nullptr) return hn::Zero(kI32);
    const std::byte* start = operand.data + row * operand.stride;
    return operand.repeats ? hn::Set(kI32, load_scalar<std::int16_t>(start))
                           : load_widened<std::int16_t>(start + 2 * column);
  };
  for (Index row = 0; row < block.rows; ++row) {
    const auto result = [&](Index column) NEURUN_ALWAYS_INLINE {
      const Ints whole = kCombine(read(block.a, row, column), read(block.b, row, column), params);
      return hn::DemoteTo(narrow, hn::Clamp(rescale(whole, params.fixed), lowest, highest));
    };
    // The last vector is computed first, since the output may be an operand.
    auto* out = reinterpret_cast<std::int16_t*>(block.out + row * block.out_stride);
    const Index last = block.columns - kLanes;
    const auto tail = result(last);
    for (Index column = 0; column < last; column += kLanes)
      hn::StoreU(result(column), narrow, out + column);
    hn::StoreU(tail, narrow, out + last);
  }
}

HWY_INLINE Ints int16_term(Ints stored, const ElementwiseParams::Side& side) {
  const Ints term = rescale(hn::ShiftLeft<15>(stored), side.fixed);
  return side.is_subtracted ? hn::Neg(term) : term;
}

HWY_INLINE Ints int16_sum(Ints a, Ints b, const ElementwiseParams& params) {
  return int16_term(a, params.a) + int16_term(b, params.b);
}
HWY_INLINE Ints int16_product(Ints a, Ints b, const ElementwiseParams& /*params*/) { return a * b; }
HWY_INLINE Ints int16_itself(Ints a, Ints /*b*/, const ElementwiseParams& /*params*/) { return a; }

template <bool kToEven>
void quantize_to_int16(const ElementwiseBlock& given, const ElementwiseParams& params) {
  const ElementwiseBlock block = given;  // A copy, which no store can change.
  const Floats scale = splat(params.a.scale);
  const Ints zero_point = round_to_ints(splat(params.a.zero));
  const hn::Rebind<std::int16_t, decltype(kI32)> narrow;
  for (Index row = 0; row < block.rows; ++row) {
    const std::byte* a = block.a.data + row * block.a.stride;
    auto* out = reinterpret_cast<std::int16_t*>(block.out + row * block.out_stride);
    const auto steps_at = [&](Index at) NEURUN_ALWAYS_INLINE {
      const Floats real = load(a + at * kFloatSize) / scale;
      const Floats bounded =
          hn::IfThenZeroElse(hn::IsNaN(real), clamp(real, splat(-0x1p17F), splat(0x1p17F)));
      return (kToEven ? round_to_ints(bounded) : round_half_away(bounded)) + zero_point;
    };
    Index next = 0;
    for (; next + 2 * kLanes <= block.columns; next += 2 * kLanes) {
      const Ints first = steps_at(next);
      const Ints second = steps_at(next + kLanes);
      hn::StoreU(hn::DemoteTo(narrow, first), narrow, out + next);
      hn::StoreU(hn::DemoteTo(narrow, second), narrow, out + next + kLanes);
    }
    for (; next < block.columns; next += kLanes) {
      const Index at = lesser(next, block.columns - kLanes);
      hn::StoreU(hn::DemoteTo(narrow, steps_at(at)), narrow, out + at);
    }
  }
}

void dequantize_int16(const ElementwiseBlock& block, const ElementwiseParams& params) {
  const Floats scale = splat(params.a.scale);
  const Floats zero_point = splat(params.a.zero);
  for (Index row = 0; row < block.rows; ++row) {
    const std::byte* a = block.a.data + row * block.a.stride;
    map_to_floats(block.columns, block.out + row * block.out_stride,
                  [&](Index column) NEURUN_ALWAYS_INLINE {
                    return (load_as_floats<std::int16_t>(a + 2 * column) - zero_point) * scale;
                  });
  }
}

}  // namespace

void add_int16_elementwise(Kernels& kernels) {
  kernels.int16 = {int16_loop<int16_sum>,    int16_loop<int16_product>, int16_loop<int16_itself>,
                   quantize_to_int16<false>, quantize_to_int16<true>,   dequantize_int16};
}

}  // namespace neurun::core::simd::NEURUN_SIMD
