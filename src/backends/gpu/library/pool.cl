// Pooling. Taps outside the image read its first pixel and are then dropped, since a branch would
// keep the loads from overlapping.

DEVICE void element(PARAMETERS, uint i) {
  const Origin origin = origin_of(ARGUMENTS, i / CHANNELS);
  RESULT totals[WIDTH];
  EACH(j, WIDTH) totals[j] = IDENTITY;
  uint count = 0;
  AWAIT_INPUTS();
  EACH_TAP(tap) {
    const bool inside = is_inside(ARGUMENTS, origin, tap);
    RESULT values[WIDTH];
    read_input(ARGUMENTS, (inside ? pixel_at(ARGUMENTS, origin, tap) : 0) * CHANNELS + i % CHANNELS, values);
    EACH(j, WIDTH) totals[j] = inside ? FOLD(totals[j], values[j]) : totals[j];
    count += inside;
  }
  EACH(j, WIDTH) totals[j] = SETTLE(count == 0 ? 0 : totals[j], max(count, 1u));
  finish(ARGUMENTS, i, totals);
}
