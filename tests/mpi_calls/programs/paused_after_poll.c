// Polls in vain once, pauses the recording, exchanges messages that arrive, and dies outside MPI.
#include <mpi.h>
#include <unistd.h>

int main(void) {
  int value = 0, found;
  MPI_Init(0, 0);
  MPI_Iprobe(0, 1, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
  MPI_Pcontrol(0);
  for (double end = MPI_Wtime() + 0.2; MPI_Wtime() < end;)
    MPI_Sendrecv_replace(&value, 1, MPI_INT, 0, 0, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  _exit(1);
}
