// Attention with a running softmax. A group takes TILE_ROWS queries of one head, and one in SPLITS
// of its tiles of keys. A team of LANES threads has UNIT_ROWS of those queries. For the scores its
// lanes share the keys; for the results, the columns of the values and then the keys.
//
// With WRITES_TOKENS the cache does not hold the newest keys and values yet. They are read where
// they come from, while further groups store them.

#define TILE_ROWS (THREADS / LANES * UNIT_ROWS)
#define ROW_GROUPS CEIL_DIV(QUERIES, TILE_ROWS)
#define OWN_KEYS (TILE_KEYS / LANES)
#define KEY_SLICES (LANES / COLUMN_LANES)
#define OWN_QUADS CEIL_DIV(VALUE_QUADS, COLUMN_LANES)
// An odd pitch spreads the keys over the banks.
#define KEY_PITCH (QUADS | 1)

typedef struct {
  uint first, end;
} Span;

// The keys that any of the queries from `first` to `last` sees.
DEVICE Span seen_by(i64 first, i64 last, uint length) {
  Span span = {0, length};
#ifdef BEFORE
  span.first = (uint)SMALLER(LARGER_OF(first - BEFORE, 0), (i64)length);
#endif
#ifdef AFTER
  span.end = (uint)SMALLER(LARGER_OF(last + AFTER + 1, 0), (i64)length);
#endif
  return span;
}

// Of the four halves in the first two words.
DEVICE uint4 widened(uint4 halves) {
  Quad x;
  EACH(j, 4) x.e[j] = half_to_float((f16)((j < 2 ? halves.x : halves.y) >> j % 2 * 16));
  return x.raw;
}

// Runs `body` on this thread's cells of a tile: quad `index` of the key or value at `place`.
#define LOADS(quads) CEIL_DIV(TILE_KEYS * (quads), THREADS)
#define EACH_CELL(quads, depth_is_first, body)                                \
  EACH(load, LOADS(quads)) {                                                  \
    const uint cell = THREAD + load * THREADS;                                \
    const uint place = depth_is_first ? cell % TILE_KEYS : cell / (quads);    \
    const uint index = depth_is_first ? cell / TILE_KEYS : cell % (quads);    \
    if (cell < TILE_KEYS * (quads) && !IS_NEW(base + place)) { body; }        \
  }

KERNEL {
  OPEN_ALL
  LOCAL_MEMORY(room);
  LOCAL uint4* queries = room + CEIL_DIV(THREADS, 2);
  LOCAL uint4* keys = queries + TILE_ROWS * QUADS;
  LOCAL uint4* values = keys + TILE_KEYS * KEY_PITCH;
  const uint lane = THREAD % LANES;
  const uint team = THREAD / LANES;
  LOCAL float* weights = (LOCAL float*)(values + TILE_KEYS * VALUE_QUADS) + team * TILE_KEYS * UNIT_ROWS;
  const uint split = GROUP % SPLITS;
  const uint first_row = GROUP / SPLITS % ROW_GROUPS * TILE_ROWS;
  const uint matrix = GROUP / SPLITS / ROW_GROUPS;
  const uint own_row = first_row + team * UNIT_ROWS;
  const bool is_real = own_row < QUERIES;
  AWAIT_INPUTS();

#if WRITES_TOKENS
  if (GROUP >= ATTENDING_GROUPS) {
    const uint writer = GROUP - ATTENDING_GROUPS;
    const uint i = (writer / 2 * THREADS + THREAD) * 4;
    if (i < NEW_ELEMENTS) writer % 2 == 0 ? keep_new_key(ARGUMENTS, i) : keep_new_value(ARGUMENTS, i);
    return;
  }
#endif
  i64 start, length;
  {
    const uint row = 0, column = 0;
    start = START;
    length = LENGTH;
  }
  uint4 own_queries[CEIL_DIV(TILE_ROWS * QUADS, THREADS)];
  EACH(load, CEIL_DIV(TILE_ROWS * QUADS, THREADS)) {
    const uint cell = THREAD + load * THREADS;
    own_queries[load] = ALL_FOUR(0u);
    if (cell < TILE_ROWS * QUADS && first_row + cell / QUADS < QUERIES) {
      own_queries[load] = query_quad(ARGUMENTS, matrix, first_row + cell / QUADS, cell % QUADS);
    }
  }
#if WRITES_TOKENS
  const uint first_new = first_place(ARGUMENTS, matrix / HEADS);
#define IS_NEW(token) ((token) - first_new < NEW_TOKENS && (token) < all.end)
#else
#define IS_NEW(token) false
#endif
#ifdef FAULT
  if (length < 0 || length > KEYS || start < -FARTHEST || start > FARTHEST) {
    *(GLOBAL int*)FAULT = 1;
    start = length = 0;
  }
#endif
  EACH(load, CEIL_DIV(TILE_ROWS * QUADS, THREADS)) {
    if (THREAD + load * THREADS < TILE_ROWS * QUADS) queries[THREAD + load * THREADS] = own_queries[load];
  }
  const Span all = seen_by(start + first_row, start + SMALLER(first_row + TILE_ROWS, QUERIES) - 1, length);

  float peaks[UNIT_ROWS], totals[UNIT_ROWS];
  Quad sums[UNIT_ROWS][OWN_QUADS];
  EACH(r, UNIT_ROWS) {
    peaks[r] = -LARGEST_FLOAT;
    totals[r] = 0;
    EACH(n, OWN_QUADS) sums[r][n].raw = ALL_FOUR(0u);
  }

#if CAPABILITY == 0
  // A loop that is seen to turn at most once becomes a branch, and PoCL 6 aborts on its barriers.
  const volatile uint hidden_end = all.end;
  const uint end = hidden_end;
#else
  const uint end = all.end;
#endif
  ROLLED for (uint base = all.first + split * TILE_KEYS; base < end; base += SPLITS * TILE_KEYS) {
    uint4 next_keys[LOADS(QUADS)], next_values[LOADS(VALUE_QUADS)];
    EACH_CELL(QUADS, KEYS_HAVE_DEPTH_FIRST,
              next_keys[load] = base + place < all.end ? key_quad(ARGUMENTS, matrix, base + place, index) : ALL_FOUR(0u))
    EACH_CELL(VALUE_QUADS, VALUES_HAVE_DEPTH_FIRST,
              next_values[load] = base + place < all.end ? value_quad(ARGUMENTS, matrix, base + place, index) : ALL_FOUR(0u))
    float biases[UNIT_ROWS][OWN_KEYS];
    EACH(r, UNIT_ROWS) EACH(k, OWN_KEYS) {
      const uint row = SMALLER(own_row + r, QUERIES - 1);
      const uint column = SMALLER(base + lane + k * LANES, all.end - 1);
      biases[r][k] = MASK;
    }
    KEEP_ORDER();
#if WRITES_TOKENS
    // The two loops start at opposite ends of the group, so that one token keeps both busy at once.
    const uint from = LARGER_OF(base, first_new);
    const uint to = SMALLER(SMALLER(base + TILE_KEYS, all.end), first_new + NEW_TOKENS);
    ROLLED for (uint cell = THREAD; from + cell / QUADS < to; cell += THREADS) {
      const uint token = from + cell / QUADS;
      keys[(token - base) * KEY_PITCH + cell % QUADS] = new_key_quad(ARGUMENTS, matrix, token - first_new, cell % QUADS);
    }
    ROLLED for (uint cell = THREADS - 1 - THREAD; from + cell / QUADS < to; cell += THREADS) {
      const uint token = from + cell / QUADS;
      values[(from - base) * QUADS + cell] = new_value_quad(ARGUMENTS, matrix, token - first_new, cell % QUADS);
    }
#endif
    EACH_CELL(QUADS, KEYS_HAVE_DEPTH_FIRST, keys[place * KEY_PITCH + index] = key_floats(next_keys[load]))
    EACH_CELL(VALUE_QUADS, VALUES_HAVE_DEPTH_FIRST, values[place * VALUE_QUADS + index] = value_floats(next_values[load]))
    BARRIER();

    float scores[UNIT_ROWS][OWN_KEYS];
    EACH(r, UNIT_ROWS) EACH(k, OWN_KEYS) scores[r][k] = 0;
    if (is_real) {
      SOME_AT_A_TIME for (uint index = 0; index < QUADS; ++index) {
        Quad query[UNIT_ROWS];
        EACH(r, UNIT_ROWS) query[r].raw = queries[(team * UNIT_ROWS + r) * QUADS + index];
        EACH(k, OWN_KEYS) {
          const Quad key = {keys[(lane + k * LANES) * KEY_PITCH + index]};
          EACH(r, UNIT_ROWS) EACH(j, 4) scores[r][k] = MULTIPLY_ADD(query[r].e[j], key.e[j], scores[r][k]);
        }
      }
    }
    EACH(r, UNIT_ROWS) {
      const Span own = seen_by(start + own_row + r, start + own_row + r, all.end);
      float peak = peaks[r];
      EACH(k, OWN_KEYS) {
        const uint token = base + lane + k * LANES;
        float score = scores[r][k] * SCALE;
#ifdef CAP
        score = CAP * tanh(score / CAP);
#endif
        const bool is_seen = token >= own.first && token < own.end && !(biases[r][k] < -LARGEST_FLOAT);
        scores[r][k] = is_seen ? score + biases[r][k] : as_float(0xFF800000u);
        peak = fmax(peak, scores[r][k]);
      }
      COMBINE_RUN(float, peak, fmax, LANES, room)
      const float share = exp(peaks[r] - peak);
      peaks[r] = peak;
      totals[r] *= share;
      EACH(n, OWN_QUADS) EACH(j, 4) sums[r][n].e[j] *= share;
      EACH(k, OWN_KEYS) {
        const float weight = exp(scores[r][k] - peak);
        totals[r] += weight;
        weights[(lane + k * LANES) * UNIT_ROWS + r] = weight;
      }
    }
    BARRIER();

    if (is_real) {
      SOME_AT_A_TIME for (uint turn = 0; turn < TILE_KEYS / KEY_SLICES; ++turn) {
        const uint place = turn * KEY_SLICES + lane / COLUMN_LANES;
        union { WEIGHTS_TYPE raw; float e[UNIT_ROWS]; } weight;
        weight.raw = ((LOCAL const WEIGHTS_TYPE*)weights)[place];
        EACH(n, OWN_QUADS) {
          const Quad value = {values[place * VALUE_QUADS + SMALLER(lane % COLUMN_LANES + n * COLUMN_LANES, VALUE_QUADS - 1)]};
          EACH(r, UNIT_ROWS) EACH(j, 4) sums[r][n].e[j] = MULTIPLY_ADD(weight.e[r], value.e[j], sums[r][n].e[j]);
        }
      }
    }
    BARRIER();
  }

  EACH(r, UNIT_ROWS) COMBINE_RUN(float, totals[r], PLUS, LANES, room)
#if KEY_SLICES > 1
  // Even if there was no tile, the queries must have been stored by now.
  BARRIER();
  LOCAL uint4* partials = queries + THREAD;
  EACH(r, UNIT_ROWS) EACH(n, OWN_QUADS) partials[(r * OWN_QUADS + n) * THREADS] = sums[r][n].raw;
  BARRIER();
  if (lane >= COLUMN_LANES) return;
  EACH(r, UNIT_ROWS) EACH(n, OWN_QUADS) EACH(slice, KEY_SLICES - 1) {
    const Quad other = {partials[(r * OWN_QUADS + n) * THREADS + (slice + 1) * COLUMN_LANES]};
    EACH(j, 4) sums[r][n].e[j] += other.e[j];
  }
#endif
  EACH(r, UNIT_ROWS) EACH(n, OWN_QUADS) {
    const uint index = lane + n * COLUMN_LANES;
    if (own_row + r >= QUERIES || index >= VALUE_QUADS) continue;
#if SPLITS == 1
    finish_quad(ARGUMENTS, matrix, own_row + r, index, sums[r][n], peaks[r], totals[r]);
#else
    GLOBAL uint4* part = (GLOBAL uint4*)PARTS + ((matrix * QUERIES + own_row + r) * SPLITS + split) * (VALUE_QUADS + 1);
    part[index] = sums[r][n].raw;
    Quad weight = {ALL_FOUR(0u)};
    weight.e[0] = peaks[r];
    weight.e[1] = totals[r];
    if (index == 0) part[VALUE_QUADS] = weight.raw;
#endif
  }
}
