// How codes of each width are unpacked and multiplied on this instruction set.
#pragma once

#include "backends/cpu/simd/block_loops.h"
#include "backends/cpu/simd/halves.h"
#include "backends/cpu/simd/intrinsics.h"

namespace neurun::core::simd::NEURUN_SIMD {

inline constexpr Index kBlockVectors = 2;
inline constexpr Index kBlockWidth = kBlockVectors * kLanes;
/// Bytes of a 32-bit word, or a float, for each column.
inline constexpr Index kWordsSize = kBlockVectors * kVectorSize;
inline constexpr Index kRunTermsSize = sizeof(RunTerms);
inline constexpr Index kLineSize = 64;

/// Most files have blocks of this length, whose loops' upkeep would rival their arithmetic.
inline constexpr Index kUsualBlock = 32;

/// A layout of such blocks, in a form that lets the compiler make straight code of them.
HWY_INLINE BlockLayout with_usual_block(BlockLayout layout) {
  layout.block = layout.run = kUsualBlock;
  layout.runs_per_block = 1;
  return layout;
}

using PanelFloats = Pack<Floats, kBlockVectors>;

HWY_INLINE PanelFloats load_panel_floats(const void* from) {
  return pack_of<kBlockVectors>([&](Index v) NEURUN_ALWAYS_INLINE {
    return load(static_cast<const float*>(from) + v * kLanes);
  });
}

HWY_INLINE void store_panel_floats(const PanelFloats& floats, std::byte* to) {
  unrolled<kBlockVectors>([&]<Index kV>()
                              NEURUN_ALWAYS_INLINE { store(floats[kV], to + kV * kVectorSize); });
}

HWY_INLINE PanelFloats load_terms(TermType type, const std::byte* from) {
  if (type == TermType::kFloat32) return load_panel_floats(from);
  if (type == TermType::kBFloat16)
    return {BFloat16::widen(from), BFloat16::widen(from + kHalvesSize)};
  return {Float16::widen(from), Float16::widen(from + kHalvesSize)};
}

template <int kShift>
HWY_INLINE Ints shifted_down(Ints words) {
  if constexpr (kShift == 0) return words;
  const hn::RebindToUnsigned<decltype(kI32)> plain;
  return hn::BitCast(kI32, hn::ShiftRight<kShift>(hn::BitCast(plain, words)));
}

/// Four words of a prepared row. Each holds the inputs that one lane multiplies at once.
class InputWords {
 public:
  InputWords() = default;
#if HWY_ARCH_ARM
  HWY_INLINE explicit InputWords(const std::byte* from) : words_(load_ints(from)) {}
  template <Index kWord>
  [[nodiscard]] HWY_INLINE Ints spread() const {
    return hn::Broadcast<kWord>(words_);
  }
  [[nodiscard]] HWY_INLINE int8x16_t bytes() const { return vreinterpretq_s8_s32(words_.raw); }

 private:
  Ints words_;
#else
  HWY_INLINE explicit InputWords(const std::byte* from) : from_(from) {}
  template <Index kWord>
  [[nodiscard]] HWY_INLINE Ints spread() const {
    return hn::Set(kI32, load_scalar<std::int32_t>(from_ + 4 * kWord));
  }

 private:
  const std::byte* from_;
#endif
};

/// Sums in int32, of dot products of bytes or of pairs of int16.
struct WideSums {
  static constexpr Index kElementSize = kHasDotProduct ? 1 : 2;
  static constexpr Index longest_run(Index /*bits*/) { return 256; }
  /// What from() takes to start at these sums.
  HWY_INLINE static Ints starts_at(Ints totals) { return totals; }
  HWY_INLINE static WideSums from(std::int32_t start) { return {hn::Set(kI32, start)}; }

  template <Index kWord>
  HWY_INLINE void add(Ints codes, const InputWords& inputs) {
#ifdef __ARM_FEATURE_DOTPROD
    sums = Ints(vdotq_laneq_s32(sums.raw, vreinterpretq_s8_s32(codes.raw), inputs.bytes(), kWord));
#else
    sums = add_group_products(sums, codes, inputs.spread<kWord>());
#endif
  }
  [[nodiscard]] HWY_INLINE Ints total() const {
    Pack<Ints, 1> result{sums};
    settle(result);
    return result[0];
  }

  Ints sums;
};

#if defined(__AVX2__) || HWY_ARCH_ARM
/// Sums in int16, which hold a short run of products with codes of at most 4 bits.
struct NarrowSums {
  static constexpr Index kElementSize = 1;
  static constexpr Index longest_run(Index bits) { return bits == 4 ? 32 : 128; }

#if HWY_ARCH_ARM
  HWY_INLINE static Ints starts_at(Ints totals) { return totals; }
  HWY_INLINE static NarrowSums from(std::int32_t start) {
    return {vdupq_n_s16(0), vdupq_n_s16(0), start};
  }

  template <Index kWord>
  HWY_INLINE void add(Ints codes, const InputWords& inputs) {
    const int8x16_t a = vreinterpretq_s8_s32(codes.raw);
    const int8x16_t b = vreinterpretq_s8_s32(inputs.spread<kWord>().raw);
    low = vmlal_s8(low, vget_low_s8(a), vget_low_s8(b));
    high = vmlal_high_s8(high, a, b);
  }
  [[nodiscard]] HWY_INLINE Ints total() const {
    return Ints(vpaddq_s32(vpaddlq_s16(low), vpaddlq_s16(high))) + hn::Set(kI32, first);
  }

  int16x8_t low;
  int16x8_t high;
  std::int32_t first;
#else
  /// The sums are even, and each half of a lane takes half. With 4 bits a half then ends within
  /// 128 * 16 * (11 + 4), whatever it wraps to on the way.
  HWY_INLINE static Ints starts_at(Ints totals) {
    const Ints high = hn::ShiftLeft<15>(totals);
    return hn::Or(high, shifted_down<16>(high));
  }
  HWY_INLINE static NarrowSums from(std::int32_t start) { return {hn::Set(kI32, start)}; }

  template <Index kWord>
  HWY_INLINE void add(Ints codes, const InputWords& inputs) {
    const auto products = NEURUN_X86(maddubs_epi16)(codes.raw, inputs.spread<kWord>().raw);
    // As an intrinsic, GCC puts all additions last, and spills the products.
    asm("vpaddw %1, %0, %0" : "+v"(halves.raw) : "v"(products));
  }
  [[nodiscard]] HWY_INLINE Ints total() const {
    return Ints{NEURUN_X86(madd_epi16)(halves.raw, hn::Set(kI16, 1).raw)};
  }

  Ints halves;
#endif
};
#else
using NarrowSums = WideSums;
#endif

template <Index kBits>
struct Codes {
  using Sums = std::conditional_t<kHasDotProduct || kBits == 8, WideSums, NarrowSums>;
  static constexpr Index kElementSize = Sums::kElementSize;
  static constexpr Index kPerWord = 32 / kBits;
  /// The codes in an element of a word.
  static constexpr Index kFields = 8 * kElementSize / kBits;
  static constexpr Index kStepWords = BlockLayout::kStep / kPerWord;
  static constexpr Index kStepSize = kStepWords * kWordsSize;
  static constexpr int kMask = (1 << kBits) - 1;
  static constexpr int kMiddle = 1 << (kBits - 1);
  /// Arm's dot products take signed bytes, so there 8-bit codes lose the middle one at once.
  static constexpr bool kIsCentred = HWY_ARCH_ARM != 0 && kFields == 1;

  /// The same field of each element.
  template <Index kField>
  HWY_INLINE static Ints field(Ints words) {
    if constexpr (kIsCentred) return hn::Xor(words, hn::BitCast(kI32, hn::Set(kU8, kMiddle)));
    if constexpr (kFields == 1) return words;
    constexpr unsigned kEach = kElementSize == 1 ? 0x01010101 : 0x00010001;
    return hn::And(shifted_down<kField * kBits>(words),
                   hn::Set(kI32, static_cast<int>(kMask * kEach)));
  }

  /// Calls visit<word of the inputs, vector>(codes) for a step's packed codes.
  HWY_INLINE static void for_each_field(const std::byte* step, auto visit) {
    unrolled<kStepWords * kBlockVectors>([&]<Index kI>() NEURUN_ALWAYS_INLINE {
      const Ints words = load_ints(step + kI * kVectorSize);
      unrolled<kFields>([&]<Index kField>() NEURUN_ALWAYS_INLINE {
        visit.template operator()<kI / kBlockVectors * kFields + kField, kI % kBlockVectors>(
            field<kField>(words));
      });
    });
  }

  static void arrange(std::byte* words, Index size, std::uint32_t flip) {
    for (Index at = 0; at < size; at += kVectorSize) {
      const Ints given = hn::Xor(load_ints(words + at), hn::Set(kI32, static_cast<int>(flip)));
      Ints arranged = hn::Zero(kI32);
      unrolled<kPerWord>([&]<Index kI>() NEURUN_ALWAYS_INLINE {
        constexpr int kShift = code_place(kI, kBits, kElementSize) * kBits;
        const Ints code = hn::And(shifted_down<kI * kBits>(given), hn::Set(kI32, kMask));
        arranged = hn::Or(arranged, hn::ShiftLeft<kShift>(code));
      });
      store(arranged, words + at);
    }
  }
};

HWY_INLINE float run_scale(const std::byte* terms) {
  return load_scalar<float>(terms + offsetof(RunTerms, scale));
}
template <class T>
HWY_INLINE T run_start(const std::byte* terms) {
  return load_scalar<T>(terms + offsetof(RunTerms, start));
}
HWY_INLINE float run_sum(const std::byte* terms) {
  return load_scalar<float>(terms + offsetof(RunTerms, sum));
}

/// Calls visit(the block's terms, the run's codes) for the runs of an expansion.
template <Index kBits>
HWY_INLINE void for_each_run(const BlockExpansion& expansion, auto visit) {
  const BlockLayout layout = *expansion.layout;
  const Index run_size = layout.run / BlockLayout::kStep * Codes<kBits>::kStepSize;
  const std::byte* block =
      expansion.panel + expansion.first_run / layout.runs_per_block * layout.block_size;
  Index in_block = expansion.first_run % layout.runs_per_block;
  for (Index left = expansion.runs; left > 0; --left) {
    visit(block, block + layout.terms_size + in_block * run_size);
    if (++in_block < layout.runs_per_block) continue;
    in_block = 0;
    block += layout.block_size;
  }
}

}  // namespace neurun::core::simd::NEURUN_SIMD
