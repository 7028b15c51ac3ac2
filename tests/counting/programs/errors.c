// Erroneous calls return their own error, move nothing, and raise no further error.
#include "known.h"

static int raised;

static void count_error(MPI_Comm *comm, int *code, ...) { raised++; }

static void require_error(int code, int expected, int line) {
  int class;
  MPI_Error_class(code, &class);
  printf("rank %d line %d: class %d, raised %d\n", rank, line, class, raised);
  REQUIRE(class == expected && raised == 1);
  raised = 0;
}

#define FAILS(expected, call) \
  require_error(call, expected, __LINE__); \
  STATE(#call, 0, 0)

int main(void) {
  START();
  MPI_Comm world = MPI_COMM_WORLD, comm;
  MPI_Errhandler handler;
  MPI_Comm_create_errhandler(count_error, &handler);
  MPI_Comm_set_errhandler(world, handler);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
  int data[10] = {0}, in[10];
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

  // This must fail too; files return their errors by default.
  MPI_File file;
  CALL(MPI_File_open(world, "no/such/file", MPI_MODE_RDONLY, MPI_INFO_NULL, &file) == MPI_SUCCESS);

  COUNTS(INT, INT, MPI_Sendrecv_replace(data, 1, MPI_INT, right, 0, left, 0, world, MPI_STATUS_IGNORE));
  message(right, INT);
  REQUIRE(raised == 0);
  MPI_Errhandler_free(&handler);
  CALL(MPI_Finalize());
}
