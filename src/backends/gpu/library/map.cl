// One thread for each WIDTH elements of the output. element() computes and stores them.

KERNEL {
  OPEN_ALL
  const uint i = (GROUP * THREADS + THREAD) * WIDTH;
  if (i < COUNT) element(ARGUMENTS, i);
}
