// MPI starts in a constructor and ends after main. Built as a library, it is a plugin that host.c can run.
#include "known.h"

static void exchange(int count) {
  int data[10] = {0};
  COUNTS(count * INT, count * INT,
         MPI_Sendrecv_replace(data, count, MPI_INT, right, 0, left, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
  message(right, count * INT);
}

static void after_main(void) {
  exchange(3);
  CALL(MPI_Finalize());
}

__attribute__((constructor)) static void before_main(void) {
  START();
  exchange(1);
  atexit(after_main);
}

int main(void) { exchange(2); }
