// Rank 0 computes, then writes, then sleeps; rank 1 waits for it after each. It prints when each phase ended.
// With an argument, rank 0 is killed after the last.
#include <fcntl.h>
#include <mpi.h>
#include <signal.h>
#include <unistd.h>

#include "timing.h"

static char block[1 << 20];

__attribute__((noinline)) static void relax(void) { BURN(1.0); }

int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  double start = now();
  if (rank == 0) relax(), printf("work_s %f\n", now() - start);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) {
    int file = open("data", O_CREAT | O_WRONLY, 0600);
    for (double until = now() + 1; now() < until && pwrite(file, block, sizeof block, 0) > 0;) {}
    printf("io_s %f\n", now() - start);
  }
  MPI_Bcast(block, 1, MPI_BYTE, 0, MPI_COMM_WORLD);
  if (rank == 0) sleep(1), printf("blocked_s %f\n", now() - start), fflush(stdout);
  if (rank == 0 && argc > 1) raise(SIGKILL);
  MPI_Allreduce(MPI_IN_PLACE, &rank, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  return MPI_Finalize();
}
