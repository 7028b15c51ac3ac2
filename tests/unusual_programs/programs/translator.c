// An MPI library of its own ABI on top of MPICH, as MPItrampoline is: its handles have 8 bytes and its
// statuses 40. -DPROFILING adds the PMPI_ names and a version text; -DDRAFT also one of MPICH's own symbols.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>

typedef unsigned long Handle;
typedef struct { int inner[5], source, tag, error, padding[2]; } Status;

#define INNER(name, ...) ((int (*)())dlsym(dlopen(MPICH_LIBRARY, RTLD_NOW | RTLD_DEEPBIND), "P" #name))(__VA_ARGS__)
#ifdef PROFILING
#define DEFINE(name, ...) int P##name() __attribute__((alias(#name))); int name(__VA_ARGS__)
DEFINE(MPI_Get_library_version, char *text, int *length) {
  *length = strlen(strcpy(text, "MPIwrapper 2.11, using MPICH Version: 4.0"));
  return 0;
}
#else
#define DEFINE(name, ...) int name(__VA_ARGS__)
#endif
#ifdef DRAFT
void MPIR_Dup_fn(void) {}
#endif

enum { WORLD = 0x44000000, BYTE = 0x4c00010d };

DEFINE(MPI_Init, int *argc, char ***argv) { return INNER(MPI_Init, argc, argv); }
DEFINE(MPI_Initialized, int *flag) { return INNER(MPI_Initialized, flag); }
DEFINE(MPI_Finalize, void) { return INNER(MPI_Finalize); }
DEFINE(MPI_Comm_get_parent, Handle *parent) { return *parent = 0x100, 0; }

DEFINE(MPI_Irecv, void *data, int count, Handle type, int from, int tag, Handle comm, Handle *request) {
  return *request = 0, INNER(MPI_Irecv, data, count, BYTE, from, tag, WORLD, request);
}

DEFINE(MPI_Send, void *data, int count, Handle type, int to, int tag, Handle comm) {
  return INNER(MPI_Send, data, count, BYTE, to, tag, WORLD);
}

DEFINE(MPI_Waitall, int count, Handle *requests, Status *statuses) {
  for (int index = 0; index < count; index++) {
    Status status = {0};
    INNER(MPI_Wait, &requests[index], status.inner);
    if (statuses != (Status *)1) statuses[index] = status;
  }
  return 0;
}
