// Erroneous calls return their own error, move nothing, and raise no further error.
#include "known.h"

static int raised, handled;
static int data[10], in[10];

static void count_error(MPI_Comm *comm, int *code, ...) { raised++; }

static void handle_errors_with(MPI_Errhandler handler) {
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
  handled = handler != MPI_ERRORS_RETURN;
  raised = 0;
}

static int class_of(int code) {
  int class;
  MPI_Error_class(code, &class);
  return class;
}

#define FAILS(expected, call) \
  REQUIRE(class_of(call) == expected); \
  REQUIRE(raised == handled); \
  STATE(#call, 0, 0); \
  raised = 0

static void make_mistakes(void) {
  MPI_Comm world = MPI_COMM_WORLD, comm;
  MPI_Request request;
  FAILS(MPI_ERR_RANK, MPI_Send(data, 1, MPI_INT, 1 << 20, 0, world));
  FAILS(MPI_ERR_TYPE, MPI_Send(data, 1, MPI_DATATYPE_NULL, right, 0, world));
  FAILS(MPI_ERR_COUNT, MPI_Send(data, -1, MPI_INT, right, 0, world));
  FAILS(MPI_ERR_COMM, MPI_Send(data, 1, MPI_INT, right, 0, MPI_COMM_NULL));
  FAILS(MPI_ERR_TAG, MPI_Isend(data, 1, MPI_INT, right, -5, world, &request));
  FAILS(MPI_ERR_RANK, MPI_Recv(data, 1, MPI_INT, 1 << 20, 0, world, MPI_STATUS_IGNORE));
  FAILS(MPI_ERR_TYPE, MPI_Irecv(data, 1, MPI_DATATYPE_NULL, left, 0, world, &request));
  FAILS(MPI_ERR_ROOT, MPI_Bcast(data, 1, MPI_INT, 99, world));
  FAILS(MPI_ERR_OP, MPI_Allreduce(data, in, 1, MPI_INT, MPI_OP_NULL, world));
  FAILS(MPI_ERR_COMM, MPI_Barrier(MPI_COMM_NULL));
  FAILS(MPI_ERR_COMM, MPI_Comm_dup(MPI_COMM_NULL, &comm));
  FAILS(MPI_ERR_COMM, MPI_Comm_free(&world));
}

int main(void) {
  START();
  MPI_Comm world = MPI_COMM_WORLD;
  handle_errors_with(MPI_ERRORS_RETURN);
  make_mistakes();

  // A handler would also see an error that the profiler raised.
  MPI_Errhandler handler;
  MPI_Comm_create_errhandler(count_error, &handler);
  handle_errors_with(handler);
  int code;
  SUCCEEDS("MPI_Bcast", 0, 0, (code = MPI_Bcast(data, 1, MPI_DATATYPE_NULL, 0, world), MPI_SUCCESS));
  REQUIRE(raised == 1);
  raised = 0;
  // MPICH 5 reports success once a handler has run, so no profiler could tell that its calls failed.
  if (code != MPI_SUCCESS) make_mistakes();

  // This must fail too; files return their errors by default.
  MPI_File file;
  CALL(MPI_File_open(world, "no/such/file", MPI_MODE_RDONLY, MPI_INFO_NULL, &file) == MPI_SUCCESS);

  COUNTS(INT, INT, MPI_Sendrecv_replace(data, 1, MPI_INT, right, 0, left, 0, world, MPI_STATUS_IGNORE));
  message(right, INT);
  REQUIRE(raised == 0);
  MPI_Errhandler_free(&handler);
  CALL(MPI_Finalize());
}
