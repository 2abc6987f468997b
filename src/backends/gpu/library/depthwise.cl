// Depthwise convolution: WIDTH channels of one pixel.

// A kernel that has not yet waited for its inputs can fetch the weights meanwhile.
#define FETCHES_AHEAD (HAS_CONSTANT_WEIGHTS && TAPS <= 9)

DEVICE void element(PARAMETERS, uint i) {
  const Origin origin = origin_of(ARGUMENTS, i / CHANNELS);
  const uint channel = i % CHANNELS;
  SUM sums[WIDTH];
  SUM weights[FETCHES_AHEAD ? TAPS : 1][WIDTH];
  if (!FETCHES_AHEAD) AWAIT_INPUTS();
  layer_start(ARGUMENTS, channel, sums);
#if FETCHES_AHEAD
  EACH_TAP(tap) read_weight(ARGUMENTS, tap * CHANNELS + channel, weights[tap]);
  AWAIT_INPUTS();
#endif
  EACH_TAP(tap) {
    const bool inside = is_inside(ARGUMENTS, origin, tap);
    const uint pixel = inside ? pixel_at(ARGUMENTS, origin, tap) : 0;
    SUM values[WIDTH];
    read_input(ARGUMENTS, pixel * (CHANNELS / MULTIPLIER) + channel / MULTIPLIER, values);
    if (!FETCHES_AHEAD) read_weight(ARGUMENTS, tap * CHANNELS + channel, weights[0]);
    EACH(j, WIDTH) {
      const SUM sum = ADD_PRODUCT(sums[j], values[j], weights[FETCHES_AHEAD ? tap : 0][j]);
      sums[j] = inside ? sum : sums[j];
    }
  }
  SUM results[WIDTH];
  layer_settle(ARGUMENTS, i / CHANNELS, channel, sums, results);
  finish(ARGUMENTS, i, results);
}
