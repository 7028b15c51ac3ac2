// Every collective on 3 ranks. Arguments that MPI ignores are null, so reading or sizing one would crash.
#include "collective.h"

enum { N = 5, P = 3, ROOT = 1 };
static const Count growing[P] = {1, 2, 4};
enum { ALL_GROWING = 1 + 2 + 4 };
#define WORLD MPI_COMM_WORLD
#define NO_TYPE MPI_DATATYPE_NULL

static void barriers(void) {
  CALL(MPI_Barrier(WORLD));
  CALL(MPI_Ibarrier(WORLD, &request));
  CALL(MPI_Wait(&request, MPI_STATUS_IGNORE));
#if MPI_VERSION >= 4
  CALL(MPI_Barrier_init(WORLD, MPI_INFO_NULL, &request));
  CALL(MPI_Start(&request));
  CALL(MPI_Wait(&request, MPI_STATUS_IGNORE));
  CALL(MPI_Request_free(&request));
#endif
}

static void as_root(int mine) {
  COLLECTIVE(N, 0, Bcast, Ibcast, out, N, MPI_INT, ROOT, WORLD);
  COLLECTIVE(N, N, Reduce, Ireduce, out, in, N, MPI_INT, MPI_SUM, ROOT, WORLD);
  COLLECTIVE(N, P * N, Gather, Igather, out, N, MPI_INT, in, N, MPI_INT, ROOT, WORLD);
  COLLECTIVE(mine, ALL_GROWING, Gatherv, Igatherv, out, mine, MPI_INT, in, growing, at, MPI_INT, ROOT, WORLD);
  COLLECTIVE(P * N, N, Scatter, Iscatter, out, N, MPI_INT, in, N, MPI_INT, ROOT, WORLD);
  COLLECTIVE(ALL_GROWING, mine, Scatterv, Iscatterv, out, growing, at, MPI_INT, in, mine, MPI_INT, ROOT, WORLD);
}

static void as_root_in_place(int mine) {
  void *here = MPI_IN_PLACE;
  COLLECTIVE(N, 0, Bcast, Ibcast, out, N, MPI_INT, ROOT, WORLD);
  COLLECTIVE(N, N, Reduce, Ireduce, here, in, N, MPI_INT, MPI_SUM, ROOT, WORLD);
  COLLECTIVE(N, P * N, Gather, Igather, here, 99, NO_TYPE, in, N, MPI_INT, ROOT, WORLD);
  COLLECTIVE(mine, ALL_GROWING, Gatherv, Igatherv, here, 99, NO_TYPE, in, growing, at, MPI_INT, ROOT, WORLD);
  COLLECTIVE(P * N, N, Scatter, Iscatter, out, N, MPI_INT, here, 99, NO_TYPE, ROOT, WORLD);
  COLLECTIVE(ALL_GROWING, mine, Scatterv, Iscatterv, out, growing, at, MPI_INT, here, 99, NO_TYPE, ROOT, WORLD);
}

static void away_from_root(int mine) {
  COLLECTIVE(0, N, Bcast, Ibcast, in, N, MPI_INT, ROOT, WORLD);
  COLLECTIVE(N, 0, Reduce, Ireduce, out, NULL, N, MPI_INT, MPI_SUM, ROOT, WORLD);
  COLLECTIVE(N, 0, Gather, Igather, out, N, MPI_INT, NULL, 99, NO_TYPE, ROOT, WORLD);
  COLLECTIVE(mine, 0, Gatherv, Igatherv, out, mine, MPI_INT, NULL, NULL, NULL, NO_TYPE, ROOT, WORLD);
  COLLECTIVE(0, N, Scatter, Iscatter, NULL, 99, NO_TYPE, in, N, MPI_INT, ROOT, WORLD);
  COLLECTIVE(0, mine, Scatterv, Iscatterv, NULL, NULL, NULL, NO_TYPE, in, mine, MPI_INT, ROOT, WORLD);
}

static void reductions(int mine, const void *from) {
  COLLECTIVE(N, N, Allreduce, Iallreduce, from, in, N, MPI_INT, MPI_MAX, WORLD);
  COLLECTIVE(N, N, Scan, Iscan, from, in, N, MPI_INT, MPI_MAX, WORLD);
  COLLECTIVE(N, rank == 0 ? 0 : N, Exscan, Iexscan, from, in, N, MPI_INT, MPI_MAX, WORLD);
  COLLECTIVE(P * N, N, Reduce_scatter_block, Ireduce_scatter_block, from, in, N, MPI_INT, MPI_MAX, WORLD);
  COLLECTIVE(ALL_GROWING, mine, Reduce_scatter, Ireduce_scatter, from, in, growing, MPI_INT, MPI_MAX, WORLD);
}

static void among_all(int mine) {
  COLLECTIVE(N, P * N, Allgather, Iallgather, out, N, MPI_INT, in, N, MPI_INT, WORLD);
  COLLECTIVE(mine, ALL_GROWING, Allgatherv, Iallgatherv, out, mine, MPI_INT, in, growing, at, MPI_INT, WORLD);
  COLLECTIVE(P * N, P * N, Alltoall, Ialltoall, out, N, MPI_INT, in, N, MPI_INT, WORLD);

  // Rank r is sent growing[r] items by everyone. In the w form, rank 0's items are pairs.
  Count each[P] = {mine, mine, mine};
  COLLECTIVE(ALL_GROWING, P * mine, Alltoallv, Ialltoallv, out, growing, at, MPI_INT, in, each, at, MPI_INT, WORLD);
  MPI_Datatype to[P] = {MPI_2INT, MPI_INT, MPI_INT}, from[P] = {to[rank], to[rank], to[rank]};
  COLLECTIVE(ALL_GROWING + 1, P * (rank == 0 ? 2 : mine), Alltoallw, Ialltoallw, out, growing, at_byte, to, in,
             each, at_byte, from, WORLD);
}

static void among_all_in_place(int mine) {
  void *here = MPI_IN_PLACE;
  COLLECTIVE(N, P * N, Allgather, Iallgather, here, 99, NO_TYPE, in, N, MPI_INT, WORLD);
  COLLECTIVE(mine, ALL_GROWING, Allgatherv, Iallgatherv, here, 99, NO_TYPE, in, growing, at, MPI_INT, WORLD);
  COLLECTIVE(P * N, P * N, Alltoall, Ialltoall, here, 99, NO_TYPE, in, N, MPI_INT, WORLD);

  Count pairwise[P] = {rank + 1, rank + 2, rank + 3};
  MPI_Datatype types[P] = {MPI_INT, MPI_INT, MPI_INT};
  int all = 3 * rank + 6;
  COLLECTIVE(all, all, Alltoallv, Ialltoallv, here, NULL, NULL, NO_TYPE, in, pairwise, at, MPI_INT, WORLD);
  COLLECTIVE(all, all, Alltoallw, Ialltoallw, here, NULL, NULL, NULL, in, pairwise, at_byte, types, WORLD);
}

int main(void) {
  START();
  REQUIRE(ranks == P);
  int mine = growing[rank];
  barriers();
  (rank == ROOT ? as_root : away_from_root)(mine);
  (rank == ROOT ? as_root_in_place : away_from_root)(mine);
  reductions(mine, out);
  reductions(mine, MPI_IN_PLACE);
  among_all(mine);
  among_all_in_place(mine);
  CALL(MPI_Finalize());
}
