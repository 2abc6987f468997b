#include "backends/cpu/simd/finish.h"
#include "backends/cpu/simd/fixed_lanes.h"
#include "backends/cpu/simd/functions.h"

namespace neurun::core::simd::NEURUN_SIMD {
namespace {

enum Gate : std::uint8_t { kInputGate, kForgetGate, kCellGate, kOutputGate };

void float_lstm_step(const float* sums, Index units, float cell_clip, float* cell, float* output) {
  for (Index at = 0; at < units; at += kLanes) {
    const auto sum = [&](Gate gate) NEURUN_ALWAYS_INLINE { return load(sums + gate * units + at); };
    const Floats admitted = logistic(sum(kInputGate)) * hyperbolic_tangent(sum(kCellGate));
    const Floats state = clamp(hn::MulAdd(logistic(sum(kForgetGate)), load(cell + at), admitted),
                               splat(-cell_clip), splat(cell_clip));
    store(state, cell + at);
    store(logistic(sum(kOutputGate)) * hyperbolic_tangent(state), output + at);
  }
}

void gru_step(const float* fed, const float* recalled, Index units, bool resets_sum, float* state) {
  for (Index at = 0; at < units; at += kLanes) {
    const auto gate = [&](Index first) NEURUN_ALWAYS_INLINE {
      return logistic(load(fed + first + at) + load(recalled + first + at));
    };
    const Floats reset = resets_sum ? gate(units) : splat(1);
    const Floats candidate = hyperbolic_tangent(
        hn::MulAdd(reset, load(recalled + 2 * units + at), load(fed + 2 * units + at)));
    const Floats update = gate(0);
    store(hn::MulAdd(update, load(state + at), (splat(1) - update) * candidate), state + at);
  }
}

void reset_gru_state(const float* fed, const float* recalled, Index units, const float* state,
                     float* out) {
  for (Index at = 0; at < units; at += kLanes) {
    const Floats reset = logistic(load(fed + units + at) + load(recalled + units + at));
    store(reset * load(state + at), out + at);
  }
}

constexpr int kGateIntegerBits = 3;

HWY_NOINLINE HWY_FLATTEN Ints fixed_sigmoid(Ints value) {
  using Fixed = gemmlowp::FixedPoint<FixedLanes, kGateIntegerBits>;
  return gemmlowp::logistic(Fixed::FromRaw({value})).raw().lanes;
}

template <int kIntegerBits>
HWY_NOINLINE HWY_FLATTEN Ints fixed_tanh(Ints value) {
  using Fixed = gemmlowp::FixedPoint<FixedLanes, kIntegerBits>;
  return gemmlowp::tanh(Fixed::FromRaw({value})).raw().lanes;
}

void integer_lstm_step(const IntegerCell& params, const std::int32_t* input_sums,
                       const std::int32_t* recurrent_sums, Index units, std::int32_t* cell,
                       std::byte* output) {
  static constexpr Pack<Ints (*)(Ints), 7> kTanh{fixed_tanh<0>, fixed_tanh<1>, fixed_tanh<2>,
                                                 fixed_tanh<3>, fixed_tanh<4>, fixed_tanh<5>,
                                                 fixed_tanh<6>};
  const Ints clip = hn::Set(kI32, params.cell_clip);
  for (Index at = 0; at < units; at += kLanes) {
    const auto sum = [&](Gate gate) NEURUN_ALWAYS_INLINE {
      const Index first = gate * units + at;
      const Ints recurrent = rescale(load_ints(recurrent_sums + first), params.recurrent[gate]);
      return saturate_to_int16(
          saturate_to_int16(rescale(load_ints(input_sums + first), params.input[gate])) +
          recurrent);
    };
    const Ints kept = fixed_sigmoid(sum(kForgetGate)) * load_ints(cell + at);
    const Ints admitted =
        fixed_sigmoid(sum(kInputGate)) * fixed_tanh<kGateIntegerBits>(sum(kCellGate));
    const Ints state = saturate_to_int16(
        hn::Clamp(rounding_shift(kept, 15) + rounding_shift(admitted, 15 + params.cell_bits),
                  hn::Neg(clip), clip));
    store(state, cell + at);
    const Ints gated = fixed_sigmoid(sum(kOutputGate)) * kTanh[params.cell_bits](state);
    const Ints hidden = rescale(gated, params.hidden);
    store_quarter<0>(requantize(hidden, hidden, hidden, hidden, params.finish), output + at);
  }
}

}  // namespace

void add_cells(Kernels& kernels) {
  kernels.cell = {float_lstm_step, integer_lstm_step, gru_step, reset_gru_state};
}

}  // namespace neurun::core::simd::NEURUN_SIMD
