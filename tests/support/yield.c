// Linked into programs for Debian's MPICH, which polls UCX without ever yielding. With more ranks than
// cores, each message would otherwise cost a whole time slice.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sched.h>

unsigned ucp_worker_progress(void *worker) {
  static __thread unsigned (*progress)(void *);
  static __thread unsigned idle;
  if (!progress) progress = dlsym(RTLD_NEXT, "ucp_worker_progress");
  unsigned events = progress(worker);
  idle = events ? 0 : idle + 1;
  if (idle % 16 == 15) sched_yield();
  return events;
}
