// The program that every language repeats, on 2 ranks. languages.rs holds its figures.
#include <assert.h>
#include <mpi.h>

static int integers[200], gathered[200];
static double out[50], in[100];

static __attribute__((noinline)) void converse(MPI_Comm comm, int rank) {
  int other = 1 - rank;
  for (int i = 0; i < 10; i++) {
    if (rank == 0) MPI_Send(integers, 100, MPI_INT, 1, 0, comm);  // the send
    else MPI_Recv(integers, 200, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
  }
  for (int i = 0; i < 5; i++) {
    MPI_Request receive, send;
    MPI_Irecv(in, 100, MPI_DOUBLE, MPI_ANY_SOURCE, 1, comm, &receive);  // the receive
    MPI_Isend(out, 50, MPI_DOUBLE, other, 1, comm, &send);
    MPI_Wait(&receive, MPI_STATUS_IGNORE);
    MPI_Wait(&send, MPI_STATUS_IGNORE);
  }
  MPI_Sendrecv(out, 3, MPI_DOUBLE, other, 2, in, 100, MPI_DOUBLE, other, 2, comm, MPI_STATUS_IGNORE);

  MPI_Bcast(integers, 7, MPI_INT, 0, comm);
  in[3] = rank + 1;
  MPI_Allreduce(MPI_IN_PLACE, in, 4, MPI_DOUBLE, MPI_SUM, comm);
  assert(in[3] == 3);
  MPI_Gather(integers, 2, MPI_INT, gathered, 2, MPI_INT, 0, comm);
  MPI_Alltoall(integers, 3, MPI_INT, gathered, 3, MPI_INT, comm);  // the collective
  MPI_Barrier(comm);
}

int main(int argc, char **argv) {
  int provided, rank;
  MPI_Comm comm;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_SINGLE, &provided);
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Comm_rank(comm, &rank);
  converse(comm, rank);
  MPI_Comm_free(&comm);
  return MPI_Finalize();
}
