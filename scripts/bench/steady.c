/* Exchanges messages for as many seconds as its argument says, so that memory can be watched. */
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    double out = 0, in;
    MPI_Init(&argc, &argv);
    for (double end = MPI_Wtime() + atof(argv[1]); MPI_Wtime() < end;) {
        MPI_Request request;
        MPI_Irecv(&in, 1, MPI_DOUBLE, 0, 0, MPI_COMM_SELF, &request);
        MPI_Send(&out, 1, MPI_DOUBLE, 0, 0, MPI_COMM_SELF);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    return MPI_Finalize();
}
