// A library that calls MPI.
#include <mpi.h>
#include <unistd.h>

int send_nothing(void) { return MPI_Send(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD) == MPI_SUCCESS; }

#ifdef WITH_TOOL
static int reductions;

int MPI_Allreduce(const void *out, void *in, int count, MPI_Datatype type, MPI_Op operation, MPI_Comm comm) {
  return reductions++, PMPI_Allreduce(out, in, count, type, operation, comm);
}

int count_reductions(void) { return reductions; }
#endif

int start(void) { return MPI_Init(NULL, NULL); }
int finish(void) { return MPI_Finalize(); }

// Twenty reductions, each of which waits 25 ms for rank 0.
int run(void) {
  int is_started, rank, sum;
  MPI_Initialized(&is_started);
  if (!is_started) MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int step = 0; step < 20; step++) {
    if (rank == 0) usleep(25000);
#if MPI_VERSION >= 4 && !defined WITH_TOOL
    MPI_Allreduce_c(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
#else
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
#endif
  }
  return is_started ? 0 : MPI_Finalize();
}
