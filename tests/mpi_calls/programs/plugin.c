// A library that calls MPI from an exported function, a hidden one and an inlined one.
#include <mpi.h>

#ifndef ENTRY
#define ENTRY plugin_run
#endif

static inline __attribute__((always_inline)) void inlined_helper(int *data) {
  MPI_Bcast(data, 1, MPI_INT, 0, MPI_COMM_WORLD);  // inlined call
}

static __attribute__((noinline)) int hidden_helper(int data) {
  MPI_Allreduce(MPI_IN_PLACE, &data, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);  // hidden call
  return data;
}

int ENTRY(void) {
  int data = 1;
  MPI_Barrier(MPI_COMM_WORLD);  // exported call
  inlined_helper(&data);
  return hidden_helper(data) + 1;
}
