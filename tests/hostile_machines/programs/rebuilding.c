/* Preloaded into mprof: runs the command $REBUILD once, right after the merge has mapped the file `steps`. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>

void *mmap64(void *start, size_t length, int access, int flags, int descriptor, off64_t offset) {
  static int is_done;
  void *(*next)(void *, size_t, int, int, int, off64_t) = dlsym(RTLD_NEXT, "mmap64");
  void *mapping = next(start, length, access, flags, descriptor, offset);
  struct stat mapped, program;
  int is_program = !fstat(descriptor, &mapped) && !stat("steps", &program) && mapped.st_ino == program.st_ino;
  if (is_program && !getenv("OMPI_COMM_WORLD_RANK") && !is_done++ && system(getenv("REBUILD"))) abort();
  return mapping;
}
