// Uses files and waits in ways that a careless wrapper would break. It exits with 0 if all went as without one.
#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static int handlers_file, ends[2];
static volatile sig_atomic_t handled, cleaned;
static sigjmp_buf way_out;

static int create(const char *name) { return open(name, O_CREAT | O_WRONLY | O_APPEND, 0600); }

static void alarms(void (*handler)(int), long microseconds, int repeats) {
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART}, NULL);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, repeats * microseconds}, {0, microseconds}}, NULL);
}

static void keeps_errno(void) {
  struct stat facts;
  errno = EDOM;
  int file = create("errno");
  assert(write(file, "x", 1) == 1 && fstat(file, &facts) == 0 && close(file) == 0 && errno == EDOM);
  assert(write(file, "x", 1) == -1 && errno == EBADF);
  assert(open("absent", O_RDONLY) == -1 && errno == ENOENT);
  const char *volatile nothing = NULL;
  assert(stat(nothing, &facts) == -1 && errno == EFAULT);
}

static void log_signal(int number) {
  (void)number;
  handled += write(handlers_file, "s", 1);
}

static void writes_in_handlers(void) {
  char name[32];
  handlers_file = create("handler");
  alarms(log_signal, 100, 1);
  for (int step = 0; step < 1000; step++) {
    sprintf(name, "step%d", step);
    int file = create(name);
    assert(write(file, "x", 1) == 1 && close(file) == 0);
  }
  alarms(SIG_IGN, 0, 0);
  printf("handled %d\n", handled);
}

static void jump(int number) { siglongjmp(way_out, number); }

static void jumps_out_of_a_read(void) {
  char byte;
  if (sigsetjmp(way_out, 1) == 0) {
    alarms(jump, 20000, 0);
    assert(read(ends[0], &byte, 1) == 99);
  }
}

static void clean(void *unused) { cleaned = !unused; }

static void *read_for_ever(void *unused) {
  char byte;
  pthread_cleanup_push(clean, NULL);
  assert(read(ends[0], &byte, 1) == 99);
  pthread_cleanup_pop(0);
  return unused;
}

static void cancels_a_reader(useconds_t delay) {
  pthread_t thread;
  void *result;
  cleaned = 0;
  pthread_create(&thread, NULL, read_for_ever, NULL);
  if (delay) usleep(delay);
  pthread_cancel(thread), pthread_join(thread, &result);
  assert(result == PTHREAD_CANCELED && cleaned);
}

static void writes_in_children(void) {
  int file = create("family"), status;
  if (fork() == 0) _exit(write(file, "child", 5) != 5);
  assert(wait(&status) > 0 && status == 0);
  if (vfork() == 0) dup2(ends[1], file), _exit(0);
  assert(wait(&status) > 0 && write(file, "parent", 6) == 6);
}

int main(void) {
  sigset_t alarm;
  sigemptyset(&alarm), sigaddset(&alarm, SIGALRM);
  // MPI's threads inherit the mask, so this thread gets all alarms.
  pthread_sigmask(SIG_BLOCK, &alarm, NULL), MPI_Init(NULL, NULL), pthread_sigmask(SIG_UNBLOCK, &alarm, NULL);
  assert(pipe(ends) == 0);
  keeps_errno(), writes_in_handlers(), jumps_out_of_a_read();
  cancels_a_reader(0), cancels_a_reader(50000);
  writes_in_children();
  assert(write(create("last"), "end", 3) == 3);
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
