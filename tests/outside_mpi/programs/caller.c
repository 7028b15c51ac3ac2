/* Calls the function of unseen.c that its argument names. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    ((void (*)(void))dlsym(dlopen(argv[1], RTLD_NOW), argv[2]))();
    MPI_Finalize();
}
