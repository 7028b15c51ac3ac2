/* Prints the nanoseconds of an MPI call in the fastest of many batches, and how many calls there were. */
#include <mpi.h>
#include <stdio.h>

enum { BATCHES = 400, STEPS = 5000, CALLS_PER_STEP = 4 };

int main(int argc, char **argv) {
  double out = 1, in, least = 1e9;
  MPI_Request requests[2];
  MPI_Init(&argc, &argv);
  for (int batch = 0; batch < BATCHES; batch++) {
    double start = MPI_Wtime();
    for (int step = 0; step < STEPS; step++) {
      MPI_Irecv(&in, 1, MPI_DOUBLE, 0, 0, MPI_COMM_SELF, &requests[0]);
      MPI_Isend(&out, 1, MPI_DOUBLE, 0, 0, MPI_COMM_SELF, &requests[1]);
      MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
      MPI_Allreduce(&out, &in, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_SELF);
    }
    double seconds = MPI_Wtime() - start;
    if (seconds < least) least = seconds;
  }
  printf("exchanges %.1f\ncalls %d\n", least * 1e9 / STEPS / CALLS_PER_STEP, BATCHES * STEPS * CALLS_PER_STEP);
  return MPI_Finalize();
}
