// Callbacks that call MPI. Their calls are part of the call that ran them, and count only within MPI_Finalize.
#include "known.h"

static int callbacks;

static void call_mpi(void) {
  int data = 0;
  REQUIRE(MPI_Barrier(MPI_COMM_SELF) == MPI_SUCCESS);
  REQUIRE(MPI_Sendrecv_replace(&data, 1, MPI_INT, 0, 0, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE) == MPI_SUCCESS);
  callbacks++;
}

static int on_copy(MPI_Comm comm, int key, void *state, void *in, void *out, int *keep) {
  call_mpi();
  *(void **)out = in;
  *keep = 1;
  return MPI_SUCCESS;
}

static int on_delete(MPI_Comm comm, int key, void *value, void *state) {
  call_mpi();
  return MPI_SUCCESS;
}

// The usual way for a library to act at the start of MPI_Finalize.
static int at_the_end(MPI_Comm comm, int key, void *value, void *state) {
  int data = 0;
  MPI_Comm reversed;
  CALL(MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed));
  COUNTS(INT, INT, MPI_Sendrecv_replace(&data, 1, MPI_INT, rank, 0, rank, 0, reversed, MPI_STATUS_IGNORE));
  message(ranks - 1 - rank, INT);
  MPI_Comm_set_attr(reversed, *(int *)value, NULL);
  CALL(MPI_Comm_free(&reversed));
  return MPI_SUCCESS;
}

static void on_error(MPI_Comm *comm, int *code, ...) { call_mpi(); }

// A generalised request's status describes no message.
static int on_query(void *state, MPI_Status *status) {
  call_mpi();
  MPI_Status_set_cancelled(status, 0);
  return MPI_Status_set_elements(status, MPI_INT, 77);
}

static int on_free(void *state) { return MPI_SUCCESS; }
static int on_cancel(void *state, int complete) { return MPI_SUCCESS; }

int main(void) {
  START();
  int key;
  MPI_Comm first, second;
  MPI_Comm_create_keyval(on_copy, on_delete, &key, NULL);
  CALL(MPI_Comm_dup(MPI_COMM_WORLD, &first));
  MPI_Comm_set_attr(first, key, NULL);
  CALL(MPI_Comm_dup(first, &second));
  CALL(MPI_Comm_free(&second));
  REQUIRE(callbacks == 2);

  MPI_Errhandler handler;
  MPI_Comm_create_errhandler(on_error, &handler);
  MPI_Comm_set_errhandler(first, handler);
  CALL(MPI_Send(&key, 0, MPI_INT, 1 << 20, 0, first) * 0);  // libraries differ in what this returns
  REQUIRE(callbacks == 3);
  CALL(MPI_Comm_free(&first));

  MPI_Request request;
  MPI_Status status;
  CALL(MPI_Grequest_start(on_query, on_free, on_cancel, NULL, &request));
  CALL(MPI_Grequest_complete(request));
  CALL(MPI_Wait(&request, &status));
  REQUIRE(callbacks == 5);

  int last_key;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, at_the_end, &last_key, NULL);
  MPI_Comm_set_attr(MPI_COMM_SELF, last_key, &key);
  CALL(MPI_Finalize());
  REQUIRE(callbacks == 6);
}
