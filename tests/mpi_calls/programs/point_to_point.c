// Every way to send and receive a message, around a ring. Receive buffers are larger than the messages.
#include "known.h"

enum { ROOM = 1000 };
static int out[ROOM], in[8][ROOM];
static MPI_Request requests[8];
static MPI_Status statuses[8];
#define WORLD MPI_COMM_WORLD

// Posts receives of 10, 20, 30 and 40 integers, and waits until all ranks have, as ready sends require.
static void expect_four(void) {
  for (int i = 0; i < 4; i++) {
    MOVES(0, 10 * (i + 1) * INT, MPI_Irecv, in[i], ROOM, MPI_INT, left, i, WORLD, &requests[i]);
    message(right, 10 * (i + 1) * INT);
  }
  CALL(MPI_Barrier(WORLD));
}

static void blocking(void) {
  expect_four();
  MOVES(10 * INT, 0, MPI_Send, out, 10, MPI_INT, right, 0, WORLD);
  MOVES(20 * INT, 0, MPI_Ssend, out, 20, MPI_INT, right, 1, WORLD);
  MOVES(30 * INT, 0, MPI_Bsend, out, 30, MPI_INT, right, 2, WORLD);
  MOVES(40 * INT, 0, MPI_Rsend, out, 40, MPI_INT, right, 3, WORLD);
  CALL(MPI_Waitall(4, requests, statuses));
  REQUIRE(statuses[3].MPI_SOURCE == left && statuses[3].MPI_TAG == 3 && in[3][39] == left);
}

static void non_blocking(void) {
  expect_four();
  MOVES(10 * INT, 0, MPI_Isend, out, 10, MPI_INT, right, 0, WORLD, &requests[4]);
  MOVES(20 * INT, 0, MPI_Issend, out, 20, MPI_INT, right, 1, WORLD, &requests[5]);
  MOVES(30 * INT, 0, MPI_Ibsend, out, 30, MPI_INT, right, 2, WORLD, &requests[6]);
  MOVES(40 * INT, 0, MPI_Irsend, out, 40, MPI_INT, right, 3, WORLD, &requests[7]);
  CALL(MPI_Waitall(8, requests, statuses));
}

static void persistent(void) {
  for (int i = 0; i < 4; i++) MOVES(0, 0, MPI_Recv_init, in[i], ROOM, MPI_INT, left, i, WORLD, &requests[i]);
  MOVES(0, 0, MPI_Send_init, out, 1, MPI_INT, right, 0, WORLD, &requests[4]);
  MOVES(0, 0, MPI_Ssend_init, out, 2, MPI_INT, right, 1, WORLD, &requests[5]);
  MOVES(0, 0, MPI_Bsend_init, out, 3, MPI_INT, right, 2, WORLD, &requests[6]);
  MOVES(0, 0, MPI_Rsend_init, out, 4, MPI_INT, right, 3, WORLD, &requests[7]);
  for (int round = 0; round < 3; round++) {
    COUNTS(0, 1 * INT, MPI_Start(&requests[0]));
    COUNTS(0, (2 + 3 + 4) * INT, MPI_Startall(3, &requests[1]));
    CALL(MPI_Barrier(WORLD));
    COUNTS(1 * INT, 0, MPI_Start(&requests[4]));
    COUNTS((2 + 3 + 4) * INT, 0, MPI_Startall(3, &requests[5]));
    for (int count = 1; count <= 4; count++) message(right, count * INT);
    CALL(MPI_Waitall(8, requests, statuses));
  }
  // Waiting for an inactive request receives nothing more.
  CALL(MPI_Waitall(8, requests, statuses));
  CALL(MPI_Wait(&requests[0], MPI_STATUS_IGNORE));
  for (int i = 0; i < 8; i++) CALL(MPI_Request_free(&requests[i]));
}

static void both_ways(void) {
  int mine = rank + 1, theirs = left + 1;
  MOVES(mine * INT, theirs * INT, MPI_Sendrecv, out, mine, MPI_INT, right, 0, in[0], ROOM, MPI_INT, left, 0,
        WORLD, MPI_STATUS_IGNORE);
  message(right, mine * INT);
  MOVES(9 * INT, 9 * INT, MPI_Sendrecv_replace, in[0], 9, MPI_INT, left, 0, right, 0, WORLD, statuses);
  message(left, 9 * INT);
  MOVES(5 * INT, 5 * INT, MPI_Sendrecv, out, 5, MPI_INT, rank, 0, in[0], ROOM, MPI_INT, rank, 0, WORLD, statuses);
  message(rank, 5 * INT);
}

static void probes(void) {
  for (int tag = 1; tag <= 4; tag++) {
    MOVES(tag * INT, 0, MPI_Isend, out, tag, MPI_INT, right, tag, WORLD, &requests[tag - 1]);
    message(right, tag * INT);
  }
  int found;
  CALL(MPI_Probe(left, 1, WORLD, statuses));
  MOVES(0, 1 * INT, MPI_Recv, in[0], ROOM, MPI_INT, left, 1, WORLD, MPI_STATUS_IGNORE);
  do CALL(MPI_Iprobe(MPI_ANY_SOURCE, 2, WORLD, &found, MPI_STATUS_IGNORE));
  while (!found);
  MOVES(0, 2 * INT, MPI_Recv, in[0], ROOM, MPI_INT, MPI_ANY_SOURCE, 2, WORLD, statuses);

  MPI_Message matched;
  CALL(MPI_Mprobe(MPI_ANY_SOURCE, 3, WORLD, &matched, MPI_STATUS_IGNORE));
  MOVES(0, 3 * INT, MPI_Mrecv, in[0], ROOM, MPI_INT, &matched, MPI_STATUS_IGNORE);
  do CALL(MPI_Improbe(left, 4, WORLD, &found, &matched, statuses));
  while (!found);
  MOVES(0, 4 * INT, MPI_Imrecv, in[0], ROOM, MPI_INT, &matched, &requests[4]);
  CALL(MPI_Waitall(5, requests, statuses));
}

// A type's size counts, not its extent; and a message may end in the middle of the receiver's type.
static void derived_types(void) {
  MPI_Datatype strided, triple;
  MPI_Type_vector(5, 2, 7, MPI_INT, &strided);
  MPI_Type_contiguous(3, MPI_INT, &triple);
  MPI_Type_commit(&strided);
  MPI_Type_commit(&triple);
  MOVES(20 * INT, 20 * INT, MPI_Sendrecv, out, 2, strided, right, 0, in[0], 50, triple, left, 0, WORLD, statuses);
  message(right, 20 * INT);
  MOVES(0, 0, MPI_Sendrecv, out, 0, strided, right, 0, in[0], 50, triple, left, 0, WORLD, statuses);
  message(right, 0);
  MPI_Type_free(&strided);
  MPI_Type_free(&triple);
}

static void null_process(void) {
  const int nobody = MPI_PROC_NULL;
  MOVES(0, 0, MPI_Send, out, 10, MPI_INT, nobody, 0, WORLD);
  MOVES(0, 0, MPI_Recv, in[0], 10, MPI_INT, nobody, 0, WORLD, MPI_STATUS_IGNORE);
  MOVES(0, 0, MPI_Isend, out, 10, MPI_INT, nobody, 0, WORLD, &requests[0]);
  MOVES(0, 0, MPI_Irecv, in[0], 10, MPI_INT, nobody, 0, WORLD, &requests[1]);
  MOVES(0, 0, MPI_Send_init, out, 10, MPI_INT, nobody, 0, WORLD, &requests[2]);
  CALL(MPI_Start(&requests[2]));
  CALL(MPI_Waitall(3, requests, statuses));
  CALL(MPI_Request_free(&requests[2]));

  MPI_Message matched;
  CALL(MPI_Mprobe(nobody, 0, WORLD, &matched, statuses));
  MOVES(0, 0, MPI_Mrecv, in[0], 10, MPI_INT, &matched, statuses);

  // A shift along an open line.
  int first = rank == 0, last = rank == ranks - 1;
  MOVES(last ? 0 : 6 * INT, first ? 0 : 6 * INT, MPI_Sendrecv, out, 6, MPI_INT, last ? nobody : right, 0, in[0],
        ROOM, MPI_INT, first ? nobody : left, 0, WORLD, statuses);
  if (!last) message(right, 6 * INT);
}

int main(void) {
  START();
  for (int i = 0; i < ROOM; i++) out[i] = rank;
  static char space[1 << 16];
  MPI_Buffer_attach(space, sizeof space);

  blocking();
  non_blocking();
  persistent();
  both_ways();
  probes();
  derived_types();
  null_process();

  void *detached;
  Count size;
  MOVES(0, 0, MPI_Buffer_detach, &detached, &size);
  CALL(MPI_Finalize());
}
