/* steps MILLISECONDS [NAME]: rank 0 sleeps while the others wait at a barrier. Then each rank r sends
 * r + 1 messages of 1000 bytes round a ring, on a communicator of that name. */
#include <mpi.h>
#include <stdlib.h>
#include <unistd.h>

static char buffer[1000];

__attribute__((noinline)) static void pass_on(MPI_Comm ring, int rank, int size) {
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    /* a later version adds a call here */
    for (int i = 0; i <= rank; i++)
        MPI_Send(buffer, 1000, MPI_BYTE, next, 0, ring); /* the payload */
    for (int i = 0; i <= previous; i++)
        MPI_Recv(buffer, 1000, MPI_BYTE, previous, 0, ring, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv) {
    int rank, size;
    MPI_Comm ring;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_dup(MPI_COMM_WORLD, &ring);
    MPI_Comm_set_name(ring, argc > 2 ? argv[2] : "ring");
    if (rank == 0) usleep(1000 * atoi(argv[1]));
    MPI_Barrier(ring); /* the wait */
    pass_on(ring, rank, size);
    MPI_Comm_free(&ring);
    MPI_Finalize();
    return 0;
}
