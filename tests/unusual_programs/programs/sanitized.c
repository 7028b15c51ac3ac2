// A correct program for sanitizers to check. Its threads meet the same new things in a profiler at once.
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>

static void *work(void *unused) {
  for (int step = 0; step < 50; step++) {
    MPI_Send(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
    MPI_Ssend(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
    MPI_Recv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  return unused;
}

int main(void) {
  int provided;
  pthread_t threads[4];
  MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
  for (int index = 0; index < 4; index++) pthread_create(&threads[index], NULL, work, NULL);
  for (int index = 0; index < 4; index++) pthread_join(threads[index], NULL);
  puts("done");
  return MPI_Finalize();
}
