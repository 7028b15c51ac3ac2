// Plants each part of compute, and prints what it measures of them itself.
#define _GNU_SOURCE
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "timing.h"

static char block[1 << 20];
static double work, kernel, io, threads, blocked, no_cpu;

static double system_seconds(void) {
  struct rusage usage;
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_stime.tv_sec + usage.ru_stime.tv_usec / 1e6;
}

static void run(void (*phase)(void)) {
  double wall = now(), cpu = thread_seconds(), system = system_seconds();
  phase();
  wall = now() - wall, cpu = thread_seconds() - cpu, system = system_seconds() - system;
  work += cpu - system, kernel += system, no_cpu += wall - cpu;
}

static void compute(void) { BURN(0.4); }

static void draw_numbers(void) {
  for (double until = thread_seconds() + 0.6; thread_seconds() < until;) getrandom(block, sizeof block, 0);
}

static void *doze(void *unused) { return usleep(500000), unused; }

static void compute_beside_a_rival(void) {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  sched_setaffinity(0, sizeof one, &one);
  pid_t rival = fork();
  if (rival == 0)
    for (prctl(PR_SET_PDEATHSIG, SIGKILL);;) {}
  compute();
  kill(rival, SIGKILL);
}

int main(void) {
  PRINT_TIME("before_init_s", usleep(700000));
  MPI_Init(NULL, NULL);
  run(compute);
  run(draw_numbers);
  int file = open("data", O_CREAT | O_WRONLY, 0600);
  while (io < 0.5) TIMED(io, pwrite(file, block, sizeof block, 0));
  pthread_t thread;
  pthread_create(&thread, NULL, doze, NULL);
  TIMED(threads, pthread_join(thread, NULL));
  TIMED(blocked, usleep(600000));
  run(compute_beside_a_rival);
  printf("work_s %f\nkernel_s %f\nio_s %f\n", work, kernel, io);
  printf("threads_s %f\nblocked_s %f\nno_cpu_s %f\n", threads, blocked, no_cpu);
  MPI_Finalize();
  PRINT_TIME("after_finalize_s", usleep(600000));
}
