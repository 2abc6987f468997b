// Copies COUNT elements, and changes how they are stored on the way.

KERNEL {
  OPEN_ALL
  const uint i = (GROUP * THREADS + THREAD) * WIDTH;
  AWAIT_INPUTS();
  if (i + WIDTH <= COUNT) {
    move_vector(ARGUMENTS, i);
  } else {
    ROLLED for (uint n = i; n < COUNT; ++n) move_element(ARGUMENTS, n);
  }
}
