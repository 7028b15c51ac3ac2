// A program that never calls MPI_Init, and has no MPI_COMM_WORLD.
#include "known.h"

int main(void) {
  MPI_Session session;
  MPI_Group world, me, other;
  MPI_Comm comm, across;
  CALL(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session));
  MPI_Group_from_session_pset(session, "mpi://WORLD", &world);
  CALL(MPI_Comm_create_from_group(world, "ring", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm));
  join_ring(comm);
  REQUIRE(ranks == 2);

  int data[10] = {0};
  COUNTS(10 * INT, 10 * INT, MPI_Sendrecv_replace(data, 10, MPI_INT, right, 0, left, 0, comm, MPI_STATUS_IGNORE));
  message(right, 10 * INT);
  COUNTS(3 * INT, 3 * INT, MPI_Allreduce(MPI_IN_PLACE, data, 3, MPI_INT, MPI_SUM, comm));

  MPI_Group_incl(world, 1, &rank, &me);
  MPI_Group_incl(world, 1, &right, &other);
  CALL(MPI_Intercomm_create_from_groups(me, 0, other, 0, "across", MPI_INFO_NULL, MPI_ERRORS_RETURN, &across));
  COUNTS(2 * INT, 2 * INT, MPI_Sendrecv_replace(data, 2, MPI_INT, 0, 0, 0, 0, across, MPI_STATUS_IGNORE));
  message(right, 2 * INT);

  CALL(MPI_Comm_free(&across));
  CALL(MPI_Comm_free(&comm));
  MPI_Group_free(&me);
  MPI_Group_free(&other);
  MPI_Group_free(&world);
  CALL(MPI_Session_finalize(&session));
}
