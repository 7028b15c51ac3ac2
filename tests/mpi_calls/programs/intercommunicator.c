// Collectives and messages between world rank 1 on one side, and world ranks 2 and 0 on the other.
#include "collective.h"

enum { N = 4 };
static const Count growing[] = {1, 2};
static MPI_Comm across;
#define NO_TYPE MPI_DATATYPE_NULL

// The lone rank is the root.
static void root_alone(int alone, int local) {
  int mine = growing[local];
  if (alone) {
    COLLECTIVE(N, 0, Bcast, Ibcast, out, N, MPI_INT, MPI_ROOT, across);
    COLLECTIVE(0, N, Reduce, Ireduce, out, in, N, MPI_INT, MPI_SUM, MPI_ROOT, across);
    COLLECTIVE(0, 2 * N, Gather, Igather, NULL, 99, NO_TYPE, in, N, MPI_INT, MPI_ROOT, across);
    COLLECTIVE(0, 3, Gatherv, Igatherv, NULL, 99, NO_TYPE, in, growing, at, MPI_INT, MPI_ROOT, across);
    COLLECTIVE(2 * N, 0, Scatter, Iscatter, out, N, MPI_INT, NULL, 99, NO_TYPE, MPI_ROOT, across);
    COLLECTIVE(3, 0, Scatterv, Iscatterv, out, growing, at, MPI_INT, NULL, 99, NO_TYPE, MPI_ROOT, across);
  } else {
    COLLECTIVE(0, N, Bcast, Ibcast, in, N, MPI_INT, 0, across);
    COLLECTIVE(N, 0, Reduce, Ireduce, out, in, N, MPI_INT, MPI_SUM, 0, across);
    COLLECTIVE(N, 0, Gather, Igather, out, N, MPI_INT, NULL, 99, NO_TYPE, 0, across);
    COLLECTIVE(mine, 0, Gatherv, Igatherv, out, mine, MPI_INT, NULL, NULL, NULL, NO_TYPE, 0, across);
    COLLECTIVE(0, N, Scatter, Iscatter, NULL, 99, NO_TYPE, in, N, MPI_INT, 0, across);
    COLLECTIVE(0, mine, Scatterv, Iscatterv, NULL, NULL, NULL, NO_TYPE, in, mine, MPI_INT, 0, across);
  }
}

// The root is the second of the pair; the first takes no part.
static void root_in_pair(int alone, int local) {
  int root = alone ? 1 : local == 1 ? MPI_ROOT : MPI_PROC_NULL;
  int at_root = root == MPI_ROOT ? N : 0, at_lone = alone ? N : 0;
  COLLECTIVE(at_root, at_lone, Bcast, Ibcast, out, N, MPI_INT, root, across);
  COLLECTIVE(at_lone, at_root, Reduce, Ireduce, out, in, N, MPI_INT, MPI_SUM, root, across);
  COLLECTIVE(at_lone, at_root, Gather, Igather, out, N, MPI_INT, in, N, MPI_INT, root, across);
  COLLECTIVE(at_root, at_lone, Scatter, Iscatter, out, N, MPI_INT, in, N, MPI_INT, root, across);
}

static void among_all(int alone, int local) {
  int remote = alone ? 2 : 1, mine = growing[local], theirs = alone ? 3 : 1;
  COLLECTIVE(N, N, Allreduce, Iallreduce, out, in, N, MPI_INT, MPI_SUM, across);
  COLLECTIVE(N, remote * N, Allgather, Iallgather, out, N, MPI_INT, in, N, MPI_INT, across);
  COLLECTIVE(mine, theirs, Allgatherv, Iallgatherv, out, mine, MPI_INT, in, growing, at, MPI_INT, across);
  COLLECTIVE(remote * N, remote * N, Alltoall, Ialltoall, out, N, MPI_INT, in, N, MPI_INT, across);
  Count each[] = {mine, mine};
  COLLECTIVE(theirs, remote * mine, Alltoallv, Ialltoallv, out, growing, at, MPI_INT, in, each, at, MPI_INT, across);

  // Here alone the standard sizes the send buffer by the local group: both sides supply N integers.
  int share = alone ? N : N / 2;
  Count shares[] = {share, share};
  MOVES(N * INT, share * INT, MPI_Reduce_scatter_block, out, in, share, MPI_INT, MPI_SUM, across);
  MOVES(N * INT, share * INT, MPI_Reduce_scatter, out, in, shares, MPI_INT, MPI_SUM, across);
}

int main(void) {
  START();
  REQUIRE(ranks == 3);
  int alone = rank == 1, local;
  MPI_Comm side, merged;
  CALL(MPI_Comm_split(MPI_COMM_WORLD, alone, -rank, &side));
  MPI_Comm_rank(side, &local);
  CALL(MPI_Intercomm_create(side, 0, MPI_COMM_WORLD, alone ? 2 : 1, 0, &across));

  root_alone(alone, local);
  root_in_pair(alone, local);
  among_all(alone, local);

  for (int remote = 0; remote < (alone ? 2 : 1); remote++) {
    int mine = rank + 1, world = alone ? 2 - 2 * remote : 1;
    MOVES(mine * INT, (world + 1) * INT, MPI_Sendrecv, out, mine, MPI_INT, remote, 0, in, GAP, MPI_INT, remote, 0,
          across, MPI_STATUS_IGNORE);
    message(world, mine * INT);
  }

  // In the merged communicator the order is 1, 2, 0.
  CALL(MPI_Intercomm_merge(across, !alone, &merged));
  if (rank == 1) {
    MOVES(9 * INT, 0, MPI_Send, out, 9, MPI_INT, 2, 0, merged);
    message(0, 9 * INT);
  }
  if (rank == 0) MOVES(0, 9 * INT, MPI_Recv, in, GAP, MPI_INT, 0, 0, merged, MPI_STATUS_IGNORE);

  CALL(MPI_Comm_free(&merged));
  CALL(MPI_Comm_free(&across));
  CALL(MPI_Comm_free(&side));
  CALL(MPI_Finalize());
}
