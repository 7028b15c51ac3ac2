// The transfers that MPI 4 added: non-blocking exchanges and partitioned messages.
#include "known.h"

#define WORLD MPI_COMM_WORLD
enum { PARTS = 4, PART = 25 };
static int out[PARTS * PART], in[PARTS * PART];

static void exchanges(void) {
  MPI_Request request;
  MOVES(7 * INT, 7 * INT, MPI_Isendrecv, out, 7, MPI_INT, right, 0, in, 7, MPI_INT, left, 0, WORLD, &request);
  CALL(MPI_Wait(&request, MPI_STATUS_IGNORE));
  message(right, 7 * INT);
  MOVES(9 * INT, 9 * INT, MPI_Isendrecv_replace, in, 9, MPI_INT, right, 0, left, 0, WORLD, &request);
  CALL(MPI_Wait(&request, MPI_STATUS_IGNORE));
  message(right, 9 * INT);
}

static void partitions(void) {
  MPI_Request send, receive;
  CALL(MPI_Psend_init(out, PARTS, PART, MPI_INT, right, 1, WORLD, MPI_INFO_NULL, &send));
  CALL(MPI_Precv_init(in, PARTS, PART, MPI_INT, left, 1, WORLD, MPI_INFO_NULL, &receive));
  for (int round = 0; round < 2; round++) {
    COUNTS(0, sizeof in, MPI_Start(&receive));
    COUNTS(sizeof out, 0, MPI_Start(&send));
    message(right, sizeof out);
    CALL(MPI_Pready(0, send));
    CALL(MPI_Pready_range(1, 2, send));
    CALL(MPI_Pready_list(1, (int[]){3}, send));
    for (int arrived = 0; !arrived;) CALL(MPI_Parrived(receive, 3, &arrived));
    CALL(MPI_Wait(&send, MPI_STATUS_IGNORE));
    CALL(MPI_Wait(&receive, MPI_STATUS_IGNORE));
  }
  CALL(MPI_Request_free(&send));
  CALL(MPI_Request_free(&receive));
}

int main(void) {
  START();
  exchanges();
  partitions();
  CALL(MPI_Finalize());
}
