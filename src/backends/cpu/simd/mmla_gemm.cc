// 8-bit products with Arm's smmla, which multiplies two rows by two columns along 8 bytes.
#include "backends/cpu/simd/integer_tiles.h"

namespace neurun::core::simd::NEURUN_SIMD {
namespace {

constexpr Index kMatrixGroup = 8;
/// The weights of kLanes columns for one step.
constexpr Index kMatrixWeights = kLanes * kMatrixGroup;

/// Makes a 2x2 block of one half of two rows' sums, and one of the rows again from two blocks.
HWY_INLINE Ints halves_of(Ints first, Ints second, Index half) {
  return half == 0 ? hn::ConcatLowerLower(kI32, second, first)
                   : hn::ConcatUpperUpper(kI32, second, first);
}

HWY_INLINE int8x8_t load_group(const std::byte* from) {
  return vld1_s8(reinterpret_cast<const std::int8_t*>(from));
}

struct MatrixTiles {
  template <Index kRows, Index kVectors>
  HWY_NOINLINE static void multiply(const IntegerGemm& gemm, TileRun tiles) {
    // An odd row is paired with itself.
    constexpr Index kPairs = (kRows + 1) / 2;
    constexpr Index kBlocks = 2 * kVectors;
    const auto second_of = [](Index pair)
                               NEURUN_ALWAYS_INLINE { return lesser(2 * pair + 1, kRows - 1); };
    const bool streams = turn_to_streaming<kRows>(gemm.rows, tiles);
    for (Index first = tiles.first; first < tiles.last; first += kRows) {
      const auto rows = row_pointers<kRows>(gemm.rows, first);
      auto sums = pack_of<kRows * kVectors>([&](Index i) NEURUN_ALWAYS_INLINE {
        return column_biases<kVectors>(gemm, i % kVectors);
      });
      add_row_biases<kRows, kVectors>(gemm, first, sums);
      auto blocks = pack_of<kPairs * kBlocks>([&](Index i) NEURUN_ALWAYS_INLINE {
        const Index pair = i / kBlocks;
        const Index vector = i % kBlocks / 2;
        return halves_of(sums[2 * pair * kVectors + vector],
                         sums[second_of(pair) * kVectors + vector], i % 2);
      });
      const std::byte* weights = gemm.panel.weights;
      for_each_step<1, 1, kMatrixGroup>(gemm.rows, tiles, [&](Index at) NEURUN_ALWAYS_INLINE {
        if (kRows <= 2 && streams) fetch_stream<kVectors * kMatrixWeights>(weights);
        const auto inputs = pack_of<kPairs>([&](Index pair) NEURUN_ALWAYS_INLINE {
          return vcombine_s8(load_group(rows[2 * pair] + at),
                             load_group(rows[second_of(pair)] + at));
        });
        for_each_row<kBlocks>(
            [&](Index block) NEURUN_ALWAYS_INLINE {
              return vreinterpretq_s8_u8(load_bytes(weights + block * kVectorSize).raw);
            },
            [&]<Index kBlock>(int8x16_t w) NEURUN_ALWAYS_INLINE {
              unrolled<kPairs>([&]<Index kPair>() NEURUN_ALWAYS_INLINE {
                Ints& block = blocks[kPair * kBlocks + kBlock];
                block = Ints(vmmlaq_s32(block.raw, inputs[kPair], w));
              });
            });
        weights += kVectors * kMatrixWeights;
      });
      unrolled<kRows * kVectors>([&]<Index kI>() NEURUN_ALWAYS_INLINE {
        constexpr Index kRow = kI / kVectors;
        constexpr Index kBlock = kRow / 2 * kBlocks + kI % kVectors * 2;
        sums[kI] = halves_of(blocks[kBlock], blocks[kBlock + 1], kRow % 2);
      });
      end_integer_tile<kRows, kVectors, most_tile_rows(kVectors)>(gemm, first, sums);
    }
  }
};

void matrix_gemm(const IntegerGemm& gemm) { multiply_panel<MatrixTiles>(gemm, kMatrixWeights); }

}  // namespace

void add_matrix_products(Kernels& kernels) {
  kernels.integer.group = kMatrixGroup;
  kernels.integer.multiply = matrix_gemm;
  kernels.cost_of_shorts *= 2;
}

}  // namespace neurun::core::simd::NEURUN_SIMD
