// The rules that turn floats into steps, given their range. That holds zero, or is not finite.

typedef struct {
  float scale, inverse, zero, lowest;
} Encoding;

// Correctly rounded, which OpenCL's division need not be.
DEVICE float divided(float a, float b) {
  const float quotient = a / b;
#if CAPABILITY > 0
  return quotient;
#else
  const float better = fma(fma(-quotient, b, a), 1 / b, quotient);
  return IS_FINITE(better) ? better : quotient;
#endif
}

// All steps are zero if the range is empty, or has no encoding.
DEVICE Encoding checked_encoding(Encoding encoding, float low, float high) {
  const bool is_finite = IS_FINITE(low) && IS_FINITE(high);
  const Encoding none = {is_finite ? 0 : NOT_A_NUMBER, 0, 0, 0};
  return is_finite && low != high && IS_FINITE(encoding.inverse) ? encoding : none;
}

DEVICE Encoding symmetric_encoding(float low, float high) {
  const float range = fmax(-low, high);
  const Encoding encoding = {divided(range, 127), divided(127, range), 0, -127};
  return checked_encoding(encoding, low, high);
}

DEVICE Encoding asymmetric_encoding(float low, float high) {
  const WIDE scale = ((WIDE)high - low) / 255;
  const bool from_low = 128 - low / scale < 127 + high / scale;
  const float zero = (float)round(from_low ? -128 - low / scale : 127 - high / scale);
  const Encoding encoding = {(float)scale, divided(1, (float)scale), zero, -128};
  return checked_encoding(encoding, low, high);
}

DEVICE float hybrid_step(float x, Encoding encoding) {
  return fmin(fmax(round(encoding.zero + x * encoding.inverse), encoding.lowest), 127.0f);
}

// That of DynamicQuantize.
DEVICE Encoding unsigned_encoding(float low, float high) {
  const float step = divided(high - low, 255);
  Encoding encoding = {IS_FINITE(step) ? 1 : NOT_A_NUMBER, 0, 0, 0};
  if (step != 0 && IS_FINITE(step)) {
    encoding.scale = step;
    encoding.zero = rint(fmin(divided(-low, step), 255.0f));
  }
  return encoding;
}

DEVICE float unsigned_step(float x, Encoding encoding) {
  return fmin(fmax(rint(divided(x, encoding.scale)) + encoding.zero, 0.0f), 255.0f);
}
