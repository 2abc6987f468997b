// Takes WIDTH results through the elementwise operations that follow them, and stores them.

DEVICE void finish(PARAMETERS, uint i, const RESULT* results) {
  FINAL finals[WIDTH];
  epilogue(ARGUMENTS, i, results, finals);
  write_output(ARGUMENTS, i, finals);
}
