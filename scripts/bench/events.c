/* Makes a large trace: in each of STEPS steps, every rank passes 500 messages to the next.
 *   mpicc -O2 events.c -o events && mprof --trace mpirun -np 2 ./events STEPS */
#include <mpi.h>
#include <stdlib.h>

enum { MESSAGES = 500 };

int main(int argc, char **argv) {
    static char out[512], in[MESSAGES][512];
    MPI_Request requests[2 * MESSAGES];
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int step = 0; step < atoi(argv[1]); step++) {
        for (int tag = 0; tag < MESSAGES; tag++) {
            MPI_Irecv(in[tag], 512, MPI_CHAR, (rank + size - 1) % size, tag, MPI_COMM_WORLD, &requests[2 * tag]);
            MPI_Isend(out, (step + tag) % 512, MPI_CHAR, (rank + 1) % size, tag, MPI_COMM_WORLD, &requests[2 * tag + 1]);
        }
        MPI_Waitall(2 * MESSAGES, requests, MPI_STATUSES_IGNORE);
    }
    MPI_Finalize();
    return 0;
}
