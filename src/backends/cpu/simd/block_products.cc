// Many rows times block weights. A few runs of a panel are expanded, and serve all the rows.
#include "backends/cpu/simd/block_inputs.h"
#include "backends/cpu/simd/block_rows.h"

namespace neurun::core::simd::NEURUN_SIMD {
namespace {

/// Arm holds the rows' inputs in registers too.
constexpr Index kBlockTileRows = HWY_ARCH_ARM != 0 || (kRegisters == 16 && !kHasDotProduct) ? 4 : 6;

template <Index kBits>
void expand_runs(const BlockExpansion& expansion) {
  using C = Codes<kBits>;
  const BlockLayout layout = *expansion.layout;
  std::byte* out = expansion.out;
  for_each_run<kBits>(
      expansion, [&](const std::byte* block, const std::byte* codes) NEURUN_ALWAYS_INLINE {
        for (Index at = 0; at < layout.run; at += BlockLayout::kStep, codes += C::kStepSize) {
          C::for_each_field(codes, [&]<Index kWord, Index kV>(Ints field) NEURUN_ALWAYS_INLINE {
            store(field, out + kWord * kWordsSize + kV * kVectorSize);
          });
          out += C::kStepWords * C::kFields * kWordsSize;
        }
        for (Index at = 0; at < layout.terms_size; at += layout.scales_size, out += kWordsSize) {
          store_panel_floats(load_terms(layout.terms, block + at), out);
        }
      });
}

template <Index kBits>
void decode_runs(const BlockExpansion& expansion, Index stride) {
  using C = Codes<kBits>;
  const BlockLayout layout = *expansion.layout;
  std::byte* out = expansion.out;
  for_each_run<kBits>(
      expansion, [&](const std::byte* block, const std::byte* codes) NEURUN_ALWAYS_INLINE {
        const PanelFloats scales = load_terms(layout.terms, block);
        PanelFloats zeros{splat(C::kMiddle), splat(C::kMiddle)};
        if (layout.has_zero_points) {
          const PanelFloats more = load_terms(layout.terms, block + layout.scales_size);
          zeros = {zeros[0] + more[0], zeros[1] + more[1]};
        }
        for (Index at = 0; at < layout.run; at += C::kPerWord, codes += kWordsSize) {
          fetch_ahead(codes, kWordsSize);
          const Pack<Ints, kBlockVectors> words{load_ints(codes), load_ints(codes + kVectorSize)};
          unrolled<C::kPerWord>([&]<Index kI>() NEURUN_ALWAYS_INLINE {
            constexpr int kShift = code_place(kI, kBits, C::kElementSize) * kBits;
            const auto weights = [&](Index v) NEURUN_ALWAYS_INLINE {
              const Ints code = hn::And(shifted_down<kShift>(words[v]), hn::Set(kI32, C::kMask));
              return (hn::ConvertTo(kF32, code) - zeros[v]) * scales[v];
            };
            store_panel_floats(pack_of<kBlockVectors>(weights), out);
            out += stride;
          });
        }
      });
}

/// Spreads the fetching of the upcoming weights over the runs of all tiles.
struct Upcoming {
  const std::byte* next;
  const std::byte* end;
  Index each_run;

  HWY_INLINE void fetch_some() {
    for (Index i = 0; i < each_run && next < end; ++i, next += kLineSize) {
      __builtin_prefetch(next, 0, 2);
    }
  }
};

template <class Sums, Index kRows, bool kHasZeroPoints>
HWY_NOINLINE void multiply_block_tile(const BlockTiles& tiles, Index first, Upcoming& upcoming) {
  const BlockProduct& product = tiles.product;
  const Index run_size = product.layout->run * Sums::kElementSize;
  std::byte* out = product.out + first * tiles.out_stride;
  Pack<const std::byte*, kRows> rows;
  Pack<PanelFloats, kRows> totals;
  unrolled<kRows>([&]<Index kR>() NEURUN_ALWAYS_INLINE {
    const std::byte* row = product.rows + (first + kR) * tiles.row_stride;
    totals[kR] = product.bias != nullptr ? first_totals(product.bias, product.weight_sums, row)
                                         : load_panel_floats(out + kR * tiles.out_stride);
    asm("" : "+r"(row));  // Keeps the compiler from going through vector registers.
    rows[kR] = row;
  });
  const std::byte* weights = product.weights;
  Index at = kFloatSize + tiles.first_run * (run_size + kRunTermsSize);
  for (Index left = tiles.runs; left > 0; --left, at += kRunTermsSize) {
    upcoming.fetch_some();
    const Index end = at + run_size;
    auto sums = pack_of<kRows * kBlockVectors>([&](Index i) NEURUN_ALWAYS_INLINE {
      return Sums::from(run_start<std::int32_t>(rows[i / kBlockVectors] + end));
    });
    do {
      const auto inputs =
          pack_of<kRows>([&](Index r) NEURUN_ALWAYS_INLINE { return InputWords(rows[r] + at); });
      unrolled<4>([&]<Index kWord>() NEURUN_ALWAYS_INLINE {
        const Pack<Ints, kBlockVectors> codes{load_ints(weights), load_ints(weights + kVectorSize)};
        weights += kWordsSize;
        unrolled<kRows * kBlockVectors>([&]<Index kI>() NEURUN_ALWAYS_INLINE {
          sums[kI].template add<kWord>(codes[kI % kBlockVectors], inputs[kI / kBlockVectors]);
        });
      });
      at += 16;
    } while (at != end);
    unrolled<kRows * kBlockVectors>([&]<Index kI>() NEURUN_ALWAYS_INLINE {
      const std::byte* terms = rows[kI / kBlockVectors] + end;
      const std::byte* scales = weights + kI % kBlockVectors * kVectorSize;
      Floats real = hn::ConvertTo(kF32, sums[kI].total()) * splat(run_scale(terms));
      if constexpr (kHasZeroPoints) {
        real = hn::NegMulAdd(load(scales + kWordsSize), splat(run_sum(terms)), real);
      }
      Floats& total = totals[kI / kBlockVectors][kI % kBlockVectors];
      total = hn::MulAdd(real, load(scales), total);
    });
    weights += (kHasZeroPoints ? 2 : 1) * kWordsSize;
  }
  unrolled<kRows>([&]<Index kR>() NEURUN_ALWAYS_INLINE {
    store_panel_floats(totals[kR], out + kR * tiles.out_stride);
  });
}

template <class Sums>
void multiply_block_tiles(const BlockTiles& tiles) {
  // Tiles of nearly equal height, since a last one of a row or two could not fill the pipeline.
  Index count = (tiles.row_count + kBlockTileRows - 1) / kBlockTileRows;
  Upcoming upcoming{tiles.upcoming, tiles.upcoming + tiles.upcoming_size,
                    tiles.upcoming_size / (kLineSize * count * tiles.runs) + 1};
  for (Index first = 0; count > 0; --count) {
    const Index left = tiles.row_count - first;
    const Index rows = count > 2 ? kBlockTileRows : (left + count - 1) / count;
    unrolled<kBlockTileRows>([&]<Index kI>() NEURUN_ALWAYS_INLINE {
      if (rows != kI + 1) return;
      tiles.product.layout->has_zero_points
          ? multiply_block_tile<Sums, kI + 1, true>(tiles, first, upcoming)
          : multiply_block_tile<Sums, kI + 1, false>(tiles, first, upcoming);
    });
    first += rows;
  }
}

template <Index kBits>
constexpr BlockCodeLoops kCodeLoops{
    .element_size = Codes<kBits>::kElementSize,
    .longest_run = Codes<kBits>::Sums::longest_run(kBits),
    .arrange = Codes<kBits>::arrange,
    .quantize = quantize_block_row<kBits>,
    .multiply_row = multiply_block_row<kBits>,
    .expand = expand_runs<kBits>,
    .multiply_tiles = multiply_block_tiles<typename Codes<kBits>::Sums>,  // NOLINT(*-typename)
    .stage_floats = stage_block_row<kBits>,
    .multiply_float_row = multiply_float_block_row<kBits>,
    .decode = decode_runs<kBits>};

constexpr BlockLoops kBlockLoops{
    kBlockWidth, kBlockTileRows, {kCodeLoops<2>, kCodeLoops<4>, kCodeLoops<8>}};

}  // namespace

void add_block_products(Kernels& kernels) { kernels.blocks = &kBlockLoops; }

}  // namespace neurun::core::simd::NEURUN_SIMD
