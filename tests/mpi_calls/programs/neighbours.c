// Neighbourhood collectives on 3 ranks, over each kind of topology.
#include "collective.h"

enum { N = 3 };

// Each rank has `sources` real neighbours to receive from and `destinations` to send to.
static void exchange(MPI_Comm comm, int sources, int destinations) {
  Count counts[] = {N, N};
  MPI_Aint places[] = {0, GAP * INT};
  MPI_Datatype pairs[] = {MPI_2INT, MPI_2INT};
  int from = sources * N, to = destinations * N;
  COLLECTIVE(N, from, Neighbor_allgather, Ineighbor_allgather, out, N, MPI_INT, in, N, MPI_INT, comm);
  COLLECTIVE(N, from, Neighbor_allgatherv, Ineighbor_allgatherv, out, N, MPI_INT, in, counts, at, MPI_INT, comm);
  COLLECTIVE(to, from, Neighbor_alltoall, Ineighbor_alltoall, out, N, MPI_INT, in, N, MPI_INT, comm);
  COLLECTIVE(to, from, Neighbor_alltoallv, Ineighbor_alltoallv, out, counts, at, MPI_INT, in, counts, at, MPI_INT,
             comm);
  COLLECTIVE(2 * to, 2 * from, Neighbor_alltoallw, Ineighbor_alltoallw, out, counts, places, pairs, in, counts,
             places, pairs, comm);
  CALL(MPI_Comm_free(&comm));
}

int main(void) {
  START();
  REQUIRE(ranks == 3);
  MPI_Comm comm;

  // An open line, whose ends have MPI_PROC_NULL for one neighbour.
  CALL(MPI_Cart_create(MPI_COMM_WORLD, 1, (int[]){3}, (int[]){0}, 0, &comm));
  exchange(comm, rank == 1 ? 2 : 1, rank == 1 ? 2 : 1);

  // A star around rank 0.
  CALL(MPI_Graph_create(MPI_COMM_WORLD, 3, (int[]){2, 3, 4}, (int[]){1, 2, 0, 0}, 0, &comm));
  exchange(comm, rank == 0 ? 2 : 1, rank == 0 ? 2 : 1);

  // The edges 0>1, 0>2, 1>2 and 2>0.
  int sources[3][2] = {{2}, {0}, {0, 1}}, destinations[3][2] = {{1, 2}, {2}, {0}}, weights[] = {1, 1};
  int from = rank == 2 ? 2 : 1, to = rank == 0 ? 2 : 1;
  CALL(MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, from, sources[rank], weights, to, destinations[rank], weights,
                                      MPI_INFO_NULL, 0, &comm));
  exchange(comm, from, to);

  CALL(MPI_Dist_graph_create(MPI_COMM_WORLD, 1, &rank, &to, destinations[rank], weights, MPI_INFO_NULL, 0, &comm));
  COLLECTIVE(to * N, from * N, Neighbor_alltoall, Ineighbor_alltoall, out, N, MPI_INT, in, N, MPI_INT, comm);
  CALL(MPI_Comm_free(&comm));
  CALL(MPI_Finalize());
}
