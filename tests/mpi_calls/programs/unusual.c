// Legal uses of MPI that a careless profiler breaks. Runs on 2 ranks, linked with namesake.c.
#include <mpi.h>
#include <pthread.h>

void mpi_init(void);
void *mpi_bcast(void *pointer);
double mpi_reduce(double a, int b, double c, double d);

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
  int rank, out[6] = {0}, in[6];
  mpi_init();
  if (mpi_bcast(&rank) != &rank || mpi_reduce(1.5, 4, 8, 0.25) != 13.75) return 1;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  // Committing a predefined datatype is legal, and it must not be freed.
  MPI_Datatype predefined = MPI_INT;
  MPI_Type_commit(&predefined);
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
  return MPI_Finalize();
}
