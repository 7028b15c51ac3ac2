// The library of a wheel, which is linked to a runtime of its own.
int count_threads(void) {
  int threads = 0;
#pragma omp parallel reduction(+ : threads) num_threads(2) // in the wheel
  threads++;
  return threads;
}
