// The end of a product that feeds a depthwise convolution, whose names start with NEXT. A tile is
// the whole image rows that BAND output rows read, and it never leaves local memory.

#define NEXT_TAPS (NEXT_TAPS_Y * NEXT_TAPS_X)
#define KEEPS_TAPS (NEXT_TAPS <= 9)

// The constants that it needs, which are fetched before the inputs are there.
typedef struct {
  SUM bias[WIDTH], next_bias[WIDTH], taps[KEEPS_TAPS ? NEXT_TAPS : 1][WIDTH];
} Ending;

// Threads past the last column repeat it, since all must reach the barrier.
#define CLAMPED_COLUMN SMALLER(tile.column + OWN_COLUMN, COLUMNS - WIDTH)

DEVICE void fetch_ending(PARAMETERS, Tile tile, Ending* ending) {
  layer_start(ARGUMENTS, CLAMPED_COLUMN, ending->bias);
  next_start(ARGUMENTS, CLAMPED_COLUMN, ending->next_bias);
#if KEEPS_TAPS
  EACH(tap, NEXT_TAPS) read_next_weight(ARGUMENTS, tap * COLUMNS + CLAMPED_COLUMN, ending->taps[tap]);
#endif
}

DEVICE void finish_tile(PARAMETERS, Tile tile, LOCAL SUM* partials, const Ending* ending) {
  const uint column = CLAMPED_COLUMN;
  const uint rows = SMALLER(ROWS - tile.row, TILE_ROWS);
  _Pragma("unroll 2") for (uint pass = 0; pass < PASSES(TILE_ROWS); ++pass) {
    const uint row = OWN_ROW(pass);
    if (row >= rows) continue;
    SUM sums[WIDTH], results[WIDTH];
    add_slices(partials, row, ending->bias, sums);
    layer_settle(ARGUMENTS, tile.row + row, column, sums, results);
    between(ARGUMENTS, (tile.row + row) * COLUMNS + column, results, sums);
    EACH(j, WIDTH) partials[row * PARTIAL_PITCH + OWN_COLUMN + j] = sums[j] - NEXT_INPUT_ZERO;
  }
  BARRIER();

  const uint image = tile.band / BANDS;
  const uint top = tile.band % BANDS * BAND;
  const uint pixels = column == tile.column + OWN_COLUMN ? SMALLER(NEXT_OUTPUT_Y - top, BAND) * NEXT_OUTPUT_X : 0;
  ROLLED for (uint pass = 0; OWN_ROW(pass) < pixels; ++pass) {
    const uint pixel = top * NEXT_OUTPUT_X + OWN_ROW(pass);
    SUM sums[WIDTH], results[WIDTH];
    EACH(j, WIDTH) sums[j] = ending->next_bias[j];
    EACH(tap, NEXT_TAPS) {
      const uint y = pixel / NEXT_OUTPUT_X * NEXT_STRIDE_Y - NEXT_BEFORE_Y + tap / NEXT_TAPS_X * NEXT_DILATION_Y;
      const uint x = pixel % NEXT_OUTPUT_X * NEXT_STRIDE_X - NEXT_BEFORE_X + tap % NEXT_TAPS_X * NEXT_DILATION_X;
      const bool inside = y < NEXT_INPUT_Y && x < NEXT_INPUT_X;
      const uint row = inside ? (image * NEXT_INPUT_Y + y) * NEXT_INPUT_X + x - tile.row : 0;
      SUM weights[WIDTH];
#if KEEPS_TAPS
      EACH(j, WIDTH) weights[j] = ending->taps[tap][j];
#else
      read_next_weight(ARGUMENTS, tap * COLUMNS + column, weights);
#endif
      EACH(j, WIDTH) {
        const SUM sum = ADD_PRODUCT(sums[j], partials[row * PARTIAL_PITCH + OWN_COLUMN + j], weights[j]);
        sums[j] = inside ? sum : sums[j];
      }
    }
    next_settle(ARGUMENTS, pixel, column, sums, results);
    finish(ARGUMENTS, (image * (NEXT_OUTPUT_Y * NEXT_OUTPUT_X) + pixel) * COLUMNS + column, results);
  }
}
