// Spends the same CPU time on each kind of work, and on a loop with and without vectors.
#include <fftw3.h>
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "timing.h"

#define REPEAT(times) \
  for (double until = thread_seconds() + 0.5; thread_seconds() < until;) \
    for (int turn = 0; turn < times; turn++)

enum { SIDE = 128, COUNT = SIDE * SIDE };
double a[COUNT], b[COUNT], c[COUNT];
void dgemm_(char *, char *, int *, int *, int *, double *, double *, int *, double *, int *, double *, double *, int *);

__attribute__((noinline)) void with_vectors(void) {
  for (int at = 0; at < 1024; at++) c[at] = a[at] * b[at] + a[at] / (b[at] + 3);
}

__attribute__((noinline, optimize("no-tree-vectorize"))) void without_vectors(void) {
  for (int at = 0; at < 1024; at++) c[at] = a[at] * b[at] + a[at] / (b[at] + 3);
}

int main(void) {
  int side = SIDE;
  double one = 1;
  for (int at = 0; at < COUNT; at++) a[at] = b[at] = drand48();
  fftw_plan plan = fftw_plan_r2r_1d(COUNT, a, c, FFTW_R2HC, FFTW_ESTIMATE);
  z_stream stream = {0};
  deflateInit(&stream, 9);
  MPI_Init(NULL, NULL);
  REPEAT(10) fftw_execute(plan);
  REPEAT(10) dgemm_("N", "N", &side, &side, &side, &one, a, &side, b, &side, &one, c, &side);
  REPEAT(1000) snprintf((char *)c, 99, "%.15g", a[turn]);
  REPEAT(1) {
    stream.next_in = (Bytef *)a, stream.avail_in = sizeof a, stream.next_out = (Bytef *)c, stream.avail_out = sizeof c;
    deflate(&stream, Z_NO_FLUSH);
  }
  REPEAT(20000) free(malloc(2000 + turn % 1000));
  REPEAT(200) memcpy(c, a, sizeof c);
  REPEAT(1000) with_vectors();
  REPEAT(1000) without_vectors();
  return MPI_Finalize();
}
