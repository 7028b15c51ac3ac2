// Takes triples of arguments: how to load (lazy, now, or local for no deep binding), a library, and a function
// of it to call. With -DWITH_MPI it starts MPI itself.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#ifdef WITH_MPI
#include <mpi.h>
#endif

int main(int argc, char **argv) {
#ifdef WITH_MPI
  MPI_Init(NULL, NULL);
#endif
  for (char **words = argv + 1; *words; words += 3) {
    int deep = strstr(words[0], "local") ? 0 : RTLD_DEEPBIND;
    void *library = dlopen(words[1], deep | (strstr(words[0], "lazy") ? RTLD_LAZY : RTLD_NOW));
    if (!library) return fprintf(stderr, "%s\n", dlerror());
    int result = ((int (*)(void))dlsym(library, words[2]))();
    if (result) printf("%s gave %d\n", words[2], result);
    if (strstr(words[0], "unload")) dlclose(library);
    if (strstr(words[0], "twice")) dlclose(library);
  }
#ifdef WITH_MPI
  MPI_Finalize();
#endif
}
