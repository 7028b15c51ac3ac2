// Hangs in one of several ways: hang WAY.
#include <mpi.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

int main(int argc, char **argv) {
  int rank, value = 0;
  MPI_Comm half;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_split(WORLD, rank % 2, rank, &half);

  if (!strcmp(argv[1], "cycle")) {
    // Ranks 0, 1 and 2 each wait for the next; rank 3 only suffers.
    int peer = rank == 3 ? 0 : (rank + 1) % 3;
    MPI_Recv(&value, 1, MPI_INT, peer, 0, WORLD, MPI_STATUS_IGNORE); // in the cycle
  } else if (!strcmp(argv[1], "straggler")) {
    // Rank 1 waits for rank 3 in their half, and the other half for both.
    while (rank == 3) pause();
    MPI_Barrier(half); // in the half
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, WORLD);
  } else if (!strcmp(argv[1], "mismatch")) {
    // Rank 1 polls for a message that rank 0 would send after a barrier.
    for (int found = rank == 0; !found;) MPI_Iprobe(0, 0, WORLD, &found, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
  } else if (!strcmp(argv[1], "finalized")) {
    if (rank == 1) MPI_Recv(&value, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
  }
  MPI_Finalize();
}
