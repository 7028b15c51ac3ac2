// The common calls in a long loop, since the shim has a shorter path for a call that it has seen before.
// Sizes, partners and the order of calls repeat for a while and then change. Every rank draws the same.
#include "known.h"

enum { STEPS = 400, ROOM = 700 };
static int out[ROOM], in[2][ROOM];
static unsigned seed = 20261;

static int draw(int bound) {
  seed = seed * 1103515245 + 12345;
  return (seed >> 16) % bound;
}

// A communicator in which the world's ranks are shuffled, or the world itself.
static MPI_Comm comm;
static int world_of[MOST_RANKS];
static int to, from, count;

static void sent(void) { message(world_of[to], count * INT); }

static void exchange(int tag, int is_from_any) {
  long bytes = to < 0 ? 0 : count * INT;
  int source = is_from_any && from >= 0 ? MPI_ANY_SOURCE : from;
  COUNTS(bytes, bytes, MPI_Sendrecv(out, count, MPI_INT, to, tag, in, ROOM, MPI_INT, source, tag, comm, MPI_STATUS_IGNORE));
  if (to >= 0) sent();
}

static void halo(int tag, int ending) {
  MPI_Request requests[4];
  MPI_Status statuses[4];
  long bytes = to < 0 ? 0 : count * INT;
  int index, flag = 0;
  for (int i = 0; i < 2; i++) COUNTS(0, bytes, MPI_Irecv(in[i], ROOM, MPI_INT, from, tag, comm, &requests[i]));
  for (int i = 2; i < 4; i++) COUNTS(bytes, 0, MPI_Isend(out, count, MPI_INT, to, tag, comm, &requests[i]));
  for (int i = 0; i < 2 && to >= 0; i++) sent();
  if (ending == 0) CALL(MPI_Waitall(4, requests, MPI_STATUSES_IGNORE));
  if (ending == 1) CALL(MPI_Waitall(4, requests, statuses));
  for (int i = 0; i < 4 && ending == 2; i++) CALL(MPI_Wait(&requests[3 - i], MPI_STATUS_IGNORE));
  for (int i = 0; i < 4 && ending == 3; i++) CALL(MPI_Waitany(4, requests, &index, MPI_STATUS_IGNORE));
  while (ending == 4 && !flag) {
    CALL(MPI_Testall(4, requests, &flag, MPI_STATUSES_IGNORE));
    usleep(1);
  }
}

static void collectives(int root, int own) {
  long bytes = count * INT;
  COUNTS(bytes, bytes, MPI_Allreduce(out, in, count, MPI_INT, MPI_SUM, comm));
  COUNTS(own == root ? bytes : 0, own == root ? 0 : bytes, MPI_Bcast(in, count, MPI_INT, root, comm));
}

static void fail(int is_wrong) {
  int result = MPI_Send(out, 1, MPI_INT, is_wrong ? ranks : MPI_PROC_NULL, 0, comm); STATE("MPI_Send", 0, 0);
  REQUIRE((result != MPI_SUCCESS) == is_wrong);
}

static void uncounted(int is_paused) {
  if (is_paused) MPI_Pcontrol(0);
  for (int i = 0; i < 4; i++) {
    MPI_Barrier(MPI_COMM_SELF); if (!is_paused) STATE("MPI_Barrier", 0, 0);
  }
  if (is_paused) MPI_Pcontrol(1);
}

int main(void) {
  MPI_Comm shuffled;
  START();
  REQUIRE(ranks == 3);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  CALL(MPI_Comm_split(MPI_COMM_WORLD, 0, (rank + 1) % 3, &shuffled));
  int own = rank, is_shuffled = 0, distance = 1, ending = 0, is_null = 0, is_from_any = 0;
  for (int step = 0; step < STEPS; step++) {
    if (draw(3) == 0) count = draw(2) ? draw(4) : draw(ROOM);
    if (draw(6) == 0) distance = draw(3);
    if (draw(8) == 0) ending = draw(5);
    if (draw(10) == 0) is_shuffled = draw(2), is_null = draw(5) == 0, is_from_any = draw(2);
    comm = is_shuffled ? shuffled : MPI_COMM_WORLD;
    own = (rank + is_shuffled) % 3;
    for (int i = 0; i < 3; i++) world_of[(i + is_shuffled) % 3] = i;
    to = is_null ? MPI_PROC_NULL : (own + distance) % 3;
    from = is_null ? MPI_PROC_NULL : (own + 3 - distance) % 3;
    exchange(2 * step, is_from_any);
    halo(2 * step + 1, ending);
    collectives(distance, own);
    fail(draw(10) == 0);
    uncounted(draw(20) == 0);
  }
  CALL(MPI_Comm_free(&shuffled));
  CALL(MPI_Finalize());
}
