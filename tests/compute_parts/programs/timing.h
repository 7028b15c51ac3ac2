// What the test programs measure themselves with.
#include <stdio.h>
#include <time.h>

#include "../../outside_mpi/programs/burn.h"

static inline double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec / 1e9;
}

#define TIMED(sum, ...)    \
  do {                     \
    double began = now();  \
    __VA_ARGS__;           \
    sum += now() - began;  \
  } while (0)

#define PRINT_TIME(name, ...)          \
  do {                                 \
    double taken = 0;                  \
    TIMED(taken, __VA_ARGS__);         \
    printf("%s %f\n", name, taken);    \
  } while (0)
