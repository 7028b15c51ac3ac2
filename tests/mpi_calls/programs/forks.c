// Ranks that fork and run commands, before MPI starts and while it runs.
#include <errno.h>
#include <sys/wait.h>

#include "known.h"

static void have_children(void) {
  pid_t child = fork();
  if (child == 0) {
    // A full exit runs every library's handlers in the child too.
    statements = NULL;
    ranks = 0;
    exit(5);
  }
  int status;
  REQUIRE(wait(&status) == child && WEXITSTATUS(status) == 5);
  REQUIRE(WEXITSTATUS(system("exit 6")) == 6);
  // The profiler has left no child of its own to be found.
  REQUIRE(waitpid(-1, &status, WNOHANG) == -1 && errno == ECHILD);
}

int main(void) {
  have_children();
  START();
  int data[4] = {0};
  for (int round = 0; round < 3; round++) {
    COUNTS(4 * INT, 4 * INT, MPI_Allreduce(MPI_IN_PLACE, data, 4, MPI_INT, MPI_SUM, MPI_COMM_WORLD));
    have_children();
  }
  CALL(MPI_Finalize());
}
