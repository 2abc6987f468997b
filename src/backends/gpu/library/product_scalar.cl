// The matrix product for any device. Operands pass through local memory in stages, unless it
// IS_DIRECT, and each thread keeps UNIT_ROWS x UNIT_COLUMNS sums. A word is one float, or two halves
// or four bytes along the depth. Packed weights are [words of the depth][columns], both rounded up
// to four.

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
#define ADD_WORDS(r, c, a, b) sums[r][c] = dot_bytes(a, b, sums[r][c])
#elif IN_HALVES
// Halves add up only 16 products each, and then hand their sums to floats.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define ADD_WORDS(r, c, a, b) pairs[r][c] = fma(as_half2(a), as_half2(b), pairs[r][c])
#else
#define ADD_WORDS(r, c, a, b) sums[r][c] = MULTIPLY_ADD(as_float(a), as_float(b), sums[r][c])
#endif
#define WORD_OF(v, n) ((n) == 0 ? (v).x : (n) == 1 ? (v).y : (n) == 2 ? (v).z : (v).w)

// A word of four of the tile's columns.
DEVICE uint4 weight_quad(PARAMETERS, Tile tile, uint word, uint index) {
  const uint four = tile.column / 4 + index;
#if IS_PACKED
  Quad chunk;
  chunk.raw = ALL_FOUR(0u);
  if (word < CHUNKS * 4 && four < QUADS) {
#if CONVERTS_INPUT
    LOAD(f16, 4, raw8, chunk.e, WEIGHTS, (word * QUADS + four) * 4)
#else
    chunk.raw = ((GLOBAL const uint4*)WEIGHTS)[word * QUADS + four];
#endif
  }
  return chunk.raw;
#else
  return computed_chunk(ARGUMENTS, tile, word, four * 4, false);
#endif
}

DEVICE void fetch_weights(PARAMETERS, Tile tile, uint stage, uint4* to) {
  EACH(load, WEIGHT_LOADS) {
    const uint cell = THREAD + load * THREADS;
    to[load] = weight_quad(ARGUMENTS, tile, stage * STAGE_CHUNKS * 4 + cell / TILE_QUADS, cell % TILE_QUADS);
  }
}

DEVICE void fetch_inputs(PARAMETERS, Tile tile, uint stage, uint4* to) {
  EACH(load, INPUT_LOADS) {
    const uint cell = THREAD + load * THREADS;
    if (INPUT_CELLS % THREADS != 0 && cell >= INPUT_CELLS) continue;
    to[load] = input_chunk(ARGUMENTS, tile, patch_of(ARGUMENTS, tile, cell / STAGE_CHUNKS),
                           stage * STAGE_CHUNKS + cell % STAGE_CHUNKS);
  }
}

#if IN_HALVES
// A slice's sum again, in floats, for when halves have overflowed.
DEVICE float wide_sum(PARAMETERS, Tile tile, uint slice, uint row, uint column) {
  float sum = 0;
  ROLLED for (uint turn = 0; turn < TURNS; ++turn) {
    const uint chunk = (tile.split * TURNS + turn) * SLICES + slice;
    const uint4 a = input_chunk(ARGUMENTS, tile, patch_of(ARGUMENTS, tile, row), chunk);
    EACH(word, 4) {
      const uint4 b = weight_quad(ARGUMENTS, tile, chunk * 4 + word, column / 4);
      sum += dot(convert_float2(as_half2(WORD_OF(a, word))), convert_float2(as_half2(WORD_OF(b, column % 4))));
    }
  }
  return sum;
}
#endif

KERNEL {
  OPEN_ALL
  LOCAL_MEMORY(memory);
  const Tile tile = tile_of(ARGUMENTS, GROUP);
  const uint across = THREAD % COLUMN_THREADS;
  const uint down = THREAD / COLUMN_THREADS % ROW_THREADS;
  const uint slice = THREAD / (COLUMN_THREADS * ROW_THREADS);
  const uint first_stage = tile.split * STAGES;
#define ROW_OF(r) (down + (r) * ROW_THREADS)
#define COLUMN_OF(c) ((across + (c) / 4 * COLUMN_THREADS) * 4 + (c) % 4)

  Ending ending;
  fetch_ending(ARGUMENTS, tile, &ending);
#if IS_DIRECT
  AWAIT_INPUTS();
  // The compiler takes the patches out of the loop. Mesa 25 miscompiles an array of them.
#define INPUT_AT(r, chunk) \
  input_chunk(ARGUMENTS, tile, patch_of(ARGUMENTS, tile, ROW_OF(r)), (first_stage + stage) * STAGE_CHUNKS + (chunk))
#define WEIGHTS_AT(word, index) weight_quad(ARGUMENTS, tile, (first_stage + stage) * STAGE_CHUNKS * 4 + (word), index)
#else
  LOCAL uint4* inputs = memory;
  LOCAL uint4* weights = memory + TILE_ROWS * INPUT_PITCH;
  uint4 next_inputs[INPUT_LOADS];
  uint4 next_weights[WEIGHT_LOADS];
  if (IS_PACKED) fetch_weights(ARGUMENTS, tile, first_stage, next_weights);
  AWAIT_INPUTS();
  if (!IS_PACKED) fetch_weights(ARGUMENTS, tile, first_stage, next_weights);
  fetch_inputs(ARGUMENTS, tile, first_stage, next_inputs);
#define INPUT_AT(r, chunk) inputs[ROW_OF(r) * INPUT_PITCH + (chunk)]
#define WEIGHTS_AT(word, index) weights[(word) * TILE_QUADS + (index)]
#endif

  SUM sums[UNIT_ROWS][UNIT_COLUMNS];
  int row_sums[UNIT_ROWS];
  EACH(r, UNIT_ROWS) {
    row_sums[r] = 0;
    EACH(c, UNIT_COLUMNS) sums[r][c] = 0;
  }
#if IN_HALVES
  half2 pairs[UNIT_ROWS][UNIT_COLUMNS];
  EACH(r, UNIT_ROWS) EACH(c, UNIT_COLUMNS) pairs[r][c] = as_half2(0u);
#endif

  ROLLED for (uint stage = 0; stage < STAGES; ++stage) {
#if !IS_DIRECT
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
#endif
    EACH(turn, AHEAD) {
      const uint chunk = turn * SLICES + slice;
      uint4 a[UNIT_ROWS];
      EACH(r, UNIT_ROWS) a[r] = INPUT_AT(r, chunk);
      EACH(word, 4) {
        EACH(four, UNIT_COLUMNS / 4) {
          const uint4 b = WEIGHTS_AT(chunk * 4 + word, across + four * COLUMN_THREADS);
          EACH(r, UNIT_ROWS) {
            EACH(c, 4) ADD_WORDS(r, four * 4 + c, WORD_OF(a[r], word), WORD_OF(b, c));
          }
        }
#if HAS_WEIGHT_ZERO
        EACH(r, UNIT_ROWS) row_sums[r] = dot_bytes(WORD_OF(a[r], word), FOUR_ONES, row_sums[r]);
#endif
      }
    }
#if IN_HALVES
    if ((stage + 1) * AHEAD % 4 == 0 || stage + 1 == STAGES) {
      EACH(r, UNIT_ROWS) EACH(c, UNIT_COLUMNS) {
        sums[r][c] += (float)pairs[r][c].x + (float)pairs[r][c].y;
        pairs[r][c] = as_half2(0u);
      }
    }
#endif
#if !IS_DIRECT
    BARRIER();
#endif
  }

  LOCAL SUM* partials = (LOCAL SUM*)memory;
#define PARTIAL(r, c) partials[(slice * TILE_ROWS + ROW_OF(r)) * PARTIAL_PITCH + COLUMN_OF(c)]
  EACH(r, UNIT_ROWS) EACH(c, UNIT_COLUMNS) {
    PARTIAL(r, c) = HAS_WEIGHT_ZERO ? sums[r][c] - WEIGHT_ZERO(tile.column + COLUMN_OF(c)) * row_sums[r] : sums[r][c];
  }
#if IN_HALVES
  ROLLED for (uint n = 0; n < UNIT_ROWS * UNIT_COLUMNS; ++n) {
    const uint r = n / UNIT_COLUMNS, c = n % UNIT_COLUMNS;
    if (!isfinite(PARTIAL(r, c))) PARTIAL(r, c) = wide_sum(ARGUMENTS, tile, slice, ROW_OF(r), COLUMN_OF(c));
  }
#endif
  BARRIER();
  finish_tile(ARGUMENTS, tile, partials, &ending);
}
