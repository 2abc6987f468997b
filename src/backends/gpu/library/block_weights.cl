// A matrix whose columns are DEPTH unsigned codes of BITS bits. A chunk of them is one access, and
// has one scale. In memory are the codes, [panels of 8 columns][chunks][8], and then the scales and
// any zero points as floats, [panels][blocks][8].

#define CHUNKS CEIL_DIV(DEPTH, CHUNK)
#define PANELS CEIL_DIV(COLUMNS, 8)

typedef struct {
  union { CODES_TYPE raw; uint words[CHUNK * BITS / 32]; } codes;
  float scale, zero;
} Chunk;

// It does not return the chunk, since Mesa 25 miscompiles copies of structs into arrays.
DEVICE void read_chunk(GLOBAL const uchar* weights, uint column, uint index, Chunk* chunk) {
  GLOBAL const CODES_TYPE* codes = (GLOBAL const CODES_TYPE*)weights;
  GLOBAL const float* scale = (GLOBAL const float*)(codes + PANELS * CHUNKS * 8) +
                              (column / 8 * BLOCKS + index / BLOCK_CHUNKS) * 8 + column % 8;
  chunk->codes.raw = codes[(column / 8 * CHUNKS + index) * 8 + column % 8];
  chunk->scale = *scale;
  chunk->zero = HAS_ZEROS ? scale[PANELS * BLOCKS * 8] : 0;
}

// Code `k` of a chunk less the zero point, given its word. Putting the code into the digits of 2^23
// is quicker than a conversion.
DEVICE float centered_code(uint word, uint k, float zero) {
  const float shifted = as_float((word >> (k * BITS % 32) & ((1u << BITS) - 1)) | 0x4B000000u);
  return HAS_ZEROS ? shifted - 8388608.0f - zero : shifted - (8388608.0f + (1 << (BITS - 1)));
}
