// Operations along lines of a tensor. LANES threads share a line, and a group takes SLOTS lines.

#define SLOTS (THREADS / LANES)

#if IS_CONTIGUOUS
#define COMBINE(T, value, F) COMBINE_RUN(T, value, F, LANES, memory)
#else
#define COMBINE(T, value, F) COMBINE_ANY(T, value, F, LANES, lane, slot, memory)
#endif

DEVICE VALUE value_at(PARAMETERS, uint i) {
  VALUE value;
  read_input(ARGUMENTS, i, &value);
  return value;
}

// Runs `body` on this lane's share of the line: element `r` is `x`, at index `i` of the tensor.
// A share of KEPT elements stays in registers.
#if KEPT
#define EACH_KEPT(body)                               \
  EACH(turn, KEPT) {                                  \
    const uint r = lane + turn * LANES;               \
    const uint i = start + LINE_OFFSET;               \
    if (r < LENGTH) { body; }                         \
  }
#define ALONG(body) EACH_KEPT(const VALUE x = kept[turn]; body)
#else
#define ALONG(body)                                   \
  SOME_AT_A_TIME for (uint r = lane; r < LENGTH; r += LANES) { \
    const uint i = start + LINE_OFFSET;               \
    const VALUE x = value_at(ARGUMENTS, i);           \
    body;                                             \
  }
#endif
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
#if KEPT && HAS_CONSTANT_TERMS
  float gains[KEPT], shifts[KEPT];
  EACH_KEPT(gains[turn] = GAIN; shifts[turn] = SHIFT)
#define RESCALED(x) ((x) * gains[turn] + shifts[turn])
#else
#define RESCALED(x) ((x) * GAIN + SHIFT)
#endif
  AWAIT_INPUTS();
#if KEPT
  VALUE kept[KEPT];
  EACH_KEPT(kept[turn] = value_at(ARGUMENTS, i))
#endif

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
  if (is_real) ALONG(EMIT(i, SETTLE(RESCALED((x - mean) / divisor))))
#endif
}
