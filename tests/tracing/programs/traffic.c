/* Every kind of message, on 3 ranks. A message's size is unique to its envelope and its turn, so an arrow
 * whose ends differ in size joins the wrong calls. Each rank sends 8 messages a round. */
#include <mpi.h>
#include <stdlib.h>

#include "mprof.h"

static char out[1 << 17], in[4][1 << 17];

int main(int argc, char **argv) {
    int rank, size, provided, rounds = atoi(argv[1]);
    MPI_Comm reversed;
    MPI_Request requests[4], persistent[2];
    MPI_Init_thread(&argc, &argv, MPI_THREAD_SINGLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
    MPI_Comm_set_name(reversed, "reversed");
    MPI_Recv_init(in[3], 999, MPI_CHAR, previous, 5, MPI_COMM_WORLD, &persistent[0]);
    MPI_Send_init(out, 77, MPI_CHAR, next, 5, MPI_COMM_WORLD, &persistent[1]);

    for (int round = 0; round < rounds; round++) {
        int base = 10 * (round % 50), value = 1, sum, is_done = 0;
        mprof_begin("round");
        /* One envelope: the receives complete against the order of their posting. */
        MPI_Irecv(in[0], 999, MPI_CHAR, MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, &requests[0]);
        MPI_Irecv(in[1], 999, MPI_CHAR, previous, 1, MPI_COMM_WORLD, &requests[1]);
        /* The same peer and tag on another communicator. */
        MPI_Irecv(in[2], 999, MPI_CHAR, size - 1 - previous, MPI_ANY_TAG, reversed, &requests[2]);
        MPI_Send(out, base + 4, MPI_CHAR, size - 1 - next, 1, reversed);
        MPI_Send(out, base + 1, MPI_CHAR, next, 1, MPI_COMM_WORLD);
        MPI_Send(out, base + 2, MPI_CHAR, next, 1, MPI_COMM_WORLD); /* second send */
        MPI_Sendrecv(out, base + 3, MPI_CHAR, next, 1, in[3], 999, MPI_CHAR, previous, 1, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
        MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
        MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
        while (!is_done) MPI_Test(&requests[2], &is_done, MPI_STATUS_IGNORE);

        MPI_Irecv(in[0], sizeof out, MPI_CHAR, next, 2, MPI_COMM_WORLD, &requests[0]);
        MPI_Isend(out, 100000 + base, MPI_CHAR, previous, 2, MPI_COMM_WORLD, &requests[1]);
        MPI_Irecv(in[1], 999, MPI_CHAR, rank, 3, MPI_COMM_WORLD, &requests[2]);
        MPI_Isend(out, base, MPI_CHAR, rank, 3, MPI_COMM_WORLD, &requests[3]);
        MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
        MPI_Startall(2, persistent);
        MPI_Waitall(2, persistent, MPI_STATUSES_IGNORE);

        MPI_Isend(out, base + 6, MPI_CHAR, next, 6, MPI_COMM_WORLD, &requests[0]);
        MPI_Probe(previous, 6, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Recv(in[0], 999, MPI_CHAR, previous, 6, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Wait(&requests[0], MPI_STATUS_IGNORE);

        /* Neither of these is a message. */
        MPI_Send(out, 9, MPI_CHAR, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
        MPI_Irecv(in[0], 999, MPI_CHAR, previous, 99, MPI_COMM_WORLD, &requests[0]);
        MPI_Cancel(&requests[0]);
        MPI_Wait(&requests[0], MPI_STATUS_IGNORE);

        MPI_Bcast(out, 32, MPI_CHAR, 0, reversed);
        MPI_Ibarrier(reversed, &requests[0]);
        MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
        MPI_Allreduce(&value, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        mprof_end("round");
    }
    MPI_Finalize();
    return 0;
}
