/* Stripped, it keeps the name of `advance` but loses that of `shift`. */
#include <mpi.h>
#include <string.h>

#include "../../outside_mpi/programs/burn.h"

char cells[4 << 20];

__attribute__((noipa)) static void shift(void) { memmove(cells, cells + 1, sizeof cells - 1); }

__attribute__((noipa)) void advance(void) {
    for (double until = thread_seconds() + 0.5; thread_seconds() < until;) shift();
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    advance();
    MPI_Finalize();
}
