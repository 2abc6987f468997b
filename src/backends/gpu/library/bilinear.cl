// Bilinear resizing. `samples` holds (low, high, weight, 0) for each row, then for each column.

#if IS_QUANTIZED
DEVICE float blend(float a, float b, float weight) { return a + (b - a) * weight; }
#else
// A weight of zero must not turn an infinity into NaN.
DEVICE float blend(float a, float b, float weight) {
  return weight == 0 ? a : a * (1 - weight) + b * weight;
}
#endif

DEVICE void element(PARAMETERS, uint i) {
  const uint position = i / CHANNELS;
  const uint4 y = ((GLOBAL const uint4*)SAMPLES)[position / OUTPUT_X % OUTPUT_Y];
  const uint4 x = ((GLOBAL const uint4*)SAMPLES)[OUTPUT_Y + position % OUTPUT_X];
  const uint top = position / (OUTPUT_X * OUTPUT_Y) * INPUT_Y;
  AWAIT_INPUTS();
  RESULT corners[4][WIDTH];
  EACH(corner, 4) {
    const uint pixel = (top + (corner < 2 ? y.x : y.y)) * INPUT_X + (corner % 2 == 0 ? x.x : x.y);
    read_input(ARGUMENTS, pixel * CHANNELS + i % CHANNELS, corners[corner]);
  }
  RESULT results[WIDTH];
  EACH(j, WIDTH) {
    const float upper = blend(corners[0][j], corners[1][j], as_float(x.z));
    const float lower = blend(corners[2][j], corners[3][j], as_float(x.z));
    results[j] = SETTLE(blend(upper, lower, as_float(y.z)));
  }
  finish(ARGUMENTS, i, results);
}
