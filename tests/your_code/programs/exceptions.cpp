// Calls MPI before a throw, from a destructor that the throw runs, and from its handler.
#include <mpi.h>

#define FRAME extern "C" __attribute__((noipa)) void

FRAME meet() {
    MPI_Barrier(MPI_COMM_SELF);
    asm volatile("");
}

FRAME tidy() {
    meet();
    asm volatile("");
}

FRAME thrower() {
    meet();
    throw 1;
}

struct Guard {
    __attribute__((always_inline)) ~Guard() { tidy(); }
};

FRAME guarded() {
    Guard guard;
    thrower();
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    for (int round = 0; round < 10; round++) {
        try {
            guarded();
        } catch (int) {
            meet();
        }
    }
    MPI_Finalize();
}
