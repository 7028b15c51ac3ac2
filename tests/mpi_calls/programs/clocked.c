// Sleeps within an MPI call, in a callback, and for longer outside MPI. Prints four times in seconds:
// the least and the most that it was in MPI, and the least and the most that the wall time was.
#include "known.h"

static long inside;

static int sleep_inside(MPI_Comm comm, int key, void *value, void *state) {
  long began = nanoseconds_now();
  usleep(100000);
  inside = nanoseconds_now() - began;
  return MPI_SUCCESS;
}

int main(void) {
  MPI_Comm comm;
  int key;
  long before_start = nanoseconds_now();
  START();
  long after_start = nanoseconds_now();
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, sleep_inside, &key, NULL);
  CALL(MPI_Comm_dup(MPI_COMM_SELF, &comm));
  MPI_Comm_set_attr(comm, key, NULL);
  CALL(MPI_Comm_free(&comm));
  long outside = nanoseconds_now() - after_start;
  usleep(300000);
  long before_end = nanoseconds_now();
  CALL(MPI_Finalize());
  long least_wall = before_end - after_start, most_wall = nanoseconds_now() - before_start;
  printf("%.9f %.9f %.9f %.9f\n", inside / 1e9, outside / 1e9, least_wall / 1e9, most_wall / 1e9);
}
