/* A user's own preloaded tool, which must keep seeing the program's calls. */
#include <mpi.h>
#include <stdio.h>

int MPI_Barrier(MPI_Comm communicator) {
  printf("the other tool saw a barrier\n");
  return PMPI_Barrier(communicator);
}
