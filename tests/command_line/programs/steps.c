/* Makes 100 reductions on every rank, then does what its first argument says. */
#define _GNU_SOURCE
#include <errno.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile sig_atomic_t checkpoints;

static void count_checkpoint(int signal) {
  (void)signal;
  checkpoints++;
}

static void await_file(const char *name) {
  while (access(name, F_OK) != 0) usleep(10000);
}

int main(int argc, char **argv) {
  const char *mode = argc > 1 ? argv[1] : "", *argument = argc > 2 ? argv[2] : "";
#define MODE(name) (strcmp(mode, name) == 0)
  int rank, size, one = 1, sum = 0;
  MPI_Init(&argc, &argv);
  /* Only now: MPI_Init may load an OpenCL driver, whose LLVM replaces the handlers that it finds. */
  signal(SIGUSR1, count_checkpoint);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  for (int step = 0; step < 100; step++) MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) printf("sum %d\n", sum);
  fflush(stdout);

  /* The last rank ends early or holds on, while the others wait for its message. */
  int last = size - 1;
  if (MODE("abort") || MODE("crash") || MODE("kill") || MODE("exit") || MODE("hold")) {
    if (rank != last) {
      MPI_Recv(&one, 1, MPI_INT, last, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else {
      usleep(300000);
      if (MODE("abort")) MPI_Abort(MPI_COMM_WORLD, 7);
      /* A real fault, since such a handler lets a program go on after a raised one. */
      if (MODE("crash")) *(volatile int *)NULL = 0;
      if (MODE("kill")) raise(SIGKILL);
      if (MODE("exit")) exit(5);
      printf("holding\n");
      fflush(stdout);
      await_file("release");
      for (int other = 0; other < last; other++) MPI_Send(&one, 1, MPI_INT, other, 0, MPI_COMM_WORLD);
    }
  }
  if (MODE("checkpoint")) {
    printf("holding\n");
    fflush(stdout);
    while (!checkpoints) usleep(10000);
    sleep(1); /* A second delivery would come within this time. */
    printf("checkpoints %d\n", (int)checkpoints);
  }
  if (MODE("print")) printf("%s=%s\n", argument, getenv(argument) ? getenv(argument) : "");
  if (MODE("echo") && rank == 0) {
    for (int byte; (byte = getchar()) != EOF;) putchar(byte);
    fprintf(stderr, "to standard error\n");
  }
  if (MODE("reap")) {
    /* Would block for ever if the keeper were a child. */
    while (wait(NULL) > 0) continue;
    if (errno != ECHILD) return 9;
  }
  if (MODE("shell") && rank == 0 && system(argument) != 0) return 9;
  if (MODE("close")) {
    /* MPI's own descriptors go too, so it cannot finalize. */
    for (int descriptor = 3; descriptor < 1024; descriptor++) close(descriptor);
    for (int step = 0; step < 10; step++) MPI_Barrier(MPI_COMM_SELF);
    _exit(0);
  }
  MPI_Finalize();
  return MODE("status") ? atoi(argument) : 0;
}
