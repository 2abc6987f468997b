// What the two tiled matrix products share. Their left matrix is the patches of an image, gathered
// as it is read. A group computes TILE_ROWS x TILE_COLUMNS outputs over one of SPLITS parts of the
// depth, which its threads share as SLICES slices.
//
// Operands move as chunks: 16 bytes of type OPERAND, consecutive along the depth. 8-bit ones are
// signed, and still have their zero points, for which the layer's ends and WEIGHT_ZERO make up.

#define COLUMN_GROUPS CEIL_DIV(COLUMNS, TILE_COLUMNS)
#define CHUNKS CEIL_DIV(DEPTH, CHUNK)
#define FOUR_ONES 0x01010101u

typedef struct {
  uint matrix, split, band, row, column;
} Tile;

#ifdef BAND
DEVICE uint first_row_of(PARAMETERS, uint band) {
  const int y = (int)(band % BANDS * BAND * NEXT_STRIDE_Y) - NEXT_BEFORE_Y;
  return (band / BANDS * NEXT_INPUT_Y + SMALLER(LARGER_OF(y, 0), NEXT_INPUT_Y - 1)) * NEXT_INPUT_X;
}
#else
DEVICE uint first_row_of(PARAMETERS, uint band) { return band * TILE_ROWS; }
#endif

DEVICE Tile tile_of(PARAMETERS, uint group) {
  Tile tile;
  tile.column = group % COLUMN_GROUPS * TILE_COLUMNS;
  tile.band = group / COLUMN_GROUPS % ROW_GROUPS;
  tile.row = first_row_of(ARGUMENTS, tile.band);
  tile.split = SPLITS == 1 ? 0 : group / (COLUMN_GROUPS * ROW_GROUPS) % SPLITS;
  tile.matrix = MATRICES == 1 ? 0 : group / (COLUMN_GROUPS * ROW_GROUPS * SPLITS);
  return tile;
}

typedef union {
  uint4 raw;
  uint words[4];
  OPERAND e[CHUNK];
  PIECE_TYPE pieces[CHUNK / PIECE];
} Chunk;

// Rows past the end repeat the last, and are never stored.
#if IS_WINDOWED
typedef Origin Patch;
DEVICE Patch patch_of(PARAMETERS, Tile tile, uint row) { return origin_of(ARGUMENTS, SMALLER(tile.row + row, ROWS - 1)); }
#else
typedef uint Patch;
DEVICE Patch patch_of(PARAMETERS, Tile tile, uint row) { return SMALLER(tile.row + row, ROWS - 1); }
#endif

// It is read in pieces of PIECE elements, which never span two pixels.
DEVICE uint4 input_chunk(PARAMETERS, Tile tile, Patch patch, uint index) {
  Chunk chunk;
  EACH(piece, CHUNK / PIECE) {
    const uint k = index * CHUNK + piece * PIECE;
    const bool exists = !OVERRUNS_DEPTH || k < DEPTH;
#if IS_WINDOWED
    const uint zeros = exists ? (ZERO_OF_IMAGE(patch.image) & 255) * FOUR_ONES : 0;
    const bool inside = exists && is_inside(ARGUMENTS, patch, k / CHANNELS);
    const uint at = pixel_at(ARGUMENTS, patch, k / CHANNELS) * ROW_STEP + k % CHANNELS;
#else
    const uint zeros = 0;
    const bool inside = exists;
    const uint at = INPUT_START + patch * ROW_STEP + k * DEPTH_STEP;
#endif
#if CONVERTS_INPUT
    EACH(j, PIECE) chunk.e[piece * PIECE + j] = 0;
    if (inside) LOAD(f16, PIECE, HALF_PIECE_TYPE, chunk.e + piece * PIECE, INPUT, at)
#else
    // Once flipped, this is the zero point outside the image, and zero past the depth.
    PIECE_TYPE value = FILL_PIECE(zeros ^ INPUT_FLIPS);
    if (inside) value = *(GLOBAL const PIECE_TYPE*)((GLOBAL const OPERAND*)INPUT + at);
    chunk.pieces[piece] = value;
#endif
  }
  EACH(word, 4) chunk.words[word] ^= INPUT_FLIPS;
  return chunk.raw;
}

#if !IS_PACKED
// A chunk of a right matrix that is computed, and so lies as the model has it.
DEVICE uint4 computed_chunk(PARAMETERS, Tile tile, uint first_k, uint first_column, bool is_column) {
  Chunk chunk;
  EACH(j, CHUNK) {
    const uint k = first_k + (is_column ? j : 0);
    const uint column = first_column + (is_column ? 0 : j);
    float value = 0;
    if (k < DEPTH && column < COLUMNS) read_weight(ARGUMENTS, WEIGHT_INDEX, &value);
    chunk.e[j] = TO_OPERAND(value);
  }
  return chunk.raw;
}
#endif

// After the products, each thread owns WIDTH columns of the tile, in a row of each pass.
#define ROW_OWNERS (TILE_COLUMNS / WIDTH)
#define OWN_COLUMN (THREAD % ROW_OWNERS * WIDTH)
#define OWN_ROW(pass) (THREAD / ROW_OWNERS + (pass) * (THREADS / ROW_OWNERS))
#define PASSES(rows) CEIL_DIV(rows, THREADS / ROW_OWNERS)

// `partials` is [SLICES][TILE_ROWS][PARTIAL_PITCH].
DEVICE void add_slices(LOCAL const SUM* partials, uint row, const SUM* bias, SUM* sums) {
  EACH(j, WIDTH) sums[j] = bias[j];
  _Pragma("unroll 16") for (uint slice = 0; slice < SLICES; ++slice) {
    EACH(j, WIDTH) sums[j] += partials[(slice * TILE_ROWS + row) * PARTIAL_PITCH + OWN_COLUMN + j];
  }
}
