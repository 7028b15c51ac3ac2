// For each pair of arguments: loads a library, calls a function of it, and unloads it.
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  for (int i = 1; i + 1 < argc; i += 2) {
    void *library = dlopen(argv[i], RTLD_NOW);
    if (!library) {
      fprintf(stderr, "%s\n", dlerror());
      return 1;
    }
    ((int (*)(void))dlsym(library, argv[i + 1]))();
    dlclose(library);
    if (dlopen(argv[i], RTLD_NOW | RTLD_NOLOAD)) {
      fprintf(stderr, "%s was not unloaded\n", argv[i]);
      return 1;
    }
  }
  return MPI_Finalize();
}
