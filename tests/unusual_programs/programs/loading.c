// A library. While it loads, another thread calls MPI, as in an OpenMP region.
#include <mpi.h>
#include <pthread.h>

static void *call(void *unused) {
  MPI_Send(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
  return unused;
}

__attribute__((constructor)) static void load(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, call, NULL);
  pthread_join(thread, NULL);
}
