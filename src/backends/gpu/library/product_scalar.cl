// The matrix product for any device. Operands pass through local memory in stages, and each thread
// keeps UNIT_ROWS x UNIT_COLUMNS sums. A word is one float, or four bytes along the depth.
// Packed weights are [words of the depth][columns], both rounded up to four.

#define ROW_THREADS (TILE_ROWS / UNIT_ROWS)
#define COLUMN_THREADS (TILE_COLUMNS / UNIT_COLUMNS)
#define STAGE_CHUNKS (SLICES * AHEAD)
#define STAGES (TURNS / AHEAD)
#define TILE_QUADS (TILE_COLUMNS / 4)
#define QUADS CEIL_DIV(COLUMNS, 4)
#define INPUT_CELLS (TILE_ROWS * STAGE_CHUNKS)
#define WEIGHT_CELLS (STAGE_CHUNKS * 4 * TILE_QUADS)
#define INPUT_LOADS CEIL_DIV(INPUT_CELLS, THREADS)
#define WEIGHT_LOADS CEIL_DIV(WEIGHT_CELLS, THREADS)
// An odd pitch spreads the rows over the banks.
#define INPUT_PITCH (STAGE_CHUNKS | 1)

#if IS_QUANTIZED
#define ADD_WORDS(sum, a, b) sum = dot_bytes(a, b, sum)
#else
#define ADD_WORDS(sum, a, b) sum = MULTIPLY_ADD(as_float(a), as_float(b), sum)
#endif
#define WORD_OF(v, n) ((n) == 0 ? (v).x : (n) == 1 ? (v).y : (n) == 2 ? (v).z : (v).w)

DEVICE void fetch_weights(PARAMETERS, Tile tile, uint stage, uint4* to) {
  EACH(load, WEIGHT_LOADS) {
    const uint cell = THREAD + load * THREADS;
    const uint word = stage * STAGE_CHUNKS * 4 + cell / TILE_QUADS;
    const uint four = tile.column / 4 + cell % TILE_QUADS;
#if IS_PACKED
    union { uint4 raw; float e[4]; } chunk;
    chunk.raw = ALL_FOUR(0u);
    if (word < CHUNKS * 4 && four < QUADS) {
#if CONVERTS_INPUT
      LOAD(f16, 4, raw8, chunk.e, WEIGHTS, (word * QUADS + four) * 4)
#else
      chunk.raw = ((GLOBAL const uint4*)WEIGHTS)[word * QUADS + four];
#endif
    }
    to[load] = chunk.raw;
#else
    to[load] = computed_chunk(ARGUMENTS, tile, word, four * 4, false);
#endif
  }
}

DEVICE void fetch_inputs(PARAMETERS, Tile tile, uint stage, uint4* to) {
  EACH(load, INPUT_LOADS) {
    const uint cell = THREAD + load * THREADS;
    if (INPUT_CELLS % THREADS != 0 && cell >= INPUT_CELLS) continue;
    to[load] = input_chunk(ARGUMENTS, tile, patch_of(tile, cell / STAGE_CHUNKS),
                           stage * STAGE_CHUNKS + cell % STAGE_CHUNKS);
  }
}

KERNEL {
  OPEN_ALL
  LOCAL_MEMORY(memory);
  LOCAL uint4* inputs = memory;
  LOCAL uint4* weights = memory + TILE_ROWS * INPUT_PITCH;
  const Tile tile = tile_of(GROUP);
  const uint across = THREAD % COLUMN_THREADS;
  const uint down = THREAD / COLUMN_THREADS % ROW_THREADS;
  const uint slice = THREAD / (COLUMN_THREADS * ROW_THREADS);
  const uint first_stage = tile.split * STAGES;

  Ending ending;
  uint4 next_inputs[INPUT_LOADS];
  uint4 next_weights[WEIGHT_LOADS];
  fetch_ending(ARGUMENTS, tile, &ending);
  if (IS_PACKED) fetch_weights(ARGUMENTS, tile, first_stage, next_weights);
  AWAIT_INPUTS();
  if (!IS_PACKED) fetch_weights(ARGUMENTS, tile, first_stage, next_weights);
  fetch_inputs(ARGUMENTS, tile, first_stage, next_inputs);

  SUM sums[UNIT_ROWS][UNIT_COLUMNS];
  int row_sums[UNIT_ROWS];
  EACH(r, UNIT_ROWS) {
    row_sums[r] = 0;
    EACH(c, UNIT_COLUMNS) sums[r][c] = 0;
  }

  ROLLED for (uint stage = 0; stage < STAGES; ++stage) {
    EACH(load, INPUT_LOADS) {
      const uint cell = THREAD + load * THREADS;
      if (INPUT_CELLS % THREADS != 0 && cell >= INPUT_CELLS) continue;
      inputs[cell / STAGE_CHUNKS * INPUT_PITCH + cell % STAGE_CHUNKS] = next_inputs[load];
    }
    EACH(load, WEIGHT_LOADS) {
      const uint cell = THREAD + load * THREADS;
      if (WEIGHT_CELLS % THREADS == 0 || cell < WEIGHT_CELLS) weights[cell] = next_weights[load];
    }
    BARRIER();
    if (stage + 1 < STAGES) {
      fetch_weights(ARGUMENTS, tile, first_stage + stage + 1, next_weights);
      fetch_inputs(ARGUMENTS, tile, first_stage + stage + 1, next_inputs);
    }
    EACH(turn, AHEAD) {
      const uint chunk = turn * SLICES + slice;
      uint4 a[UNIT_ROWS];
      EACH(r, UNIT_ROWS) a[r] = inputs[(down + r * ROW_THREADS) * INPUT_PITCH + chunk];
      EACH(word, 4) {
        EACH(four, UNIT_COLUMNS / 4) {
          const uint4 b = weights[(chunk * 4 + word) * TILE_QUADS + across + four * COLUMN_THREADS];
          EACH(r, UNIT_ROWS) {
            EACH(c, 4) ADD_WORDS(sums[r][four * 4 + c], WORD_OF(a[r], word), WORD_OF(b, c));
          }
        }
#if WEIGHT_ZERO != 0
        EACH(r, UNIT_ROWS) ADD_WORDS(row_sums[r], WORD_OF(a[r], word), FOUR_ONES);
#endif
      }
    }
    BARRIER();
  }

  LOCAL SUM* partials = (LOCAL SUM*)memory;
  EACH(r, UNIT_ROWS) {
    const uint row = slice * TILE_ROWS + down + r * ROW_THREADS;
    EACH(c, UNIT_COLUMNS) {
      const uint column = (across + c / 4 * COLUMN_THREADS) * 4 + c % 4;
      partials[row * PARTIAL_PITCH + column] = WEIGHT_ZERO == 0 ? sums[r][c] : sums[r][c] - WEIGHT_ZERO * row_sums[r];
    }
  }
  BARRIER();
  finish_tile(ARGUMENTS, tile, partials, &ending);
}
