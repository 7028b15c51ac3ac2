// Every rank does the same: 100 steps of 2 ms, each with an exchange and a reduction.
#include <mpi.h>
#include <unistd.h>

int main(void) {
  int rank, size, value = 1, other;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  for (int step = 0; step < 100; step++) {
    usleep(2000);
    MPI_Sendrecv(&value, 1, MPI_INT, (rank + 1) % size, 0, &other, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
  }
  return MPI_Finalize();
}
