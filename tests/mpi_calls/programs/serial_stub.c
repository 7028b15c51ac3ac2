// A stand-in for MPI, as serial builds of many codes have: a few MPI_* functions, and no PMPI_*.
#include <string.h>

int MPI_Init(int *argc, char ***argv) { return 0; }
int MPI_Finalize(void) { return 0; }

// Here a type's handle is its size.
int MPI_Allreduce(const void *out, void *in, int count, int type, int operation, int comm) {
  memcpy(in, out, count * type);
  return 0;
}

int MPI_Barrier(int comm) { return 40 + comm; }
void mpi_barrier_(int *comm, int *error) { *error = 50 + *comm; }
