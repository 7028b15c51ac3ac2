// Two ranks spawn a world of two, then a world of one. Each world also sends messages within itself.
#include "known.h"

static int data[100];

static void within_world(int count) {
  COUNTS(count * INT, count * INT,
         MPI_Sendrecv_replace(data, count, MPI_INT, right, 0, left, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
}

static void greet(MPI_Comm children) {
  COUNTS(rank == 0 ? 7 * INT : 0, 0, MPI_Bcast(data, 7, MPI_INT, rank == 0 ? MPI_ROOT : MPI_PROC_NULL, children));
  if (rank == 1) COUNTS(50 * INT, 0, MPI_Send(data, 50, MPI_INT, 0, 0, children));
  CALL(MPI_Comm_disconnect(&children));
}

int main(int argc, char **argv) {
  START();
  MPI_Comm parent, children;
  MPI_Comm_get_parent(&parent);
  if (parent == MPI_COMM_NULL) {
    MPI_Info none = MPI_INFO_NULL;
    int codes[2], one = 1;
    within_world(1);
    CALL(MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 2, none, 0, MPI_COMM_WORLD, &children, codes));
    greet(children);
    CALL(MPI_Comm_spawn_multiple(1, argv, MPI_ARGVS_NULL, &one, &none, 0, MPI_COMM_WORLD, &children, codes));
    greet(children);
  } else {
    within_world(10 * ranks);
    COUNTS(0, 7 * INT, MPI_Bcast(data, 7, MPI_INT, 0, parent));
    if (rank == 0) COUNTS(0, 50 * INT, MPI_Recv(data, 100, MPI_INT, 1, 0, parent, MPI_STATUS_IGNORE));
    CALL(MPI_Comm_disconnect(&parent));
  }
  CALL(MPI_Finalize());
}
