// Handles that are freed early, reused or shared, on 3 ranks.
#include "known.h"

#define WORLD MPI_COMM_WORLD
enum { ROOM = 1000, MANY = 200 };
static int out[ROOM], in[ROOM];
static MPI_Request requests[MANY];
static MPI_Status statuses[MANY];

// Libraries hand out a freed handle again, here for a type of another size and ranks in another order.
static void freed_before_completion_and_reused(void) {
  for (int round = 1; round <= 4; round++) {
    int backwards = round % 2, next = backwards ? left : right;
    MPI_Datatype type;
    MPI_Comm comm;
    MPI_Type_contiguous(round, MPI_INT, &type);
    MPI_Type_commit(&type);
    CALL(MPI_Comm_split(WORLD, 0, backwards ? -rank : rank, &comm));
    int me;
    MPI_Comm_rank(comm, &me);
    COUNTS(0, 5 * round * INT, MPI_Irecv(in, 50, type, MPI_ANY_SOURCE, 0, comm, &requests[0]));
    COUNTS(5 * round * INT, 0, MPI_Isend(out, 5, type, (me + 1) % ranks, 0, comm, &requests[1]));
    message(next, 5 * round * INT);
    MPI_Type_free(&type);
    CALL(MPI_Comm_free(&comm));
    CALL(MPI_Waitall(2, requests, statuses));
  }
}

// MPI_Type_dup gives a committed type with no call of MPI_Type_commit.
static void reused_without_commit(void) {
  MPI_Datatype originals[] = {MPI_CHAR, MPI_DOUBLE, MPI_SHORT}, type;
  int sizes[] = {1, DOUBLE, sizeof(short)};
  for (int i = 0; i < 3; i++) {
    MPI_Type_dup(originals[i], &type);
    COUNTS(sizes[i], sizes[i], MPI_Sendrecv_replace(in, 1, type, right, 0, left, 0, WORLD, statuses));
    message(right, sizes[i]);
    MPI_Type_free(&type);
  }
}

static void persistent_request_outlives_its_type(void) {
  MPI_Datatype type;
  MPI_Type_contiguous(6, MPI_INT, &type);
  MPI_Type_commit(&type);
  CALL(MPI_Recv_init(in, 10, type, left, 0, WORLD, &requests[0]));
  CALL(MPI_Send_init(out, 2, type, right, 0, WORLD, &requests[1]));
  MPI_Type_free(&type);
  COUNTS(12 * INT, 12 * INT, MPI_Startall(2, requests));
  message(right, 12 * INT);
  CALL(MPI_Waitall(2, requests, statuses));
  for (int i = 0; i < 2; i++) CALL(MPI_Request_free(&requests[i]));
}

// Sends that are complete at once all get the same handle.
static void small_sends_share_a_handle(void) {
  for (int i = 0; i < MANY; i++) {
    COUNTS(i % 3 * INT, 0, MPI_Isend(out, i % 3, MPI_INT, i % 2 ? left : right, 0, WORLD, &requests[i]));
    message(i % 2 ? left : right, i % 3 * INT);
  }
  for (int i = 0; i < MANY; i++)
    COUNTS(0, i % 3 * INT, MPI_Recv(in, ROOM, MPI_INT, i % 2 ? right : left, 0, WORLD, statuses));
  CALL(MPI_Waitall(MANY, requests, statuses));
}

// A freed send has its bytes and a freed receive has none, nor has it any from its handle's next owner.
static void freed_requests(void) {
  static int lost[10];
  COUNTS(0, 0, MPI_Irecv(lost, 10, MPI_INT, left, 1, WORLD, &requests[0]));
  CALL(MPI_Request_free(&requests[0]));
  COUNTS(10 * INT, 0, MPI_Isend(out, 10, MPI_INT, right, 1, WORLD, &requests[0]));
  CALL(MPI_Request_free(&requests[0]));
  message(right, 10 * INT);
  for (int round = 0; round < 3; round++) {
    COUNTS(0, 3 * INT, MPI_Irecv(in, ROOM, MPI_INT, left, 1, WORLD, &requests[0]));
    COUNTS(3 * INT, 0, MPI_Send(out, 3, MPI_INT, right, 1, WORLD));
    message(right, 3 * INT);
    CALL(MPI_Wait(&requests[0], statuses));
  }
}

static void cancelled_receives(void) {
  int cancelled;
  COUNTS(0, 0, MPI_Irecv(in, ROOM, MPI_INT, MPI_ANY_SOURCE, 2, WORLD, &requests[0]));
  CALL(MPI_Cancel(&requests[0]));
  CALL(MPI_Wait(&requests[0], statuses));
  MPI_Test_cancelled(statuses, &cancelled);
  REQUIRE(cancelled);

  // A persistent receive gets a message, and is then cancelled: its stale count must not be booked again.
  CALL(MPI_Recv_init(in, ROOM, MPI_INT, left, 3, WORLD, &requests[0]));
  COUNTS(0, 8 * INT, MPI_Start(&requests[0]));
  COUNTS(8 * INT, 0, MPI_Send(out, 8, MPI_INT, right, 3, WORLD));
  message(right, 8 * INT);
  CALL(MPI_Wait(&requests[0], MPI_STATUS_IGNORE));
  COUNTS(0, 0, MPI_Start(&requests[0]));
  CALL(MPI_Cancel(&requests[0]));
  CALL(MPI_Wait(&requests[0], MPI_STATUS_IGNORE));
  CALL(MPI_Request_free(&requests[0]));

  // Too late to cancel: the message has arrived.
  COUNTS(0, 4 * INT, MPI_Irecv(in, ROOM, MPI_INT, left, 4, WORLD, &requests[0]));
  COUNTS(4 * INT, 0, MPI_Send(out, 4, MPI_INT, right, 4, WORLD));
  message(right, 4 * INT);
  for (int done = 0; !done;) CALL(MPI_Request_get_status(requests[0], &done, statuses));
  CALL(MPI_Cancel(&requests[0]));
  CALL(MPI_Wait(&requests[0], MPI_STATUS_IGNORE));
}

int main(void) {
  START();
  REQUIRE(ranks == 3);
  freed_before_completion_and_reused();
  reused_without_commit();
  persistent_request_outlives_its_type();
  small_sends_share_a_handle();
  freed_requests();
  cancelled_receives();
  CALL(MPI_Finalize());
}
