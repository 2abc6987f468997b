// Multiplies rows by one or two matrices in blocks. A group brings TILE_ROWS rows to local memory,
// and there normalizes them, and rounds them to the steps of a hybrid product. Then SLICES threads
// share each of TILE_COLUMNS columns.

#define SLICES (THREADS / TILE_COLUMNS)
#define TURNS CEIL_DIV(CHUNKS, SLICES)
#define COLUMN_GROUPS CEIL_DIV(COLUMNS, TILE_COLUMNS)
#define CHUNK_QUADS (CHUNK / 4)
#define QUADS (CHUNKS * CHUNK_QUADS)
#define PASSES CEIL_DIV(QUADS, THREADS)
// A gap after each chunk spreads the slices over the banks.
#define ROW_PITCH (CHUNKS * (CHUNK_QUADS + 1))
// The four elements that this thread prepares in a pass.
#define OWN_QUAD (THREAD + pass * THREADS)
#define OWN_CELL(r) inputs[(r) * ROW_PITCH + OWN_QUAD + OWN_QUAD / CHUNK_QUADS]

// It is zero past the depth.
DEVICE uint4 input_quad(PARAMETERS, uint row, uint index) {
  Quad x = {ALL_FOUR(0u)};
  EACH(piece, 4 / INPUT_WIDTH) {
    const uint k = index * 4 + piece * INPUT_WIDTH;
    if (k < DEPTH) read_input(ARGUMENTS, row * DEPTH + k, x.e + piece * INPUT_WIDTH);
  }
  return x.raw;
}

// Chunks past the last repeat it, and are not used.
DEVICE void fetch_chunks(PARAMETERS, uint column, uint index, Chunk* to) {
  EACH(p, PRODUCTS) read_chunk(WEIGHTS_OF(p), column, SMALLER(index, CHUNKS - 1), to + p);
}

DEVICE void decode(const Chunk* chunks, float (*weights)[CHUNK], float* scales) {
  EACH(p, PRODUCTS) {
    EACH(k, CHUNK) weights[p][k] = centered_code(chunks[p].codes.words[k * BITS / 32], k, chunks[p].zero);
    scales[p] = chunks[p].scale;
  }
}

KERNEL {
  OPEN_ALL
  LOCAL_MEMORY(memory);
  LOCAL uint4* inputs = memory;
  LOCAL float* partials = (LOCAL float*)(memory + TILE_ROWS * ROW_PITCH);
  LOCAL float* room = partials + PRODUCTS * TILE_ROWS * THREADS;
  const uint first_row = GROUP / COLUMN_GROUPS * TILE_ROWS;
  const uint first_column = GROUP % COLUMN_GROUPS * TILE_COLUMNS;
  const uint column = SMALLER(first_column + THREAD % TILE_COLUMNS, COLUMNS - 1);
  const uint slice = THREAD / TILE_COLUMNS;

  Chunk chunks[PRODUCTS];
  float weights[PRODUCTS][CHUNK], scales[PRODUCTS];
  fetch_chunks(ARGUMENTS, column, slice, chunks);
#ifdef EPSILON
  float gains[PASSES][4];
  EACH(pass, PASSES) EACH(j, 4) gains[pass][j] = GAIN(OWN_QUAD * 4 + j);
#endif
  AWAIT_INPUTS();
  Quad fetched[TILE_ROWS][PASSES];
  EACH(r, TILE_ROWS) EACH(pass, PASSES) {
    fetched[r][pass].raw = input_quad(ARGUMENTS, SMALLER(first_row + r, ROWS - 1), OWN_QUAD);
  }
  KEEP_ORDER();
  decode(chunks, weights, scales);
  EACH(r, TILE_ROWS) EACH(pass, PASSES) {
    if (OWN_QUAD < QUADS) OWN_CELL(r) = fetched[r][pass].raw;
  }

#if defined(EPSILON) || defined(BATCH_QUADS)
  ROLLED for (uint r = 0; r < TILE_ROWS; ++r) {
    Quad x[PASSES];
    EACH(pass, PASSES) x[pass].raw = TILE_ROWS == 1 ? fetched[0][pass].raw : OWN_QUAD < QUADS ? OWN_CELL(r) : ALL_FOUR(0u);
#ifdef EPSILON
    float squares = 0;
    EACH(pass, PASSES) EACH(j, 4) squares = MULTIPLY_ADD(x[pass].e[j], x[pass].e[j], squares);
    COMBINE_RUN(float, squares, PLUS, THREADS, room)
    const float factor = rsqrt(squares * (1.0f / DEPTH) + EPSILON);
    EACH(pass, PASSES) EACH(j, 4) {
      if (OWN_QUAD * 4 + j < DEPTH) x[pass].e[j] = x[pass].e[j] * factor * gains[pass][j];
    }
#endif
#ifdef BATCH_QUADS
    // A batch is BATCH_QUADS threads' share of one pass, or else the whole row.
#define BATCH_PASSES (BATCH_QUADS ? 1 : PASSES)
#define BATCH_LANES (BATCH_QUADS ? BATCH_QUADS : THREADS)
    EACH(batch, PASSES / BATCH_PASSES) {
      Quad* own = x + batch * BATCH_PASSES;
      float low = 0, high = 0;
      EACH(n, BATCH_PASSES) EACH(j, 4) {
        low = SMALLER_OF(low, own[n].e[j]);
        high = LARGER_OF(high, own[n].e[j]);
      }
#if IS_SYMMETRIC
      high = LARGER_OF(high, -low);
      low = 0;
#else
      COMBINE_RUN(float, low, SMALLER_OF, BATCH_LANES, room)
#endif
      COMBINE_RUN(float, high, LARGER_OF, BATCH_LANES, room)
      const Encoding encoding = ENCODING_OF(low, high);
      EACH(n, BATCH_PASSES) EACH(j, 4) {
        own[n].e[j] = (STEP_OF(own[n].e[j], encoding) - encoding.zero) * encoding.scale;
      }
    }
#endif
    EACH(pass, PASSES) if (OWN_QUAD < QUADS) OWN_CELL(r) = x[pass].raw;
  }
#endif
  BARRIER();

  float sums[PRODUCTS][TILE_ROWS];
  EACH(p, PRODUCTS) EACH(r, TILE_ROWS) sums[p][r] = 0;
  ROLLED for (uint turn = 0; turn < TURNS; ++turn) {
    const uint index = turn * SLICES + slice;
    if (turn + 1 < TURNS) fetch_chunks(ARGUMENTS, column, index + SLICES, chunks);
    if (index < CHUNKS) {
      EACH(r, TILE_ROWS) {
        // Two sums for each, so that the additions overlap.
        float parts[PRODUCTS][2];
        EACH(p, PRODUCTS) parts[p][0] = parts[p][1] = 0;
        EACH(n, CHUNK_QUADS) {
          const Quad x = {inputs[r * ROW_PITCH + index * (CHUNK_QUADS + 1) + n]};
          EACH(p, PRODUCTS) EACH(j, 4) parts[p][j % 2] = MULTIPLY_ADD(x.e[j], weights[p][n * 4 + j], parts[p][j % 2]);
        }
        EACH(p, PRODUCTS) sums[p][r] = MULTIPLY_ADD(parts[p][0] + parts[p][1], scales[p], sums[p][r]);
      }
    }
    if (turn + 1 < TURNS) decode(chunks, weights, scales);
  }
  EACH(p, PRODUCTS) EACH(r, TILE_ROWS) partials[(p * TILE_ROWS + r) * THREADS + THREAD] = sums[p][r];
  BARRIER();

  ROLLED for (uint r = slice; r < TILE_ROWS; r += SLICES) {
    if (first_row + r >= ROWS || first_column + THREAD % TILE_COLUMNS >= COLUMNS) continue;
    float results[PRODUCTS];
    EACH(p, PRODUCTS) {
      LOCAL const float* own = partials + (p * TILE_ROWS + r) * THREADS + THREAD % TILE_COLUMNS;
      float four[4] = {0, 0, 0, 0};
      EACH(n, SLICES) four[n % 4] += own[n * TILE_COLUMNS];
      results[p] = (four[0] + four[1]) + (four[2] + four[3]);
    }
    settle(ARGUMENTS, column, results);
    finish(ARGUMENTS, (first_row + r) * COLUMNS + column, results);
  }
}
