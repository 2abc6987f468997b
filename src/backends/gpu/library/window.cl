// Where the taps of a window lie. Coordinates before the image wrap round, so that one comparison
// tests both ends.

#define TAPS (TAPS_Y * TAPS_X)

typedef struct {
  uint image, y, x, pixel;
} Origin;

DEVICE Origin origin_of(PARAMETERS, uint position) {
  Origin origin;
  origin.y = position / OUTPUT_X % OUTPUT_Y * STRIDE_Y - BEFORE_Y;
  origin.x = position % OUTPUT_X * STRIDE_X - BEFORE_X;
  origin.image = position / (OUTPUT_X * OUTPUT_Y);
  origin.pixel = (origin.image * INPUT_Y + origin.y) * INPUT_X + origin.x;
  return origin;
}

DEVICE bool is_inside(PARAMETERS, Origin origin, uint tap) {
  return (!OVERHANGS_Y || origin.y + tap / TAPS_X * DILATION_Y < INPUT_Y) &&
         (!OVERHANGS_X || origin.x + tap % TAPS_X * DILATION_X < INPUT_X);
}

DEVICE uint pixel_at(PARAMETERS, Origin origin, uint tap) {
  return origin.pixel + tap / TAPS_X * DILATION_Y * INPUT_X + tap % TAPS_X * DILATION_X;
}

#if TAPS <= 25
#define EACH_TAP(tap) EACH(tap, TAPS)
#else
#define EACH_TAP(tap) for (uint tap = 0; tap < TAPS; ++tap)
#endif
