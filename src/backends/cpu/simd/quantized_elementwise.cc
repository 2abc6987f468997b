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

template <bool kMultiply>
void quantized_binary_loop(const ElementwiseBlock& given, const ElementwiseParams& params) {
  const ElementwiseBlock block = given;  // A copy, which no store can change.
  const Finish finish = params.finish;
  const Centred left(params.a);
  const Centred right(params.b);
  const Floats a_scale = splat(params.a.scale);
  const Floats b_scale = splat(params.b.scale);
  for (Index row = 0; row < block.rows; ++row) {
    const std::byte* a = block.a.data + row * block.a.stride;
    const std::byte* b = block.b.data + row * block.b.stride;
    const auto map = [&](auto b_at) NEURUN_ALWAYS_INLINE {
      map_to_bytes(block.columns, block.out + row * block.out_stride, finish,
                   [&](Index column) NEURUN_ALWAYS_INLINE {
                     const Floats x = left.at(a + column);
                     return kMultiply ? x * b_at(column) * a_scale
                                      : x * a_scale + b_at(column) * b_scale;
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

void quantize_loop(const ElementwiseBlock& block, const ElementwiseParams& params) {
  const Finish finish = params.finish;
  const Floats scale = splat(params.a.scale);
  for (Index row = 0; row < block.rows; ++row) {
    const std::byte* a = block.a.data + row * block.a.stride;
    map_to_bytes(block.columns, block.out + row * block.out_stride, finish,
                 [&](Index column) NEURUN_ALWAYS_INLINE {
                   const Floats real = load(a + column * kFloatSize) / scale;
                   const Floats bounded =
                       hn::IfThenZeroElse(hn::IsNaN(real), clamp(real, splat(-512), splat(512)));
                   return hn::ConvertTo(kF32, round_half_away(bounded));
                 });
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

constexpr Index kTableSize = 256;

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

#else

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

void add_quantized_elementwise(Kernels& kernels) {
  kernels.quantized = {.add = quantized_binary_loop<false>,
                       .mul = quantized_binary_loop<true>,
                       .quantize = quantize_loop,
                       .dequantize = dequantize_loop,
                       .look_up = look_up_loop};
  kernels.prepare_table = prepare_table;
}

}  // namespace neurun::core::simd::NEURUN_SIMD
