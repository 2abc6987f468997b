// One step of a product of 16 x 8 tiles on NVIDIA's tensor cores. Each lane brings a chunk of
// rows 0 to 7 (`upper`), one of rows 8 to 15 (`lower`), and one of the weights.

#define MMA(shape, R, c, a0, a1, a2, a3, b0, b1)                                               \
  asm("mma.sync.aligned." shape " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"       \
      : R(c[0]), R(c[1]), R(c[2]), R(c[3]) : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "r"(b0), "r"(b1))

DEVICE void multiply_words(SUM* c, uint upper0, uint lower0, uint upper1, uint lower1, uint b0, uint b1) {
#if CHUNK == 4
  MMA("m16n8k8.row.col.f32.tf32.tf32.f32", "+f", c, upper0, lower0, upper1, lower1, b0, b1);
#elif CAPABILITY >= 80 && IS_QUANTIZED
  MMA("m16n8k32.row.col.s32.s8.s8.s32", "+r", c, upper0, lower0, upper1, lower1, b0, b1);
#elif CAPABILITY >= 80
  MMA("m16n8k16.row.col.f32.f16.f16.f32", "+f", c, upper0, lower0, upper1, lower1, b0, b1);
#elif IS_QUANTIZED
  const uint a[4] = {upper0, lower0, upper1, lower1};
  EACH(n, 4) {
    asm("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0,%1}, {%2}, {%3}, {%0,%1};"
        : "+r"(c[n % 2 * 2]), "+r"(c[n % 2 * 2 + 1])
        : "r"(a[n]), "r"(n < 2 ? b0 : b1));
  }
#else
  EACH(n, 2) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(n == 0 ? upper0 : upper1), "r"(n == 0 ? lower0 : lower1), "r"(n == 0 ? b0 : b1));
  }
#endif
}

DEVICE void multiply_chunks(SUM* c, uint4 upper, uint4 lower, uint4 b) {
  multiply_words(c, upper.x, lower.x, upper.y, lower.y, b.x, b.y);
  multiply_words(c, upper.z, lower.z, upper.w, lower.w, b.z, b.w);
}

#if CHUNK == 4
// Tensor cores keep 11 bits of a float, and round their sums towards zero. So each operand is
// split into a head of 11 bits and a tail, the three products that matter are formed apart, and the
// large one is added up by ordinary instructions. That is as accurate as float32.
typedef struct {
  uint4 head, tail;
} Fragment;
typedef struct {
  float large[4], small[4];
} Sums;

DEVICE Fragment fragment_of(uint4 raw) {
  Chunk head, tail;
  head.raw = tail.raw = raw;
  EACH(j, 4) {
    head.words[j] = (head.words[j] + 0x1000u) & 0xFFFFE000u;
    tail.e[j] -= head.e[j];
  }
  const Fragment fragment = {head.raw, tail.raw};
  return fragment;
}

DEVICE void multiply_step(Sums* sums, Fragment upper, Fragment lower, Fragment b) {
  float large[4] = {0, 0, 0, 0};
  multiply_chunks(large, upper.head, lower.head, b.head);
  multiply_chunks(sums->small, upper.head, lower.head, b.tail);
  multiply_chunks(sums->small, upper.tail, lower.tail, b.head);
  EACH(j, 4) sums->large[j] += large[j];
}

// The tail of an infinity is NaN.
DEVICE float sum_at(const Sums* sums, uint j) {
  return IS_FINITE(sums->large[j]) ? sums->large[j] + sums->small[j] : sums->large[j];
}

#else
typedef uint4 Fragment;
typedef struct {
  SUM large[4];
} Sums;

DEVICE Fragment fragment_of(uint4 raw) { return raw; }
DEVICE void multiply_step(Sums* sums, Fragment upper, Fragment lower, Fragment b) {
  multiply_chunks(sums->large, upper, lower, b);
}
DEVICE SUM sum_at(const Sums* sums, uint j) { return sums->large[j]; }
#endif
