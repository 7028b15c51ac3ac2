// Another profiling tool, which counts the calls of MPI_Send that it sees.
#include <mpi.h>
#include <stdio.h>

static int sends;

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided) {
  return PMPI_Init_thread(argc, argv, required, provided);
}

int MPI_Send(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm) {
  sends++;
  return PMPI_Send(data, count, type, to, tag, comm);
}

int MPI_Finalize(void) {
  int all, rank;
  PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
  PMPI_Reduce(&sends, &all, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
  if (rank == 0) printf("the tool saw %d sends\n", all);
  return PMPI_Finalize();
}
