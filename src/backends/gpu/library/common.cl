// Element types, and the arithmetic that several kernels share.

#define UNROLL _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")
// Other compilers can take minutes over the unrolled loops.
#if CAPABILITY > 0
#define SOME_AT_A_TIME _Pragma("unroll 8")
#else
#define SOME_AT_A_TIME ROLLED
#endif
#define EACH(j, count) UNROLL for (uint j = 0; j < (count); ++j)
#define CEIL_DIV(a, b) (((a) + (b) - 1) / (b))
#define SMALLER(a, b) ((b) < (a) ? (b) : (a))

#define NOT_A_NUMBER as_float(0x7FC00000u)
#define LARGEST_FLOAT 3.402823466e38f
#define IS_FINITE(x) (fabs(x) <= LARGEST_FLOAT)

// Folds. The first two give NaN if either is NaN, which fmin() and fmax() would drop.
#define SMALLER_OF(a, b) ((b) < (a) || (b) != (b) ? (b) : (a))
#define LARGER_OF(a, b) ((b) > (a) || (b) != (b) ? (b) : (a))
#define PLUS(a, b) ((a) + (b))
#define WRAPPING_PLUS(a, b) ((u64)(a) + (u64)(b))
#define PLUS_SQUARE(a, b) ((a) + (b) * (b))
#define TIMES(a, b) ((a) * (b))

typedef float f32;
typedef ushort f16;
typedef signed char i8;
typedef uchar u8;
typedef short i16;
typedef ushort u16;
typedef int i32;
typedef uchar flag;

typedef uchar raw1;
typedef ushort raw2;
typedef uint raw4;
typedef uint2 raw8;
typedef uint4 raw16;

typedef union {
  uint4 raw;
  float e[4];
} Quad;

// A word, repeated or cut to the size of each.
#define FILL_raw1(word) ((uchar)(word))
#define FILL_raw2(word) ((ushort)(word))
#define FILL_raw4(word) (word)
#define FILL_raw8 ALL_TWO
#define FILL_raw16 ALL_FOUR

// NVIDIA's assembler delays loads to save registers, but moves nothing across this idle instruction.
#if CAPABILITY > 0
#define KEEP_ORDER() asm volatile("pmevent 0;" ::: "memory")
#else
#define KEEP_ORDER() (void)0
#endif

#if CAPABILITY >= 61
DEVICE float half_to_float(f16 x) {
  float y;
  asm("cvt.f32.f16 %0, %1;" : "=f"(y) : "h"(x));
  return y;
}
DEVICE f16 float_to_half(float x) {
  f16 y;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(y) : "f"(x));
  return y;
}
// Adds the products of two sets of four signed bytes.
DEVICE int dot_bytes(uint a, uint b, int sum) {
  asm("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
  return sum;
}
#else
DEVICE float half_to_float(f16 x) { return vload_half(0, (const half*)&x); }
DEVICE f16 float_to_half(float x) {
  f16 y;
  vstore_half_rte(x, 0, (half*)&y);
  return y;
}
DEVICE int dot_bytes(uint a, uint b, int sum) {
  const int4 products = convert_int4(as_char4(a)) * convert_int4(as_char4(b));
  return sum + products.x + products.y + products.z + products.w;
}
#endif

// Kernels compute in float, int or i64, whatever the stored type.
#define WIDEN_f16 half_to_float
#define NARROW_f16 float_to_half
#define WIDEN_f32
#define NARROW_f32
#define WIDEN_i8
#define NARROW_i8 (i8)
#define WIDEN_u8
#define NARROW_u8 (u8)
#define WIDEN_i16
#define NARROW_i16 (i16)
#define WIDEN_u16
#define NARROW_u16 (u16)
#define WIDEN_i32
#define NARROW_i32
#define WIDEN_i64
#define NARROW_i64
#define WIDEN_flag(x) ((x) != 0)
#define NARROW_flag (flag)

// Both move `count` elements of type T, as one aligned access of type Raw.
#define LOAD(T, count, Raw, to, base, index)                           \
  {                                                                    \
    union { Raw raw; T e[count]; } pack;                               \
    pack.raw = *(GLOBAL const Raw*)((GLOBAL const T*)(base) + (index)); \
    EACH(n_, count) (to)[n_] = WIDEN_##T(pack.e[n_]);                  \
  }
#define STORE(T, count, Raw, from, base, index)             \
  {                                                         \
    union { Raw raw; T e[count]; } pack;                    \
    EACH(n_, count) pack.e[n_] = NARROW_##T((from)[n_]);    \
    *(GLOBAL Raw*)((GLOBAL T*)(base) + (index)) = pack.raw; \
  }

DEVICE float add_product_float(float sum, float a, float b) { return MULTIPLY_ADD(a, b, sum); }
DEVICE int add_product_int(int sum, int a, int b) { return (int)((uint)sum + (uint)a * (uint)b); }

// NaN passes through.
DEVICE float bounded(float x, float low, float high) { return x < low ? low : x > high ? high : x; }

// The bounds are whole and have the zero point taken off, so they can come before the rounding.
DEVICE int requantized(float scaled, float low, float high, int zero_point) {
  return (int)rint(fmin(fmax(scaled, low), high)) + zero_point;
}
