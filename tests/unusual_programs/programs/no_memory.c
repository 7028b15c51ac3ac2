// Uses up its address space, then makes calls that a profiler needs memory for. argv[1] says which.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { MANY = 1 << 20 };
static MPI_Request requests[MANY];

#define SEND failures += MPI_Send(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
#define TEN(x) x x x x x x x x x x

int main(int argc, char **argv) {
  int failures = 0, index, flag;
  struct rlimit before, none;
  MPI_Init(NULL, NULL);
  for (index = 0; index < MANY; index++) requests[index] = MPI_REQUEST_NULL;
  getrlimit(RLIMIT_AS, &before);
  // The library itself takes up to two words for each request.
  long pages = 0, is_for_requests = !strcmp(argv[1], "requests");
  if (is_for_requests && fscanf(fopen("/proc/self/statm", "r"), "%ld", &pages) != 1) return 1;
  none = (struct rlimit){is_for_requests * (pages * getpagesize() + 20 * MANY), before.rlim_max};
  setrlimit(RLIMIT_AS, &none);
  while (!is_for_requests && malloc(64)) {}

  TEN(SEND)
  if (!strcmp(argv[1], "sites")) {
    TEN(TEN(TEN(TEN(SEND))))
  } else if (is_for_requests) {
    failures += MPI_Testany(MANY, requests, &index, &flag, MPI_STATUS_IGNORE);
  }

  setrlimit(RLIMIT_AS, &before);
  printf("%d failures\n", failures);
  return MPI_Finalize();
}
