// Short messages from any source into large buffers, with statuses ignored, through each completion call.
#include "known.h"

#pragma GCC diagnostic ignored "-Wstringop-overflow"  // gcc takes MPI_STATUSES_IGNORE for an empty array

// More requests than a wrapper would keep on its stack, with null ones among them.
enum { ROOM = 500, SLOTS = 300, LIVE = SLOTS / 3 };
static char out[ROOM], in[SLOTS][ROOM];
static MPI_Request requests[SLOTS];

// Message i has i + 1 bytes. A macro, so that each use is a site of its own.
#define BEGIN() \
  for (int i = 0; i < SLOTS; i++) { \
    requests[i] = MPI_REQUEST_NULL; \
    if (i % 3 == 1) \
      COUNTS(0, i + 1, MPI_Irecv(in[i], ROOM, MPI_CHAR, MPI_ANY_SOURCE, i, MPI_COMM_WORLD, &requests[i])); \
  } \
  send_all()

static void send_all(void) {
  for (int i = SLOTS - 2; i > 0; i -= 3) {
    COUNTS(i + 1, 0, MPI_Send(out, i + 1, MPI_CHAR, right, i, MPI_COMM_WORLD));
    message(right, i + 1);
  }
}

int main(void) {
  START();
  int done, index, count, indices[SLOTS];

  BEGIN();
  for (int i = 0; i < SLOTS; i++) CALL(MPI_Wait(&requests[i], MPI_STATUS_IGNORE));

  BEGIN();
  CALL(MPI_Waitall(SLOTS, requests, MPI_STATUSES_IGNORE));

  BEGIN();
  do CALL(MPI_Waitany(SLOTS, requests, &index, MPI_STATUS_IGNORE));
  while (index != MPI_UNDEFINED);

  BEGIN();
  do CALL(MPI_Waitsome(SLOTS, requests, &count, indices, MPI_STATUSES_IGNORE));
  while (count != MPI_UNDEFINED);

  BEGIN();
  for (int i = 0; i < SLOTS; i += done) CALL(MPI_Test(&requests[i], &done, MPI_STATUS_IGNORE));

  BEGIN();
  do CALL(MPI_Testall(SLOTS, requests, &done, MPI_STATUSES_IGNORE));
  while (!done);

  BEGIN();
  do CALL(MPI_Testany(SLOTS, requests, &index, &done, MPI_STATUS_IGNORE));
  while (!done || index != MPI_UNDEFINED);

  BEGIN();
  do CALL(MPI_Testsome(SLOTS, requests, &count, indices, MPI_STATUSES_IGNORE));
  while (count != MPI_UNDEFINED);

  // Looking at a finished request does not complete it: its bytes count once.
  BEGIN();
  for (int i = 0; i < SLOTS; i += done) CALL(MPI_Request_get_status(requests[i], &done, MPI_STATUS_IGNORE));
  CALL(MPI_Waitall(SLOTS, requests, MPI_STATUSES_IGNORE));

  // The program's own statuses follow the completed requests, not their places in the array.
  static MPI_Status statuses[SLOTS];
  BEGIN();
  for (int completed = 0; completed < LIVE; completed += count) {
    CALL(MPI_Waitsome(SLOTS, requests, &count, indices, statuses));
    for (int i = 0; i < count; i++) REQUIRE(statuses[i].MPI_TAG == indices[i] && statuses[i].MPI_SOURCE == left);
  }

  CALL(MPI_Waitall(0, NULL, MPI_STATUSES_IGNORE));
  CALL(MPI_Finalize());
}
