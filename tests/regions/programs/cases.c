/* The awkward uses of regions and of MPI_Pcontrol, chosen by the argument. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "mprof.h"

static void barriers(int count) {
    while (count--) MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char **argv) {
    const char *what = argv[1];
    MPI_Init(&argc, &argv);
    if (!strcmp(what, "stray-end")) {
        mprof_begin("outer");
        mprof_end("never begun");
        mprof_end("outer");
    } else if (!strcmp(what, "skipped-end")) {
        mprof_begin("outer");
        mprof_begin("inner");
        mprof_end("outer");
    } else if (!strcmp(what, "left-open")) {
        mprof_begin("outer");
    } else if (!strcmp(what, "pause")) {
        double start = MPI_Wtime();
        mprof_begin("outer");
        barriers(2);
        MPI_Pcontrol(0);
        double paused = MPI_Wtime();
        barriers(5);
        usleep(300000);
        paused = MPI_Wtime() - paused;
        MPI_Pcontrol(1);
        barriers(1);
        mprof_end("outer");
        printf("%.9f %.9f\n", paused, MPI_Wtime() - start - paused);
    } else if (!strcmp(what, "named")) {
        MPI_Pcontrol(1, "outer");
        for (int step = 0; step < 4; step++) {
            MPI_Pcontrol(1, "inner");
            barriers(1);
            MPI_Pcontrol(-1, "inner");
        }
        MPI_Pcontrol(-1, "outer");
    } else if (!strcmp(what, "no-name")) {
        MPI_Pcontrol(1, (char *)8);
        barriers(1);
    } else if (!strcmp(what, "killed")) {
        mprof_begin("outer");
        mprof_begin("inner");
        barriers(1);
        mprof_end("inner");
        usleep(200000);
        raise(SIGKILL);
    }
    MPI_Finalize();
    return 0;
}
