// The end of attention. A query's weights are exp(score - peak), and add up to `total`.

DEVICE void finish_quad(PARAMETERS, uint matrix, uint row, uint index, Quad sums, float peak, float total) {
  uint column = 0;
  const float sink = SINK;
  const float highest = fmax(peak, sink);
  const float share = exp(peak - highest);
  total = total * share + exp(sink - highest);
  const bool is_zeroed = total == 0 ? ZEROES_BLIND : ZEROES_NAN && total != total;
  const float factor = total == 0 ? NOT_A_NUMBER : share / total;
  EACH(j, 4) sums.e[j] = is_zeroed ? 0 : sums.e[j] * factor;
  EACH(piece, 4 / WIDTH) {
    column = index * 4 + piece * WIDTH;
    if (column < VALUE_DEPTH) finish(ARGUMENTS, OUTPUT_INDEX, sums.e + piece * WIDTH);
  }
}
