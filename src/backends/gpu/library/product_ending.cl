// The end of a product whose tiles go to memory.

// The constants that it needs, which are fetched before the inputs are there.
typedef struct {
  SUM bias[WIDTH];
} Ending;

DEVICE void fetch_ending(PARAMETERS, Tile tile, Ending* ending) {
  EACH(j, WIDTH) ending->bias[j] = 0;
  if (tile.split == 0 && tile.column + OWN_COLUMN < COLUMNS) {
    layer_start(ARGUMENTS, tile.column + OWN_COLUMN, ending->bias);
  }
}

// No store comes between the loads of so many passes, which lets them overlap.
#define BATCH SMALLER(PASSES(TILE_ROWS), 4)

DEVICE void finish_tile(PARAMETERS, Tile tile, LOCAL SUM* partials, const Ending* ending) {
  const uint column = tile.column + OWN_COLUMN;
  if (column >= COLUMNS) return;
  const uint rows = SMALLER(ROWS - tile.row, TILE_ROWS);
  const uint first = (tile.matrix * ROWS + tile.row) * COLUMNS + column;
  ROLLED for (uint pass = 0; OWN_ROW(pass) < rows; pass += BATCH) {
    FINAL finals[BATCH][WIDTH];
    EACH(n, BATCH) {
      const uint row = SMALLER(OWN_ROW(pass + n), rows - 1);
#if SPLITS > 1
      add_slices(partials, row, ending->bias, finals[n]);
#else
      SUM sums[WIDTH];
      RESULT results[WIDTH];
      add_slices(partials, row, ending->bias, sums);
      layer_settle(ARGUMENTS, tile.row + row, column, sums, results);
      epilogue(ARGUMENTS, first + row * COLUMNS, results, finals[n]);
#endif
    }
    EACH(n, BATCH) {
      const uint i = tile.split * (MATRICES * ROWS * COLUMNS) + first + OWN_ROW(pass + n) * COLUMNS;
      if (OWN_ROW(pass + n) < rows) write_output(ARGUMENTS, i, finals[n]);
    }
  }
}
