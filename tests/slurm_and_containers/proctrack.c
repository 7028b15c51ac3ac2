/* Makes Slurm signal and end a step as proctrack/cgroup does, on a machine whose control groups are not ours.
 * It is linked against proctrack/linuxproc, in which Slurm finds every symbol that is not defined here. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <unistd.h>

const char plugin_type[] = "proctrack/sandbox";

int proctrack_p_get_pids(uint64_t step, pid_t **pids, int *count);
void slurm_xfree(void **memory);

enum { MOST_TASKS = 512 }; /* Slurm's MaxTasksPerNode */
static pid_t tasks[MOST_TASKS];
static int task_count;

/* Orphans stay below slurmstepd, as they would stay in its control group. */
int proctrack_p_create(void *step) {
  int (*create)(void *) = dlsym(RTLD_NEXT, "proctrack_p_create");
  return prctl(PR_SET_CHILD_SUBREAPER, 1) || create(step);
}

int proctrack_p_add(void *step, pid_t task) {
  int (*add)(void *, pid_t) = dlsym(RTLD_NEXT, "proctrack_p_add");
  if (task_count < MOST_TASKS) tasks[task_count++] = task;
  return add(step, task);
}

static int is_task(pid_t process) {
  for (int task = 0; task < task_count; task++)
    if (tasks[task] == process) return 1;
  return 0;
}

/* SIGKILL reaches the whole step, and other signals only its tasks. Returns how many processes it has. */
static int signal_step(uint64_t step, int signal) {
  pid_t *pids = NULL;
  int count = 0;
  /* A step's id is its slurmstepd. Below 0 or 1 would lie the whole sandbox. */
  if (step > 1) proctrack_p_get_pids(step, &pids, &count);
  for (int at = 0; at < count; at++)
    if (signal == SIGKILL || is_task(pids[at])) kill(pids[at], signal);
  slurm_xfree((void **)&pids);
  return count;
}

int proctrack_p_signal(uint64_t step, int signal) {
  signal_step(step, signal);
  return 0;
}

int proctrack_p_wait(uint64_t step) {
  while (signal_step(step, SIGKILL) > 0) sleep(1);
  return 0;
}
