// Prints what the functions of serial_stub.c give.
#include <stdio.h>

int MPI_Init(int *, char ***), MPI_Finalize(void), MPI_Barrier(int);
int MPI_Allreduce(const void *, void *, int, int, int, int);
void mpi_barrier_(int *, int *);

int main(int argc, char **argv) {
  int out = 7, in = 0, comm = 3, error = 0;
  MPI_Init(&argc, &argv);
  MPI_Allreduce(&out, &in, 1, sizeof out, 0, 0);
  mpi_barrier_(&comm, &error);
  printf("%d %d %d\n", in, MPI_Barrier(2), error);
  return MPI_Finalize();
}
