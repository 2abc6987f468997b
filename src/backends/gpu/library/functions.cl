// The elementwise functions that are more than an expression.
#ifndef HAS_FUNCTIONS
#define HAS_FUNCTIONS

DEVICE float logistic(float x) { return 1.0f / (1.0f + exp(-x)); }

DEVICE float softplus(float x) { return (x > 0 ? x : 0.0f) + log1p(exp(-fabs(x))); }

DEVICE float gelu_tanh(float x) {
  return x * logistic(1.5957691216f * (x + 0.044715f * x * x * x));
}

DEVICE float floored_remainder(float a, float b) {
  const float rest = fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

// The remainder corrects a quotient that was rounded across a whole number.
DEVICE float floor_of_quotient(float a, float b) {
  const float whole = floor(a / b);
  const float rest = fma(-whole, b, a);
  if (!(fabs(whole) < 8388608.0f) || !(fabs(rest) > 0)) return whole;
  return (rest < 0) != (b < 0) ? whole - 1 : fabs(rest) > fabs(b) ? whole + 1 : whole;
}

// OpenCL's division may be inexact, so this corrects a product with the reciprocal. The result is
// the correctly rounded quotient, of an x that is bounded to keep the steps finite.
DEVICE float steps_of(float x, float scale, float reciprocal) {
  x = x == x ? bounded(x, -131072.0f * scale, 131072.0f * scale) : 0.0f;
  float quotient = x * reciprocal;
  EACH(pass, 2) quotient = fma(fma(-quotient, scale, x), reciprocal, quotient);
  return quotient;
}

DEVICE int truncated(float x, int low, int high) {
  return x != x ? 0 : x <= (float)low ? low : x >= (float)high ? high : (int)x;
}

// A zero divisor gives zero. The operands have at most 32 bits, so nothing else can trap.
DEVICE i64 quotient_of(i64 a, i64 b) { return b == 0 ? 0 : a / b; }
DEVICE i64 floored_quotient(i64 a, i64 b) {
  const i64 quotient = quotient_of(a, b);
  return b != 0 && quotient * b != a && (a < 0) != (b < 0) ? quotient - 1 : quotient;
}

DEVICE i64 bounded_integer(i64 x, i64 low, i64 high) { return x < low ? low : x > high ? high : x; }

// The index in [0, extent) that a mirrored border shows at `index`. A `skipped` of 1 leaves the
// edge out.
DEVICE uint mirrored(int index, int extent, int skipped) {
  return index < 0 ? skipped - 1 - index : index < extent ? index : 2 * extent - 1 - skipped - index;
}

// Tells the host of a value that the operation cannot take.
DEVICE i64 checked(bool holds, GLOBAL uchar* fault, i64 result) {
  if (!holds) *(GLOBAL int*)fault = 1;
  return holds ? result : 0;
}
#endif
