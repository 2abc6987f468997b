#include "backends/cpu/simd/vector.h"

namespace neurun::core::simd::NEURUN_SIMD {
namespace {

#if HWY_ARCH_ARM

void prepare_table(std::uint8_t* /*table*/) {}

HWY_INLINE Bytes look_up(Bytes indexes, const std::uint8_t* table) {
  uint8x16_t found = vqtbl4q_u8(vld1q_u8_x4(table), indexes.raw);
  for (Index part = 1; part < 4; ++part) {
    indexes = indexes - hn::Set(kU8, 64);
    found = vqtbx4q_u8(found, vld1q_u8_x4(table + part * 64), indexes.raw);
  }
  return Bytes(found);
}

#elif defined(__SSSE3__)

constexpr Index kTableSize = 256;

// A byte shuffle looks up 16 entries, and gives zero for a negative index. So each half of the
// table is kept as the differences between its rows of 16, and an index that falls by 16 a row
// collects them up to its own.
void prepare_table(std::uint8_t* table) {
  for (Index i = 0; i < kTableSize; ++i) {
    table[kTableSize + i] = table[i] ^ (i % 128 < 16 ? 0 : table[i - 16]);
  }
}

HWY_INLINE Bytes look_up(Bytes indexes, const std::uint8_t* table) {
  const hn::RebindToSigned<decltype(kU8)> signed_bytes;
  Bytes index = hn::And(indexes, hn::Set(kU8, 0x7F));
  Bytes low = hn::Zero(kU8);
  Bytes high = low;
  unrolled<8>([&]<Index kRow>() NEURUN_ALWAYS_INLINE {
    const std::uint8_t* row = table + kTableSize + kRow * 16;
    low = hn::Xor(low, hn::TableLookupBytesOr0(hn::LoadDup128(kU8, row), index));
    high = hn::Xor(high, hn::TableLookupBytesOr0(hn::LoadDup128(kU8, row + 128), index));
    index = index - hn::Set(kU8, 16);
  });
  const auto is_high = hn::BitCast(signed_bytes, indexes) < hn::Zero(signed_bytes);
  return hn::IfThenElse(hn::RebindMask(kU8, is_high), high, low);
}

#else

void prepare_table(std::uint8_t* /*table*/) {}

/// SSE2 has no byte shuffle. Each half of a vector is put together in a general register.
HWY_INLINE Bytes look_up(Bytes indexes, const std::uint8_t* table) {
  const auto half = [&](__m128i low_indexes) NEURUN_ALWAYS_INLINE {
    const auto eight = static_cast<std::uint64_t>(_mm_cvtsi128_si64(low_indexes));
    std::uint64_t found = 0;
    unrolled<8>([&]<Index kI>() NEURUN_ALWAYS_INLINE {
      found |= std::uint64_t{table[(eight >> (8 * kI)) & 0xFFU]} << (8 * kI);
    });
    return static_cast<std::int64_t>(found);
  };
  return Bytes{_mm_set_epi64x(half(_mm_srli_si128(indexes.raw, 8)), half(indexes.raw))};
}

#endif

void look_up_loop(const ElementwiseBlock& given, const ElementwiseParams& params) {
  const ElementwiseBlock block = given;
  const std::uint8_t* table = params.table;
  const Index last = block.columns - kVectorSize;
  for (Index row = 0; row < block.rows; ++row) {
    const std::byte* a = block.a.data + row * block.a.stride;
    std::byte* out = block.out + row * block.out_stride;
    if (last < 0) {
      for (Index i = 0; i < block.columns; ++i) out[i] = std::byte{table[static_cast<int>(a[i])]};
      continue;
    }
    const Bytes tail = look_up(load_bytes(a + last), table);
    for (Index i = 0; i < last; i += kVectorSize) store(look_up(load_bytes(a + i), table), out + i);
    store(tail, out + last);
  }
}

}  // namespace

void add_table_look_up(Kernels& kernels) {
  kernels.quantized.look_up = look_up_loop;
  kernels.prepare_table = prepare_table;
}

}  // namespace neurun::core::simd::NEURUN_SIMD
