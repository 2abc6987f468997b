// The matrix product on tensor cores.
//
// A warp keeps ROW_TILES x COLUMN_TILES tiles of 16 x 8 sums, and goes through the depth in steps
// of four chunks. The order within a step does not matter to a sum, so each lane loads whole
// chunks straight into its fragments, and the loop needs no barrier. Packed weights are
// [panels of 8 columns][steps][32 lanes]. With STAGES_WEIGHTS, asynchronous copies bring all of a
// group's to local memory, while the kernel before is still running.

#define ROW_TILES (UNIT_ROWS / 16)
#define COLUMN_TILES (UNIT_COLUMNS / 8)
#define STEPS CEIL_DIV(CHUNKS, 4)
#define PANELS CEIL_DIV(COLUMNS, 8)
#define SPLIT_STEPS (TURNS * SLICES)
#define WARPS_DOWN (TILE_ROWS / UNIT_ROWS)
#define WARPS_ACROSS (TILE_COLUMNS / UNIT_COLUMNS)
#define WEIGHT_CELLS (TILE_COLUMNS * SPLIT_STEPS * 4)

DEVICE void fetch_weights(PARAMETERS, Tile tile, uint first_panel, uint step, uint4* to) {
  const uint lane = THREAD % 32;
  EACH(n, COLUMN_TILES) {
    const uint panel = tile.column / 8 + first_panel + n;
#if IS_PACKED
    to[n] = ALL_FOUR(0u);
    if ((COLUMNS % TILE_COLUMNS == 0 || panel < PANELS) && (!OVERRUNS_DEPTH || step < STEPS)) {
      to[n] = ((GLOBAL const uint4*)WEIGHTS)[(panel * STEPS + step) * 32 + lane];
    }
#else
    to[n] = computed_chunk(ARGUMENTS, tile, (step * 4 + lane % 4) * CHUNK, panel * 8 + lane / 4, true);
#endif
  }
}

#if IS_PACKED
// Where a cell of the group's weights lies among all, or ~0 if it is past their end.
DEVICE uint weight_cell(PARAMETERS, Tile tile, uint cell) {
  const uint panel = tile.column / 8 + cell / (SPLIT_STEPS * 32);
  const uint within = tile.split * SPLIT_STEPS * 32 + cell % (SPLIT_STEPS * 32);
  return panel < PANELS && within < STEPS * 32 ? panel * STEPS * 32 + within : ~0u;
}

DEVICE void request_weights(PARAMETERS, Tile tile, LOCAL uint4* to) {
#if STAGES_WEIGHTS
  _Pragma("unroll 2") for (uint cell = THREAD; cell < WEIGHT_CELLS; cell += THREADS) {
    const uint from = weight_cell(ARGUMENTS, tile, cell);
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                 :: "r"((uint)__cvta_generic_to_shared(to + cell)),
                    "l"((const uint4*)WEIGHTS + (from != ~0u ? from : 0)), "r"(from != ~0u ? 16 : 0)
                 : "memory");
  }
#elif TURNS > AHEAD
  // The groups of one column share the job of bringing its weights to the L2 cache.
  ROLLED for (uint line = tile.band * THREADS + THREAD; line < WEIGHT_CELLS / 8; line += ROW_GROUPS * THREADS) {
    const uint from = weight_cell(ARGUMENTS, tile, line * 8);
    if (from != ~0u) asm volatile("prefetch.global.L2 [%0];" :: "l"((GLOBAL const uint4*)WEIGHTS + from));
  }
#endif
}
#endif

KERNEL {
  OPEN_ALL
  LOCAL_MEMORY(memory);
  const Tile tile = tile_of(ARGUMENTS, GROUP);
  const uint lane = THREAD % 32;
  const uint first_panel = THREAD / 32 % WARPS_ACROSS * COLUMN_TILES;
  const uint first_row = THREAD / 32 / WARPS_ACROSS % WARPS_DOWN * UNIT_ROWS + lane / 4;
  const uint slice = SLICES == 1 ? 0 : THREAD / 32 / (WARPS_ACROSS * WARPS_DOWN);
#define STEP_OF(turn) (tile.split * SPLIT_STEPS + (turn) * SLICES + slice)

  // The operands of the next AHEAD turns are on their way at any time.
  uint4 a[AHEAD][2 * ROW_TILES];
  uint4 b[AHEAD][COLUMN_TILES];
  Patch patches[2 * ROW_TILES];
  Ending ending;
#define FETCH_INPUTS(slot, turn) \
  EACH(r, 2 * ROW_TILES) a[slot][r] = input_chunk(ARGUMENTS, tile, patches[r], STEP_OF(turn) * 4 + lane % 4)
#define FETCH_WEIGHTS(slot, turn) fetch_weights(ARGUMENTS, tile, first_panel, STEP_OF(turn), b[slot])

#if IS_PACKED
  if (!STAGES_WEIGHTS) EACH(slot, AHEAD) FETCH_WEIGHTS(slot, slot);
  request_weights(ARGUMENTS, tile, memory);
#endif
  fetch_ending(ARGUMENTS, tile, &ending);
  EACH(r, 2 * ROW_TILES) patches[r] = patch_of(ARGUMENTS, tile, first_row + 8 * r);
  AWAIT_INPUTS();
  EACH(slot, AHEAD) {
    FETCH_INPUTS(slot, slot);
    if (!IS_PACKED) FETCH_WEIGHTS(slot, slot);
  }
  KEEP_ORDER();
#if STAGES_WEIGHTS
  asm volatile("cp.async.wait_all;" ::: "memory");
  BARRIER();
#endif

  Sums sums[ROW_TILES][COLUMN_TILES] = {0};
  Sums row_sums[ROW_TILES] = {0};
  ROLLED for (uint round = 0; round < TURNS; round += AHEAD) {
    EACH(slot, AHEAD) {
      const uint turn = round + slot;
      if (TURNS % AHEAD != 0 && turn >= TURNS) continue;
      Fragment rows[2 * ROW_TILES];
      EACH(r, 2 * ROW_TILES) rows[r] = fragment_of(a[slot][r]);
      EACH(n, COLUMN_TILES) {
        const uint staged = ((first_panel + n) * SPLIT_STEPS + turn * SLICES + slice) * 32 + lane;
        const Fragment weights = fragment_of(STAGES_WEIGHTS ? memory[staged] : b[slot][n]);
        EACH(m, ROW_TILES) multiply_step(&sums[m][n], rows[2 * m], rows[2 * m + 1], weights);
      }
#if HAS_WEIGHT_ZERO
      EACH(m, ROW_TILES) multiply_step(&row_sums[m], rows[2 * m], rows[2 * m + 1], ALL_FOUR(FOUR_ONES));
#endif
      if (TURNS > AHEAD && turn + AHEAD < TURNS) {
        FETCH_INPUTS(slot, turn + AHEAD);
        if (!STAGES_WEIGHTS) FETCH_WEIGHTS(slot, turn + AHEAD);
        KEEP_ORDER();
      }
    }
  }

  if (STAGES_WEIGHTS) BARRIER();
  LOCAL SUM* partials = (LOCAL SUM*)memory;
  EACH(m, ROW_TILES) EACH(n, COLUMN_TILES) EACH(j, 4) {
    const uint row = slice * TILE_ROWS + first_row + 16 * m + j / 2 * 8;
    const uint column = (first_panel + n) * 8 + lane % 4 * 2 + j % 2;
    const SUM sum = sum_at(&sums[m][n], j);
    partials[row * PARTIAL_PITCH + column] = HAS_WEIGHT_ZERO ? sum - WEIGHT_ZERO(tile.column + column) * sum_at(&row_sums[m], j) : sum;
  }
  BARRIER();
  finish_tile(ARGUMENTS, tile, partials, &ending);
}
