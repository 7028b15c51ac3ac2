// A C library whose own functions have the names of Fortran bindings, as Rmpi's do.
#include <mpi.h>

void mpi_init(void) {
  int provided;
  MPI_Init_thread(0, 0, MPI_THREAD_MULTIPLE, &provided);
}

void *mpi_bcast(void *pointer) { return pointer; }

double mpi_reduce(double a, int b, double c, double d) { return a * b + c - d; }
