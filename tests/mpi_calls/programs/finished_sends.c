// Small sends, which libraries finish at once under one shared handle, around a wait for something else.
#include <mpi.h>

int main(void) {
  static char out[128], in[128];
  MPI_Request sends[2], receive;
  MPI_Init(0, 0);
  for (int i = 0; i < 102; i++) {
    MPI_Irecv(in, 128, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &receive);
    MPI_Isend(out, 128, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &sends[i % 2]);
    if (i < 100) MPI_Request_free(&sends[i % 2]);
    for (int done = 0; !done;) MPI_Request_get_status(receive, &done, MPI_STATUS_IGNORE);
    MPI_Request_free(&receive);
  }
  MPI_Irecv(in, 4, MPI_BYTE, 0, 1, MPI_COMM_WORLD, &receive);
  MPI_Send(out, 4, MPI_BYTE, 0, 1, MPI_COMM_WORLD);
  MPI_Wait(&receive, MPI_STATUS_IGNORE);
  MPI_Waitall(2, sends, MPI_STATUSES_IGNORE);
  return MPI_Finalize();
}
