// Legal uses of MPI that a careless profiler breaks. Runs on 2 ranks, linked with namesake.c.
#include <mpi.h>
#include <pthread.h>
#include <string.h>

void mpi_init(void);
void *mpi_bcast(void *pointer);

static MPI_Datatype triple;

// Frees the datatype once rank 1 has seen the send begin, and only then lets that send end.
static void *free_in_use(void *unused) {
  MPI_Datatype copy = triple;
  MPI_Recv(0, 0, MPI_INT, 1, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Type_free(&copy);
  MPI_Send(0, 0, MPI_INT, 1, 2, MPI_COMM_WORLD);
  return unused;
}

int main(void) {
  int rank, out[6] = {0}, in[6], length;
  char version[MPI_MAX_LIBRARY_VERSION_STRING];
  mpi_init();
  if (mpi_bcast(&rank) != &rank) return 1;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) {
    pthread_t other;
    MPI_Type_contiguous(3, MPI_INT, &triple);
    MPI_Type_commit(&triple);
    pthread_create(&other, 0, free_in_use, 0);
    MPI_Ssend(out, 2, triple, 1, 0, MPI_COMM_WORLD);
    pthread_join(other, 0);
  } else {
    MPI_Probe(0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(0, 0, MPI_INT, 0, 1, 0, 0, MPI_INT, 0, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Recv(in, 6, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }

  // One real neighbour. Only Open MPI accepts a null one beside it.
  MPI_Get_library_version(version, &length);
  int degree = strstr(version, "Open MPI") ? 2 : 1, neighbours[2] = {1 - rank, MPI_PROC_NULL}, weights[2] = {1, 1};
  MPI_Comm line;
  MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, degree, neighbours, weights, degree, neighbours, weights,
                                 MPI_INFO_NULL, 0, &line);
  MPI_Neighbor_alltoall(out, 3, MPI_INT, in, 3, MPI_INT, line);
  MPI_Comm_free(&line);
  return MPI_Finalize();
}
