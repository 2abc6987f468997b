#include "backends/cpu/simd/plain_loops.h"

namespace neurun::core::simd::NEURUN_SIMD {
namespace {

/// Its arithmetic wraps around, even after the promotions.
template <class T>
HWY_INLINE auto wrapping(T value) {
  return static_cast<std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>>(value);
}

template <class T>
HWY_INLINE bool is_negative(T value) {
  if constexpr (std::is_signed_v<T>) return value < 0;
  return false;
}

template <class T, auto kFunction, bool kIsReversed>
void map_two(const ElementwiseBlock& block, const ElementwiseParams& /*params*/) {
  for (Index row = 0; row < block.rows; ++row) {
    const std::byte* a = block.a.data + row * block.a.stride;
    const auto map = [&](auto b) NEURUN_ALWAYS_INLINE {
      store_each<T>(block.columns, block.out + row * block.out_stride,
                    [&](Index i) NEURUN_ALWAYS_INLINE {
                      return kIsReversed ? kFunction(b(i), element_at<T>(a, i))
                                         : kFunction(element_at<T>(a, i), b(i));
                    });
    };
    with_reader<T>(block.b.data + row * block.b.stride, block.b.repeats, map);
  }
}

template <class T, auto kFunction>
constexpr LoopPair kCommutative{map_two<T, kFunction, false>, map_two<T, kFunction, false>};
template <class T, auto kFunction>
constexpr LoopPair kOrdered{map_two<T, kFunction, false>, map_two<T, kFunction, true>};

template <class T>
struct Arithmetic {
  static constexpr T kBits = 8 * sizeof(T);

  static HWY_INLINE T neg(T a) { return static_cast<T>(0 - wrapping(a)); }
  static HWY_INLINE T abs(T a) { return is_negative(a) ? neg(a) : a; }
  static HWY_INLINE T sign(T a) { return is_negative(a) ? static_cast<T>(-1) : minimum(a, 1); }
  static HWY_INLINE T square(T a) { return mul(a, a); }
  static HWY_INLINE T logical_not(T a) { return a ^ 1U; }

  static HWY_INLINE T add(T a, T b) { return static_cast<T>(wrapping(a) + wrapping(b)); }
  static HWY_INLINE T sub(T a, T b) { return static_cast<T>(wrapping(a) - wrapping(b)); }
  static HWY_INLINE T mul(T a, T b) { return static_cast<T>(wrapping(a) * wrapping(b)); }
  static HWY_INLINE T maximum(T a, T b) { return a < b ? b : a; }
  static HWY_INLINE T minimum(T a, T b) { return a < b ? a : b; }
  static HWY_INLINE T squared_difference(T a, T b) { return square(sub(a, b)); }
  static HWY_INLINE T bit_and(T a, T b) { return a & b; }
  static HWY_INLINE T bit_or(T a, T b) { return a | b; }
  static HWY_INLINE T bit_xor(T a, T b) { return a ^ b; }

  static HWY_INLINE T left_shift(T a, T b) {
    const auto shifted = static_cast<T>(wrapping(a) << (wrapping(b) % kBits));
    return wrapping(b) < kBits ? shifted : 0;
  }
  static HWY_INLINE T right_shift(T a, T b) {
    return static_cast<T>(a >> minimum(maximum(b, 0), kBits - 1));
  }

  /// Up to 32 bits a quotient of doubles truncates to the right integer, and has vectors. A
  /// divisor that repeats is inverted only once.
  static HWY_INLINE T div(T a, T b) {
    const bool negates = std::is_signed_v<T> && b == static_cast<T>(-1);  // That could overflow.
    const T divisor = b == 0 || negates ? 1 : b;
    constexpr double kOverOne = 1 + 0x1p-50;  // With it, no whole quotient falls short.
    const auto quotient =
        sizeof(T) == 8
            ? static_cast<T>(a / divisor)
            : static_cast<T>(static_cast<double>(a) * (kOverOne / static_cast<double>(divisor)));
    return negates || b == 0 ? mul(quotient, b) : quotient;
  }
  static HWY_INLINE T trunc_mod(T a, T b) { return b == 0 ? 0 : sub(a, mul(div(a, b), b)); }

  /// All ones if a truncating division that leaves `rest` has rounded up.
  static HWY_INLINE T rounded_up(T rest, T b) {
    if constexpr (std::is_unsigned_v<T>) return 0;
    // Without a branch, which mixed signs would have guessed wrong.
    return static_cast<T>(bit_and(bit_or(rest, neg(rest)), bit_xor(rest, b)) >> (kBits - 1));
  }
  static HWY_INLINE T floor_div(T a, T b) { return add(div(a, b), rounded_up(trunc_mod(a, b), b)); }
  static HWY_INLINE T floor_mod(T a, T b) {
    const T rest = trunc_mod(a, b);
    return add(rest, bit_and(b, rounded_up(rest, b)));
  }
};

template <class T>
void clamp_integers(const ElementwiseBlock& block, const ElementwiseParams& params) {
  const auto* bounds = reinterpret_cast<const std::byte*>(params.table);
  map_rows<T, T>(block, [lowest = element_at<T>(bounds, 0),
                         highest = element_at<T>(bounds, 1)](T value) NEURUN_ALWAYS_INLINE {
    return Arithmetic<T>::minimum(Arithmetic<T>::maximum(value, lowest), highest);
  });
}

template <class From, class To>
HWY_NOINLINE void convert_run(const std::byte* in, Index count, std::byte* out) {
  store_each<To>(count, out,
                 [in](Index i) NEURUN_ALWAYS_INLINE { return element_at<From>(in, i); });
}

template <class T>
HWY_NOINLINE void map_as_int32(const ElementwiseBlock& block, const ElementwiseParams& params,
                               ElementwiseLoop loop) {
  constexpr Index kPiece = 512;
  Pack<std::byte, 4 * kPiece> a;
  Pack<std::byte, 4 * kPiece> b;
  const bool repeats = block.b.repeats;
  for (Index row = 0; row < block.rows; ++row) {
    for (Index first = 0; first < block.columns; first += kPiece) {
      const Index count = lesser(kPiece, block.columns - first);
      const Index at = first * Index{sizeof(T)};
      convert_run<T, std::int32_t>(block.a.data + row * block.a.stride + at, count, a.items);
      convert_run<T, std::int32_t>(block.b.data + row * block.b.stride + (repeats ? 0 : at),
                                   repeats ? 1 : count, b.items);
      loop({{a.items}, {b.items, 0, repeats}, a.items, 0, 1, count}, params);
      convert_run<std::int32_t, Signless<T>>(a.items, count,
                                             block.out + row * block.out_stride + at);
    }
  }
}

template <class T, ElementwiseLoop kLoop>
void as_int32(const ElementwiseBlock& block, const ElementwiseParams& params) {
  map_as_int32<T>(block, params, kLoop);
}

/// The loops of a division are long, so narrow integers borrow those of int32.
template <class T, auto kFunction>
consteval LoopPair division() {
  if constexpr (sizeof(T) >= 4) {
    return kOrdered<T, kFunction>;
  } else {
    return {as_int32<T, map_two<std::int32_t, kFunction, false>>,
            as_int32<T, map_two<std::int32_t, kFunction, true>>};
  }
}

template <class T>
consteval IntegerLoops integer_loops() {
  using Bits = Signless<T>;
  using Of = Arithmetic<T>;
  using OfBits = Arithmetic<Bits>;
  using OfWide = Arithmetic<std::conditional_t<(sizeof(T) < 4), std::int32_t, T>>;
  return {.abs = map_one<T, T, Of::abs>,
          .neg = map_one<Bits, Bits, OfBits::neg>,
          .sign = map_one<T, T, Of::sign>,
          .square = map_one<Bits, Bits, OfBits::square>,
          .clamp = clamp_integers<T>,
          .add = kCommutative<Bits, OfBits::add>,
          .sub = kOrdered<Bits, OfBits::sub>,
          .mul = kCommutative<Bits, OfBits::mul>,
          .maximum = kCommutative<T, Of::maximum>,
          .minimum = kCommutative<T, Of::minimum>,
          .squared_difference = kCommutative<Bits, OfBits::squared_difference>,
          .bit_and = kCommutative<Bits, OfBits::bit_and>,
          .bit_or = kCommutative<Bits, OfBits::bit_or>,
          .bit_xor = kCommutative<Bits, OfBits::bit_xor>,
          .left_shift = kOrdered<Bits, OfBits::left_shift>,
          .right_shift = kOrdered<T, Of::right_shift>,
          .div = division<T, OfWide::div>(),
          .floor_div = division<T, OfWide::floor_div>(),
          .floor_mod = division<T, OfWide::floor_mod>(),
          .trunc_mod = division<T, OfWide::trunc_mod>()};
}

template <class T>
void multiply_matrices(const WrappingProduct& given) {
  const WrappingProduct product = given;  // A copy, which no store can change.
  const Index row_size = product.columns * Index{sizeof(T)};
  for (Index row = 0; row < product.rows; ++row) {
    std::byte* sums = product.out + row * row_size;
    const auto add_terms = [&]<Index kCount>(Index first) NEURUN_ALWAYS_INLINE {
      const std::byte* left = product.left + row * product.row_stride;
      const auto factors = pack_of<kCount>([&](Index k) NEURUN_ALWAYS_INLINE {
        return load_scalar<T>(left + (first + k) * product.depth_stride);
      });
      store_each<T>(product.columns, sums, [&](Index i) NEURUN_ALWAYS_INLINE {
        T sum = element_at<T>(sums, i);
        unrolled<kCount>([&]<Index kI>() NEURUN_ALWAYS_INLINE {
          sum += factors[kI] * element_at<T>(product.right + (first + kI) * row_size, i);
        });
        return sum;
      });
    };
    __builtin_memset(sums, 0, row_size);
    Index done = 0;
    for (; done + 4 <= product.depth; done += 4) add_terms.template operator()<4>(done);
    for (; done < product.depth; ++done) add_terms.template operator()<1>(done);
  }
}

using OfBytes = Arithmetic<std::uint8_t>;

constexpr ExactLoops kExactLoops{
    .integers = {integer_loops<std::int8_t>(), integer_loops<std::uint8_t>(),
                 integer_loops<std::int16_t>(), integer_loops<std::uint16_t>(),
                 integer_loops<std::int32_t>(), integer_loops<std::uint32_t>(),
                 integer_loops<std::int64_t>()},
    .logical_not = map_one<bool, bool, OfBytes::logical_not>,
    .logical_and = kCommutative<bool, OfBytes::bit_and>,
    .logical_or = kCommutative<bool, OfBytes::bit_or>,
    .multiply = {multiply_matrices<std::uint32_t>, multiply_matrices<std::uint64_t>}};

}  // namespace

void add_integers(Kernels& kernels) { kernels.exact = &kExactLoops; }

}  // namespace neurun::core::simd::NEURUN_SIMD
