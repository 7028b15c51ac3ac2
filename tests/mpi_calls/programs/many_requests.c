// One rank makes argv[1] requests, and prints how many KiB its memory grew after the first tenth.
#include <sys/resource.h>

#include "known.h"

static long peak_kib(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

int main(int argc, char **argv) {
  START();
  long rounds = atol(argv[1]) / 2, warm = 0;
  int out = 0, in;
  for (long round = 0; round < rounds; round++) {
    MPI_Request receive, send;
    COUNTS(0, INT, MPI_Irecv(&in, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &receive));
    COUNTS(INT, 0, MPI_Isend(&out, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &send));
    message(0, INT);
    if (round % 2) CALL(MPI_Wait(&send, MPI_STATUS_IGNORE));
    else CALL(MPI_Request_free(&send));
    CALL(MPI_Wait(&receive, MPI_STATUS_IGNORE));
    if (round == rounds / 10) warm = peak_kib();
  }
  printf("%ld\n", peak_kib() - warm);
  CALL(MPI_Finalize());
}
