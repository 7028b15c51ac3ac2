// Links no MPI. Loads the library argv[1] with RTLD_LOCAL or, given argv[2], RTLD_GLOBAL, and runs its main.
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv) {
  void *library = dlopen(argv[1], RTLD_NOW | (argc > 2 ? RTLD_GLOBAL : RTLD_LOCAL));
  if (!library) {
    fprintf(stderr, "%s\n", dlerror());
    return 1;
  }
  return ((int (*)(void))dlsym(library, "main"))();
}
