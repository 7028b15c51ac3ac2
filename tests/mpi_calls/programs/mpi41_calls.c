// The calls that MPI 4.1 added: looking at many requests at once, and flushing buffered sends.
#include "known.h"
#ifdef OLDER_LIBRARY
#include "mpi41_functions.h"
#endif

#define WORLD MPI_COMM_WORLD

int main(void) {
  START();
  static char space[2][4096];
  int out[5] = {0}, in[50], done = 0, index, count, size;
  void *detached;
  MPI_Request request, flush;
  MPI_Status status;
  MPI_Buffer_attach(space[0], sizeof space[0]);
  MPI_Comm_attach_buffer(WORLD, space[1], sizeof space[1]);

  COUNTS(0, 5 * INT, MPI_Irecv(in, 50, MPI_INT, left, 0, WORLD, &request));
  COUNTS(5 * INT, 0, MPI_Bsend(out, 5, MPI_INT, right, 0, WORLD));
  message(right, 5 * INT);
  while (!done) CALL(MPI_Request_get_status_all(1, &request, &done, &status));
  CALL(MPI_Request_get_status_any(1, &request, &index, &done, &status));
  CALL(MPI_Request_get_status_some(1, &request, &count, &index, &status));
  CALL(MPI_Wait(&request, &status));

  CALL(MPI_Buffer_flush());
  CALL(MPI_Buffer_iflush(&flush));
  CALL(MPI_Wait(&flush, &status));
  CALL(MPI_Comm_flush_buffer(WORLD));
  CALL(MPI_Comm_iflush_buffer(WORLD, &flush));
  CALL(MPI_Wait(&flush, &status));
  CALL(MPI_Comm_detach_buffer(WORLD, &detached, &size));
  CALL(MPI_Buffer_detach(&detached, &size));
  CALL(MPI_Finalize());
}
