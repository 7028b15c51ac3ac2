/* Spends known CPU time in the functions of planted.c. The first argument chooses how. */
#include <dlfcn.h>
#include <mpi.h>
#include <signal.h>
#include <string.h>

void heavy(double seconds), light(double seconds), descend(int depth, double seconds);

__attribute__((noinline)) void wrapper(void) { MPI_Barrier(MPI_COMM_WORLD); }

__attribute__((noinline)) void exchange(void) { wrapper(); }

static void call_loaded(const char *path, const char *name, double seconds) {
    void *library = dlopen(path, RTLD_NOW);
    ((void (*)(double))dlsym(library, name))(seconds);
    dlclose(library);
}

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (!strcmp(argv[1], "ratio")) {
        light(0.4);
        heavy(1.2);
        descend(20, 0.4);
    } else if (!strcmp(argv[1], "lopsided")) {
        light(0.3);
        if (rank == 0) heavy(1.0);
        exchange();
    } else if (!strcmp(argv[1], "loaded")) {
        /* The second library takes the first one's addresses. */
        call_loaded(argv[2], "light", 0.5);
        call_loaded(argv[3], "call_nameless", 0.5);
    } else if (!strcmp(argv[1], "paused")) {
        for (int round = 0; round < 10; round++) {
            MPI_Pcontrol(0);
            heavy(0.04);
            MPI_Pcontrol(1);
            light(0.04);
        }
    } else if (!strcmp(argv[1], "killed")) {
        heavy(0.6);
        raise(SIGKILL);
    }
    MPI_Finalize();
}
