// Preloaded, it makes a program without MPI into a rank.
#include <mpi.h>
#include <stdlib.h>

static int (*real_main)(int, char **, char **);

static int main_within_mpi(int count, char **words, char **environment) {
    unsetenv("LD_PRELOAD");
    MPI_Init(NULL, NULL);
    int status = real_main(count, words, environment);
    MPI_Finalize();
    return status;
}

void *dlsym(void *, const char *);

int __libc_start_main(void *main, int count, char **words, void *init, void *fini, void *loader_fini, void *stack) {
    int (*start)(void *, int, char **, void *, void *, void *, void *) = dlsym((void *)-1, "__libc_start_main");
    real_main = main;
    return start(main_within_mpi, count, words, init, fini, loader_fini, stack);
}
