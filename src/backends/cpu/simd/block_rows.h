// One row times packed block weights. Each weight is read once, so memory sets the pace.
#pragma once

#include "backends/cpu/simd/block_codes.h"

namespace neurun::core::simd::NEURUN_SIMD {

HWY_INLINE void fetch_ahead(const std::byte* weights, Index size) {
  constexpr Index kAhead = 8192;
  for (Index at = 0; at < size; at += kLineSize) __builtin_prefetch(weights + kAhead + at);
}

/// What a panel's results start from.
HWY_INLINE PanelFloats first_totals(const float* bias, const float* weight_sums,
                                    const std::byte* row) {
  const PanelFloats totals = load_panel_floats(bias);
  if (weight_sums == nullptr) return totals;
  return pack_of<kBlockVectors>([&](Index v) NEURUN_ALWAYS_INLINE {
    return hn::MulAdd(load(weight_sums + v * kLanes), splat(load_scalar<float>(row)), totals[v]);
  });
}

/// `sum_run(codes, inputs, terms, steps)` gives a run's products, scaled as the input is.
template <Index kBits, Index kInputSize>
HWY_INLINE void multiply_panels(const BlockProduct& product, const BlockLayout& layout,
                                Index panels, auto sum_run) {
  const Index run_size = layout.run / BlockLayout::kStep * Codes<kBits>::kStepSize;
  const std::byte* weights = product.weights;
  for (Index column = 0; column < panels * kBlockWidth; column += kBlockWidth) {
    const float* sums = product.weight_sums != nullptr ? product.weight_sums + column : nullptr;
    PanelFloats totals = first_totals(product.bias + column, sums, product.rows);
    const std::byte* inputs = product.rows + kFloatSize;
    for (Index left = layout.runs; left > 0; left -= layout.runs_per_block) {
      const std::byte* block = weights;
      fetch_ahead(block, layout.terms_size);
      const PanelFloats scales = load_terms(layout.terms, block);
      weights += layout.terms_size;
      for (Index run = lesser(left, layout.runs_per_block); run > 0; --run) {
        const std::byte* terms = inputs + layout.run * kInputSize;
        PanelFloats reals = sum_run(weights, inputs, terms, layout.run / BlockLayout::kStep);
        if (layout.has_zero_points) {
          const PanelFloats zeros = load_terms(layout.terms, block + layout.scales_size);
          unrolled<kBlockVectors>([&]<Index kV>() NEURUN_ALWAYS_INLINE {
            reals[kV] = hn::NegMulAdd(zeros[kV], splat(run_sum(terms)), reals[kV]);
          });
        }
        unrolled<kBlockVectors>([&]<Index kV>() NEURUN_ALWAYS_INLINE {
          totals[kV] = hn::MulAdd(reals[kV], scales[kV], totals[kV]);
        });
        weights += run_size;
        inputs = terms + kRunTermsSize;
      }
    }
    store_panel_floats(totals, product.out + column * kFloatSize);
  }
}

template <Index kBits>
void multiply_block_row(const BlockProduct& product, Index panels) {
  using C = Codes<kBits>;
  // A dot product takes too long for each to wait for the last.
  constexpr Index kChains = kHasDotProduct ? 2 : 1;

  const auto sum_run = [](const std::byte* codes, const std::byte* inputs, const std::byte* terms,
                          Index steps) NEURUN_ALWAYS_INLINE {
    auto sums = pack_of<kChains * kBlockVectors>([&](Index i) NEURUN_ALWAYS_INLINE {
      return C::Sums::from(i < kBlockVectors ? run_start<std::int32_t>(terms) : 0);
    });

#pragma GCC unroll 2
    for (Index step = 0; step < steps; ++step) {
      fetch_ahead(codes, C::kStepSize);
      const auto words = pack_of<C::kElementSize>(
          [&](Index i) NEURUN_ALWAYS_INLINE { return InputWords(inputs + 16 * i); });
      C::for_each_field(codes, [&]<Index kWord, Index kV>(Ints field) NEURUN_ALWAYS_INLINE {
        sums[kWord % kChains * kBlockVectors + kV].template add<kWord % 4>(field, words[kWord / 4]);
      });
      codes += C::kStepSize;
      inputs += BlockLayout::kStep * C::kElementSize;
    }
    return pack_of<kBlockVectors>([&](Index v) NEURUN_ALWAYS_INLINE {
      Ints total = sums[v].total();
      if constexpr (kChains == 2) total = total + sums[kBlockVectors + v].total();
      return hn::ConvertTo(kF32, total) * splat(run_scale(terms));
    });
  };
  const BlockLayout layout = *product.layout;
  if (layout.block != kUsualBlock || layout.terms_size != kWordsSize / 2) {
    return multiply_panels<kBits, C::kElementSize>(product, layout, panels, sum_run);
  }
  BlockLayout usual = with_usual_block(layout);
  usual.has_zero_points = false;
  usual.terms_size = kWordsSize / 2;
  multiply_panels<kBits, C::kElementSize>(product, usual, panels, sum_run);
}

/// Four neighbouring codes are masked where they lie, which saves their shifts. Each has sums of
/// its own, which are scaled back at the end.
template <Index kBits>
void multiply_float_block_row(const BlockProduct& product, Index panels) {
  using C = Codes<kBits>;
  constexpr Index kChains = 4;
  // The highest byte would be negative.
  static constexpr auto kHeight = [](Index chain) {
    return chain * kBits == 24 ? 0 : chain * kBits;
  };
  const auto sum_run = [](const std::byte* codes, const std::byte* inputs, const std::byte* terms,
                          Index steps) NEURUN_ALWAYS_INLINE {
    auto sums =
        pack_of<kChains * kBlockVectors>([](Index) NEURUN_ALWAYS_INLINE { return hn::Zero(kF32); });

#pragma GCC unroll 2
    for (Index step = 0; step < steps; ++step) {
      fetch_ahead(codes, C::kStepSize);
      unrolled<C::kStepWords>([&]<Index kWord>() NEURUN_ALWAYS_INLINE {
        const auto words = pack_of<kBlockVectors>([&](Index v) NEURUN_ALWAYS_INLINE {
          return load_ints(codes + kWord * kWordsSize + v * kVectorSize);
        });
        unrolled<C::kPerWord>([&]<Index kI>() NEURUN_ALWAYS_INLINE {
          constexpr Index kPlace = code_place(kI, kBits, C::kElementSize);
          constexpr int kAt = kHeight(kPlace % kChains);
          const Floats x =
              splat(load_scalar<float>(inputs + (kWord * C::kPerWord + kI) * kFloatSize));
          unrolled<kBlockVectors>([&]<Index kV>() NEURUN_ALWAYS_INLINE {
            const Ints code = hn::And(shifted_down<kPlace * kBits - kAt>(words[kV]),
                                      hn::Set(kI32, C::kMask << kAt));
            Floats& sum = sums[kPlace % kChains * kBlockVectors + kV];
            sum = hn::MulAdd(hn::ConvertTo(kF32, code), x, sum);
          });
        });
      });
      codes += C::kStepSize;
      inputs += BlockLayout::kStep * kFloatSize;
    }
    return pack_of<kBlockVectors>([&](Index v) NEURUN_ALWAYS_INLINE {
      Floats total = sums[v] + splat(run_start<float>(terms));
      unrolled<kChains - 1>([&]<Index kI>() NEURUN_ALWAYS_INLINE {
        constexpr float kFactor = 1.0F / (1 << kHeight(kI + 1));
        total = hn::MulAdd(sums[(kI + 1) * kBlockVectors + v], splat(kFactor), total);
      });
      return total;
    });
  };
  const BlockLayout layout = *product.layout;
  multiply_panels<kBits, kFloatSize>(product, layout, panels, sum_run);
}

}  // namespace neurun::core::simd::NEURUN_SIMD
