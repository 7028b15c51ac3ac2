// Tries to open as many different files as its argument says.
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
  char name[32];
  MPI_Init(&argc, &argv);
  for (int number = atoi(argv[1]); number > 0; number--) {
    sprintf(name, "absent/%d", number);
    if (open(name, O_RDONLY) >= 0) abort();
  }
  return MPI_Finalize();
}
