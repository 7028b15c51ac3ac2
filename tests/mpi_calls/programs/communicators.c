// Every way to make a communicator, on 4 ranks. Messages on each must be booked to world ranks.
#include "known.h"

#define WORLD MPI_COMM_WORLD

// Sends `count` integers to the next rank of `comm`, having learnt its world rank from it, and frees `comm`.
static void use(MPI_Comm comm, const char *name, int count) {
  if (comm == MPI_COMM_NULL) return;
  MPI_Comm_set_name(comm, name);
  int me, size, world[MOST_RANKS], data[100] = {0};
  MPI_Comm_rank(comm, &me);
  MPI_Comm_size(comm, &size);
  COUNTS(INT, size * INT, MPI_Allgather(&rank, 1, MPI_INT, world, 1, MPI_INT, comm));
  int next = (me + 1) % size;
  COUNTS(count * INT, count * INT,
         MPI_Sendrecv_replace(data, count, MPI_INT, next, 0, MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE));
  message(world[next], count * INT);
  CALL(MPI_Comm_free(&comm));
}

int main(void) {
  START();
  REQUIRE(ranks == 4);
  MPI_Comm comm, reversed, grid;
  MPI_Request request;

  CALL(MPI_Comm_split(WORLD, 0, -rank, &reversed));
  CALL(MPI_Comm_dup(reversed, &comm));
  use(comm, "copy", 1);
  CALL(MPI_Comm_dup_with_info(reversed, MPI_INFO_NULL, &comm));
  use(comm, "copy with hints", 2);
  CALL(MPI_Comm_idup(reversed, &comm, &request));
  CALL(MPI_Wait(&request, MPI_STATUS_IGNORE));
  use(comm, "later copy", 3);
#if MPI_VERSION >= 4
  CALL(MPI_Comm_idup_with_info(reversed, MPI_INFO_NULL, &comm, &request));
  CALL(MPI_Wait(&request, MPI_STATUS_IGNORE));
  use(comm, "later copy with hints", 4);
#endif

  CALL(MPI_Comm_split(reversed, rank % 2, 0, &comm));
  use(comm, rank % 2 ? "odd" : "even", 5 + rank % 2);
  CALL(MPI_Comm_split(WORLD, rank == 0 ? MPI_UNDEFINED : 0, 0, &comm));
  use(comm, "workers", 7);
  CALL(MPI_Comm_split_type(reversed, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &comm));
  use(comm, "node", 8);

  MPI_Group all, shuffled;
  MPI_Comm_group(WORLD, &all);
  MPI_Group_incl(all, 3, (int[]){3, 0, 2}, &shuffled);
  CALL(MPI_Comm_create(WORLD, shuffled, &comm));
  use(comm, "shuffled", 9);
  if (rank != 1) {
    CALL(MPI_Comm_create_group(WORLD, shuffled, 0, &comm));
    use(comm, "shuffled again", 10);
  }
  MPI_Group_free(&shuffled);
  MPI_Group_free(&all);

  CALL(MPI_Cart_create(reversed, 2, (int[]){2, 2}, (int[]){1, 1}, 1, &grid));
  CALL(MPI_Cart_sub(grid, (int[]){1, 0}, &comm));
  use(comm, "column", 11);
  use(grid, "grid", 12);
  CALL(MPI_Comm_dup(MPI_COMM_SELF, &comm));
  use(comm, "solitary", 13);

  int one = 1, other;
  COUNTS(INT, INT, MPI_Sendrecv(&one, 1, MPI_INT, 0, 0, &other, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE));
  message(rank, INT);
  CALL(MPI_Comm_disconnect(&reversed));
  CALL(MPI_Finalize());
}
