// Two ranks meet through a port, as a client and a server would.
#include "known.h"

int main(void) {
  START();
  char port[MPI_MAX_PORT_NAME] = "";
  MPI_Comm link;
  if (rank == 0) CALL(MPI_Open_port(MPI_INFO_NULL, port));
  int sent = rank == 0 ? sizeof port : 0;
  COUNTS(sent, sizeof port - sent, MPI_Bcast(port, sizeof port, MPI_CHAR, 0, MPI_COMM_WORLD));
  if (rank == 0) CALL(MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &link));
  if (rank == 1) CALL(MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &link));

  int data[6] = {0};
  COUNTS(6 * INT, 6 * INT, MPI_Sendrecv_replace(data, 6, MPI_INT, 0, 0, 0, 0, link, MPI_STATUS_IGNORE));
  CALL(MPI_Comm_disconnect(&link));
  if (rank == 0) CALL(MPI_Close_port(port));
  CALL(MPI_Finalize());
}
