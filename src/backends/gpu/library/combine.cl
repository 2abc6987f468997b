// Folding the values of several threads, so that each gets the result. All threads of the group
// take part, and `room` is local memory for 2 * THREADS values.

#define COMBINE_ANY(T, value, F, lanes, lane, slot, room)                                \
  if ((lanes) > 1) {                                                                     \
    LOCAL T* cells = (LOCAL T*)(room) + (slot) * ((lanes) + 1);                          \
    cells[lane] = value;                                                                 \
    BARRIER();                                                                           \
    if ((lanes) > 16) {                                                                  \
      if ((lane) < 16) {                                                                 \
        for (uint n_ = (lane) + 16; n_ < (lanes); n_ += 16) value = F(value, cells[n_]); \
        cells[lane] = value;                                                             \
      }                                                                                  \
      BARRIER();                                                                         \
    }                                                                                    \
    value = cells[0];                                                                    \
    for (uint n_ = 1; n_ < SMALLER(lanes, 16); ++n_) value = F(value, cells[n_]);        \
    BARRIER();                                                                           \
  }

// For runs of neighbouring threads. `lanes` is a power of two, or a multiple of 32.
#if CAPABILITY >= 70 && THREADS % 32 == 0
#define COMBINE_RUN(T, value, F, lanes, room)                                  \
  {                                                                            \
    UNROLL for (uint apart_ = SMALLER(lanes, 32) / 2; apart_ > 0; apart_ /= 2) { \
      union { T whole; uint words[sizeof(T) / 4]; } other_;                    \
      other_.whole = value;                                                    \
      EACH(n_, sizeof(T) / 4) {                                                \
        asm volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, -1;" : "+r"(other_.words[n_]) : "r"(apart_)); \
      }                                                                        \
      value = F(value, other_.whole);                                          \
    }                                                                          \
    if ((lanes) > 32) {                                                        \
      LOCAL T* cells = (LOCAL T*)(room) + THREAD / (lanes) * ((lanes) / 32);   \
      if (THREAD % 32 == 0) cells[THREAD % (lanes) / 32] = value;              \
      BARRIER();                                                               \
      value = cells[0];                                                        \
      UNROLL for (uint n_ = 1; n_ < (lanes) / 32; ++n_) value = F(value, cells[n_]); \
      BARRIER();                                                               \
    }                                                                          \
  }
#else
#define COMBINE_RUN(T, value, F, lanes, room) \
  COMBINE_ANY(T, value, F, lanes, THREAD % (lanes), THREAD / (lanes), room)
#endif
