// First all ranks relax a field, and rank 1 for longer. Then rank 0 sleeps while the others wait, and writes a file.
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

#include "../../outside_mpi/programs/burn.h"

static inline __attribute__((always_inline)) void relax(double seconds) {
    // a remark beside it
    BURN(seconds); // the loop
}

__attribute__((noinline)) static void exchange(int rank) {
    static char halo[3000];
    MPI_Sendrecv(halo, 500 * (rank + 1), MPI_BYTE, (rank + 1) % 3, 0, halo + 1500, 1500, MPI_BYTE, (rank + 2) % 3, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

__attribute__((noinline)) static void save(void) {
    FILE *file = fopen("field.txt", "w");
    for (int step = 0; step < 30; step++) usleep(100000); // the sleep
    fprintf(file, "%d\n", getpid());
    fclose(file);
}

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int step = 0; step < 4; step++) {
        for (double start = MPI_Wtime(); MPI_Wtime() - start < (rank == 1 ? 0.6 : 0.2);) relax(0.02);
        exchange(rank);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) save();
    MPI_Barrier(MPI_COMM_WORLD); // the long wait
    MPI_Finalize();
}
