// Any layer of products, one output to a thread. It serves what the tiled kernels cannot, and what
// is too small for them.

DEVICE void element(PARAMETERS, uint i) {
  const uint channel = i % CHANNELS;
  const uint position = i / CHANNELS;
  AWAIT_INPUTS();
  SUM sum;
  layer_start(ARGUMENTS, channel, &sum);
  ROLLED for (uint tap = 0; tap < TAPS; ++tap) {
#if TRANSPOSED
    // The window is that of the convolution that this undoes: its input is our output.
    const uint y = position / INPUT_X % INPUT_Y + BEFORE_Y - tap / TAPS_X * DILATION_Y;
    const uint x = position % INPUT_X + BEFORE_X - tap % TAPS_X * DILATION_X;
    if (y >= OUTPUT_Y * STRIDE_Y || x >= OUTPUT_X * STRIDE_X) continue;
    if (y % STRIDE_Y != 0 || x % STRIDE_X != 0) continue;
    const uint image = position / (INPUT_X * INPUT_Y);
    const uint pixel = (image * OUTPUT_Y + y / STRIDE_Y) * OUTPUT_X + x / STRIDE_X;
#else
    const Origin origin = origin_of(ARGUMENTS, position);
    if (!is_inside(ARGUMENTS, origin, tap)) continue;
    const uint pixel = pixel_at(ARGUMENTS, origin, tap);
#endif
    for (uint k = 0; k < DEPTH; ++k) {
      SUM value, weight;
      read_input(ARGUMENTS, INPUT_INDEX, &value);
      read_weight(ARGUMENTS, WEIGHT_INDEX, &weight);
      sum = ADD_PRODUCT(sum, value, weight);
    }
  }
  SUM result;
  layer_settle(ARGUMENTS, position, channel, &sum, &result);
  finish(ARGUMENTS, i, &result);
}
