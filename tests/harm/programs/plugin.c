// A library that calls MPI.
#include <mpi.h>
#include <unistd.h>

int send_nothing(void) { return MPI_Send(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD) == MPI_SUCCESS; }

// Twenty reductions, each of which waits 25 ms for rank 0.
int run(void) {
  int is_started, rank, sum;
  MPI_Initialized(&is_started);
  if (!is_started) MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int step = 0; step < 20; step++) {
    if (rank == 0) usleep(25000);
#if MPI_VERSION >= 4
    MPI_Allreduce_c(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
#else
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
#endif
  }
  return is_started ? 0 : MPI_Finalize();
}
