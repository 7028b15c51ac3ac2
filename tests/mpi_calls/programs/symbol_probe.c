// Prints which of the symbols named on its command line exist in the process.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

#ifdef WITH_MPI
#include <mpi.h>
#endif

int main(int argc, char **argv) {
#ifdef WITH_MPI
  MPI_Init(&argc, &argv);
  MPI_Finalize();
#endif
  for (int i = 1; i < argc; i++)
    if (dlsym(RTLD_DEFAULT, argv[i])) puts(argv[i]);
}
