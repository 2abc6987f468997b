// Joins the parts of an attention whose keys were split between groups.

DEVICE void element(PARAMETERS, uint i) {
  const uint query = i / WIDTH / VALUE_QUADS;
  const uint index = i / WIDTH % VALUE_QUADS;
  GLOBAL const uint4* parts = (GLOBAL const uint4*)PARTS + query * SPLITS * (VALUE_QUADS + 1);
  Quad own[SPLITS];
  float2 weights[SPLITS];
  AWAIT_INPUTS();
  EACH(split, SPLITS) {
    own[split].raw = parts[split * (VALUE_QUADS + 1) + index];
    weights[split] = *(GLOBAL const float2*)(parts + split * (VALUE_QUADS + 1) + VALUE_QUADS);
  }
  float peak = -LARGEST_FLOAT, total = 0;
  Quad sums = {ALL_FOUR(0u)};
  EACH(split, SPLITS) peak = fmax(peak, weights[split].x);
  EACH(split, SPLITS) {
    const float share = exp(weights[split].x - peak);
    total = MULTIPLY_ADD(weights[split].y, share, total);
    EACH(j, 4) sums.e[j] = MULTIPLY_ADD(own[split].e[j], share, sums.e[j]);
  }
  finish_quad(ARGUMENTS, query / QUERIES, query % QUERIES, index, sums, peak, total);
}
