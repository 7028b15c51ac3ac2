// OpenACC's constructs, each on a marked line.
#include <mpi.h>

#include "../../compute_parts/programs/timing.h"

static double field[1000];

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    double sum = 0, began = now();
#pragma acc data copy(field) // the data
    for (int step = 0; step < 20; step++) {
#pragma acc parallel loop async(1) // the loop
        for (int at = 0; at < 1000; at++)
            for (int turn = 0; turn < 2000; turn++) field[at] = field[at] * 0.5 + at;
#pragma acc wait(1) // the wait
#pragma acc update host(field) // the update
    }
    printf("loops_s %f\n", now() - began);
    for (int at = 0; at < 1000; at++) sum += field[at];
    printf("sum %f\n", sum);
    MPI_Finalize();
}
