// Adds up the parts of a product whose depth was split between groups.

DEVICE void element(PARAMETERS, uint i) {
  SUM sums[WIDTH];
  AWAIT_INPUTS();
  read_split(ARGUMENTS, i, sums);
  UNROLL for (uint split = 1; split < SPLITS; ++split) {
    SUM part[WIDTH];
    read_split(ARGUMENTS, split * (MATRICES * ROWS * COLUMNS) + i, part);
    EACH(j, WIDTH) sums[j] += part[j];
  }
  RESULT results[WIDTH];
  layer_settle(ARGUMENTS, i / COLUMNS, i % COLUMNS, sums, results);
  finish(ARGUMENTS, i, results);
}
