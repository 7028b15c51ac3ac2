// One-sided access under each kind of synchronisation, on a communicator that reverses the world's order.
#include "known.h"

enum { ROOM = 256 };
static int out[ROOM], in[ROOM];
static MPI_Comm reversed;
static int target;  // `right`, in `reversed`

#define ACCESS(sent, received, ...) \
  MOVES((sent) * INT, (received) * INT, __VA_ARGS__); \
  accessed(right, (sent) * INT, (received) * INT)

static void fences(MPI_Win window) {
  CALL(MPI_Win_fence(0, window));
  ACCESS(10, 0, MPI_Put, out, 10, MPI_INT, target, 0, 10, MPI_INT, window);
  ACCESS(0, 20, MPI_Get, in, 20, MPI_INT, target, 10, 20, MPI_INT, window);
  ACCESS(30, 0, MPI_Accumulate, out, 30, MPI_INT, target, 30, 30, MPI_INT, MPI_SUM, window);
  MOVES(0, 0, MPI_Put, out, 10, MPI_INT, MPI_PROC_NULL, 0, 10, MPI_INT, window);
  MOVES(0, 0, MPI_Get, in + 100, 10, MPI_INT, MPI_PROC_NULL, 0, 10, MPI_INT, window);
  CALL(MPI_Win_fence(MPI_MODE_NOSUCCEED, window));
}

static void posts(MPI_Win window) {
  MPI_Group world, origins, targets;
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  MPI_Group_incl(world, 1, &left, &origins);
  MPI_Group_incl(world, 1, &right, &targets);
  for (int polling = 0, done = 0; polling < 2; polling++) {
    CALL(MPI_Win_post(origins, 0, window));
    CALL(MPI_Win_start(targets, 0, window));
    ACCESS(3, 0, MPI_Put, out, 3, MPI_INT, target, 0, 3, MPI_INT, window);
    CALL(MPI_Win_complete(window));
    if (!polling) CALL(MPI_Win_wait(window));
    while (polling && !done) CALL(MPI_Win_test(window, &done));
  }
  MPI_Group_free(&world);
  MPI_Group_free(&origins);
  MPI_Group_free(&targets);
}

static void fetches(MPI_Win window) {
  CALL(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window));
  ACCESS(4, 4, MPI_Get_accumulate, out, 4, MPI_INT, in, 4, MPI_INT, target, 0, 4, MPI_INT, MPI_SUM, window);
  // With MPI_NO_OP the origin's arguments are ignored.
  ACCESS(0, 5, MPI_Get_accumulate, NULL, 0, MPI_DATATYPE_NULL, in + 4, 5, MPI_INT, target, 0, 5, MPI_INT, MPI_NO_OP,
         window);
  CALL(MPI_Win_flush(target, window));
  COUNTS(INT, INT, MPI_Fetch_and_op(out, in, MPI_INT, target, 0, MPI_SUM, window));
  accessed(right, INT, INT);
  COUNTS(0, INT, MPI_Fetch_and_op(NULL, in + 1, MPI_INT, target, 0, MPI_NO_OP, window));
  accessed(right, 0, INT);
  CALL(MPI_Win_flush_local(target, window));
  COUNTS(INT, INT, MPI_Compare_and_swap(out, out + 1, in, MPI_INT, target, 1, window));
  accessed(right, INT, INT);
  CALL(MPI_Win_unlock(target, window));
}

static void requests(MPI_Win window) {
  MPI_Request begun[4];
  MPI_Status statuses[4];
  CALL(MPI_Win_lock_all(0, window));
  ACCESS(6, 0, MPI_Rput, out, 6, MPI_INT, target, 0, 6, MPI_INT, window, &begun[0]);
  ACCESS(0, 7, MPI_Rget, in, 7, MPI_INT, target, 10, 7, MPI_INT, window, &begun[1]);
  ACCESS(8, 0, MPI_Raccumulate, out, 8, MPI_INT, target, 20, 8, MPI_INT, MPI_SUM, window, &begun[2]);
  ACCESS(9, 9, MPI_Rget_accumulate, out, 9, MPI_INT, in + 10, 9, MPI_INT, target, 30, 9, MPI_INT, MPI_SUM, window,
         &begun[3]);
  CALL(MPI_Waitall(4, begun, statuses));
  CALL(MPI_Win_flush_local_all(window));
  CALL(MPI_Win_flush_all(window));
  CALL(MPI_Win_sync(window));
  CALL(MPI_Win_unlock_all(window));
}

int main(void) {
  START();
  CALL(MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed));
  target = ranks - 1 - right;
  MPI_Win window;
  int *base;
  // MPICH 4.0 over UCX writes in front of a window that is less aligned.
  static _Alignas(4096) int memory[ROOM];

  MOVES(0, 0, MPI_Win_allocate, sizeof memory, INT, MPI_INFO_NULL, reversed, &base, &window);
  MPI_Win_set_name(window, "field");
  fences(window);
  posts(window);
  CALL(MPI_Barrier(reversed));
  fetches(window);
  CALL(MPI_Barrier(reversed));
  requests(window);
  CALL(MPI_Win_free(&window));

  MOVES(0, 0, MPI_Win_create, memory, sizeof memory, INT, MPI_INFO_NULL, reversed, &window);
  fences(window);
  CALL(MPI_Win_free(&window));

  MOVES(0, 0, MPI_Win_allocate_shared, sizeof memory, INT, MPI_INFO_NULL, reversed, &base, &window);
  fences(window);
  CALL(MPI_Win_free(&window));

  CALL(MPI_Win_create_dynamic(MPI_INFO_NULL, reversed, &window));
  CALL(MPI_Win_attach(window, memory, sizeof memory));
  CALL(MPI_Win_detach(window, memory));
  CALL(MPI_Win_free(&window));
  CALL(MPI_Comm_free(&reversed));
  CALL(MPI_Finalize());
}
