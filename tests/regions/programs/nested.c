/* Three steps, each a "work" in which rank 0 takes 60 ms and rank 1 none, and then an "exchange".
 * Each rank prints its number and the times that it measured in the two. */
#define _POSIX_C_SOURCE 200809L
#include <mpi.h>
#include <stdio.h>
#include <time.h>

#include "mprof.h"

int main(int argc, char **argv) {
    int rank, step;
    double working = 0, exchanging = 0;
    struct timespec pause = {0, 60000000};
    mprof_begin("main");
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    for (step = 0; step < 3; step++) {
        double start, middle;
        mprof_begin("step");
        mprof_begin("work");
        start = MPI_Wtime();
        if (rank == 0) nanosleep(&pause, NULL);
        working += MPI_Wtime() - start;
        mprof_end("work");
        mprof_begin("exchange");
        middle = MPI_Wtime();
        MPI_Barrier(MPI_COMM_WORLD);
        exchanging += MPI_Wtime() - middle;
        mprof_end("exchange");
        mprof_end("step");
    }
    printf("%d %.9f %.9f\n", rank, working, exchanging);
    MPI_Finalize();
    mprof_end("main");
    return 0;
}
