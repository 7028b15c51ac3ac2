/* Makes 100 barriers, and waits for the file "second". Then it makes 100 more, works in a library, and waits
   for the file "last". It prints its process id, its stages, and how long MPI_Finalize took.
   With $MAIN_LEAVES set, a thread does all this, and the main one exits after the first stage. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

void light(double seconds);

static void stage(const char *next) {
  printf("awaiting %s\n", next);
  fflush(stdout);
  while (access(next, F_OK) != 0) usleep(10000);
}

static void *run(void *unused) {
  MPI_Init(NULL, NULL);
  printf("%d\n", (int)getpid());
  for (int step = 0; step < 100; step++) MPI_Barrier(MPI_COMM_WORLD);
  stage("second");
  for (int step = 0; step < 100; step++) MPI_Barrier(MPI_COMM_WORLD);
  light(0.05);
  stage("last");
  struct timespec began, ended;
  clock_gettime(CLOCK_MONOTONIC, &began);
  MPI_Finalize();
  clock_gettime(CLOCK_MONOTONIC, &ended);
  printf("%ld\n", (ended.tv_sec - began.tv_sec) * 1000 + (ended.tv_nsec - began.tv_nsec) / 1000000);
  exit(0);
}

int main(void) {
  pthread_t thread;
  if (!getenv("MAIN_LEAVES")) run(NULL);
  pthread_create(&thread, NULL, run, NULL);
  while (access("second", F_OK) != 0) usleep(10000);
  pthread_exit(NULL);
}
