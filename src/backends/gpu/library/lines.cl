// Operations along lines of a tensor. LANES threads share a line, and a group takes SLOTS lines.

#define SLOTS (THREADS / LANES)
#define FAN SMALLER(LANES, 16)

// Folds the lanes' values, and gives every lane the result.
#if LANES == 1
#define COMBINE(T, value, F)
#else
#define COMBINE(T, value, F)                                                           \
  {                                                                                    \
    LOCAL T* cells = (LOCAL T*)memory + slot * (LANES + 1);                            \
    cells[lane] = value;                                                               \
    BARRIER();                                                                         \
    if (LANES > FAN) {                                                                 \
      if (lane < FAN) {                                                                \
        for (uint n = lane + FAN; n < LANES; n += FAN) value = F(value, cells[n]);     \
        cells[lane] = value;                                                           \
      }                                                                                \
      BARRIER();                                                                       \
    }                                                                                  \
    value = cells[0];                                                                  \
    for (uint n = 1; n < FAN; ++n) value = F(value, cells[n]);                         \
    BARRIER();                                                                         \
  }
#endif

// Other compilers can take minutes over the unrolled loops.
#if CAPABILITY > 0
#define FOUR_AT_A_TIME _Pragma("unroll 4")
#else
#define FOUR_AT_A_TIME ROLLED
#endif

DEVICE VALUE value_at(PARAMETERS, uint i) {
  VALUE value;
  read_input(ARGUMENTS, i, &value);
  return value;
}

// Runs `body` on this lane's share of the line: element `r` is `x`, at index `i` of the tensor.
#define ALONG(body)                                   \
  FOUR_AT_A_TIME for (uint r = lane; r < LENGTH; r += LANES) { \
    const uint i = start + LINE_OFFSET;               \
    const VALUE x = value_at(ARGUMENTS, i);           \
    body;                                             \
  }
#define EMIT(index, expression)            \
  {                                        \
    const RESULT result = (expression);    \
    finish(ARGUMENTS, index, &result);     \
  }

KERNEL {
  OPEN_ALL
  LOCAL_MEMORY(memory);
  const uint lane = IS_CONTIGUOUS ? THREAD % LANES : THREAD / SLOTS;
  const uint slot = IS_CONTIGUOUS ? THREAD / LANES : THREAD % SLOTS;
  // Threads past the last line repeat it, since all must reach the barriers.
  const bool is_real = GROUP * SLOTS + slot < LINES;
  const uint line = is_real ? GROUP * SLOTS + slot : LINES - 1;
  const uint start = LINE_START;
  AWAIT_INPUTS();

#if defined(FOLD)
  VALUE total = FIRST;
  ALONG(total = FOLD(total, x))
  COMBINE(VALUE, total, FOLD)
#if FINDS_INDEX
  // In a line that has a NaN, that is the total, and equals nothing.
  uint first = LENGTH;
  ALONG(if (x == total || x != x) first = SMALLER(first, r))
  COMBINE(uint, first, SMALLER)
  if (is_real && lane == 0) EMIT(line, first)
#else
  if (is_real && lane == 0) EMIT(line, SETTLE(total))
#endif

#elif defined(SOFTMAX_WEIGHTS)
  GLOBAL const int* weights = (GLOBAL const int*)SOFTMAX_WEIGHTS;
  int largest = value_at(ARGUMENTS, start);
  ALONG(largest = LARGER_OF(largest, x))
  COMBINE(int, largest, LARGER_OF)
  i64 sum = 0;
  ALONG(sum += weights[largest - x])
  COMBINE(i64, sum, PLUS)
  const float factor = (float)fmin(1.0 / ((double)OUTPUT_SCALE * (double)sum), 1152921504606846976.0);
  if (is_real) ALONG(EMIT(i, SETTLE((float)weights[largest - x] * factor)))

#elif defined(BETA)
  // The element that weighs most. Taking it off before the product keeps the precision.
  float peak = value_at(ARGUMENTS, start);
  ALONG(peak = PEAK_OF(peak, x))
  COMBINE(float, peak, PEAK_OF)
  float sum = 0;
  ALONG(sum += exp((x - peak) * BETA))
  COMBINE(float, sum, PLUS)
  if (is_real) ALONG(EMIT(i, IS_LOG ? (x - peak) * BETA - log(sum) : exp((x - peak) * BETA) / sum))

#else
  float mean = 0;
#if CENTERS
  ALONG(mean += x)
  COMBINE(float, mean, PLUS)
  mean /= LENGTH;
#endif
  float squares = 0;
  ALONG(squares += (x - mean) * (x - mean))
  COMBINE(float, squares, PLUS)
  const float divisor = DIVISOR(squares);
  if (is_real) ALONG(EMIT(i, rescaled(ARGUMENTS, i, (x - mean) / divisor)))
#endif
}
