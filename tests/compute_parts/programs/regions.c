// Parallel regions of two threads. Each thread times its own work, which is sleep, so a busy machine changes little.
// For each region it prints the time, and the idle time of both threads.
#include <mpi.h>
#include <omp.h>
#include <unistd.h>

#include "timing.h"

static double worked[2], began, all_worked;

static void work(double seconds) { TIMED(worked[omp_get_thread_num()], usleep(1e6 * seconds)); }

static void begin(void) { worked[0] = worked[1] = 0, began = now(); }

static void end(const char *name) {
  double time = now() - began;
  printf("%s.time %f\n%s.idle %f\n", name, time, name, 2 * time - worked[0] - worked[1]);
  all_worked += worked[0] + worked[1];
}

int main(void) {
  int provided;
  MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
  double start = now(), serial = 0;
  begin();
  for (int run = 0; run < 3; run++) {
#pragma omp parallel // uneven
    work(omp_get_thread_num() ? 0.15 : 0.05);
  }
  end("uneven");

  TIMED(serial, usleep(400000));
  begin();
#pragma omp parallel for schedule(dynamic) // dynamic
  for (int step = 0; step < 3; step++) work(0.15);
  end("dynamic");

  begin();
#pragma omp parallel // tasks
#pragma omp single
  for (int task = 0; task < 5; task++) {
#pragma omp task
    work(0.1);
  }
  end("tasks");

  begin();
#pragma omp parallel // barriers
  for (int turn = 0; turn < 2; turn++) {
#pragma omp for schedule(guided) nowait
    for (int step = 0; step < 2; step++) work(0.001);
    if (omp_get_thread_num() == turn) work(0.2);
#pragma omp barrier
  }
  end("barriers");

  begin();
#pragma omp parallel // critical
  {
#pragma omp critical
    work(0.2);
  }
  end("critical");
  printf("serial %f\nhybrid %f\n", serial, (all_worked + serial) / 2 / (now() - start));
  return MPI_Finalize();
}
