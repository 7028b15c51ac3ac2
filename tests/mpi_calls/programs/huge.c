// One message above 4 GiB, and smaller ones whose total is above 4 GiB.
#define _GNU_SOURCE
#include <sys/mman.h>

#include "known.h"

static const long MIB = 1 << 20, PIECE = 16 << 20, PIECES = 257;

// Maps the same piece of memory over and over, so that the test needs little of it.
static char *huge_buffer(void) {
  int memory = memfd_create("piece", 0);
  REQUIRE(ftruncate(memory, PIECE) == 0);
  char *start = mmap(NULL, PIECES * PIECE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  REQUIRE(start != MAP_FAILED);
  int flags = MAP_SHARED | MAP_FIXED | MAP_POPULATE;
  for (long i = 0; i < PIECES; i++)
    REQUIRE(mmap(start + i * PIECE, PIECE, PROT_READ | PROT_WRITE, flags, memory, 0) != MAP_FAILED);
  return start;
}

int main(void) {
  START();
  char *buffer = huge_buffer();
  const long bytes = 4096 * MIB + 3 * DOUBLE;
  if (rank == 0) {
    COUNTS(bytes, 0, MPI_Send(buffer, bytes / DOUBLE, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD));
    message(1, bytes);
  } else {
    COUNTS(0, bytes, MPI_Recv(buffer, PIECES * PIECE / DOUBLE, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
  }

  // A broadcast to nobody copies nothing, but its arguments count.
  for (int i = 0; i < 5; i++) COUNTS(1024 * MIB, 0, MPI_Bcast(buffer, 1024 * MIB, MPI_CHAR, 0, MPI_COMM_SELF));

  // A type whose size alone does not fit in an int.
  MPI_Datatype vast;
  MPI_Type_contiguous(bytes / DOUBLE, MPI_DOUBLE, &vast);
  MPI_Type_commit(&vast);
  COUNTS(bytes, 0, MPI_Bcast(buffer, 1, vast, 0, MPI_COMM_SELF));
  MPI_Type_free(&vast);
#if MPI_VERSION >= 4 && !defined(OPEN_MPI)
  SUCCEEDS("MPI_Bcast", bytes, 0, MPI_Bcast_c(buffer, bytes, MPI_CHAR, 0, MPI_COMM_SELF));
#endif
  CALL(MPI_Finalize());
}
