// Quantizes batches of LENGTH floats, each by its own range. PARTS groups share a batch. If they are
// several, a first launch ONLY_MEASURES their parts.

#define EACH_PIECE(i) \
  for (uint i = (GROUP % PARTS * THREADS + THREAD) * WIDTH; i < LENGTH; i += PARTS * THREADS * WIDTH)

KERNEL {
  OPEN_ALL
  LOCAL_MEMORY(memory);
  const uint batch = GROUP / PARTS;
  float low = 0, high = 0, values[WIDTH];
  AWAIT_INPUTS();
#if PARTS == 1 || ONLY_MEASURES
  EACH_PIECE(i) {
    read_input(ARGUMENTS, batch * LENGTH + i, values);
    EACH(j, WIDTH) {
      low = SMALLER_OF(low, values[j]);
      high = LARGER_OF(high, values[j]);
    }
  }
#else
  for (uint part = THREAD; part < PARTS; part += THREADS) {
    const float2 range = ((GLOBAL const float2*)RANGES)[batch * PARTS + part];
    low = SMALLER_OF(low, range.x);
    high = LARGER_OF(high, range.y);
  }
#endif
  COMBINE_RUN(float, low, SMALLER_OF, THREADS, memory)
  COMBINE_RUN(float, high, LARGER_OF, THREADS, memory)

#if ONLY_MEASURES
  if (THREAD == 0) {
    ((GLOBAL float*)RANGES)[2 * GROUP] = low;
    ((GLOBAL float*)RANGES)[2 * GROUP + 1] = high;
  }
#else
  const Encoding encoding = ENCODING_OF(low, high);
  if (GROUP % PARTS == 0 && THREAD == 0) keep_encoding(ARGUMENTS, batch, encoding);
  EACH_PIECE(i) {
    int steps[WIDTH];
    read_input(ARGUMENTS, batch * LENGTH + i, values);
    EACH(j, WIDTH) steps[j] = (int)STEP_OF(values[j], encoding);
    write_steps(ARGUMENTS, batch * LENGTH + i, steps);
  }
#endif
}
