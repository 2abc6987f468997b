// Looks up columns of a matrix in blocks.

DEVICE void element(PARAMETERS, uint i) {
  AWAIT_INPUTS();
  const uint k = i % DEPTH % CHUNK;
  Chunk chunk;
  read_chunk(WEIGHTS, index_at(ARGUMENTS, i / DEPTH, COLUMNS), i % DEPTH / CHUNK, &chunk);
  uint word = 0;
  EACH(n, CHUNK * BITS / 32) word = n == k * BITS / 32 ? chunk.codes.words[n] : word;
  float results[WIDTH];
  EACH(j, WIDTH) results[j] = centered_code(word, k + j, chunk.zero) * chunk.scale;
  finish(ARGUMENTS, i, results);
}
