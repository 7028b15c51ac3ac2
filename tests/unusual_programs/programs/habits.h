// Legal habits that profilers trip over. A program runs some before MPI starts and some after, and what
// it prints must not depend on whether it is profiled.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static FILE *out;
static int rank;
static atomic_int sends, child_signals;

// Each use is a call site that the profiler has not seen.
#define SEND() (MPI_Send(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD), sends++)
#define SAY(...) (rank == 0 ? fprintf(out, __VA_ARGS__) : 0)

static void begin(void) { out = fdopen(fcntl(1, F_DUPFD, 100), "w"); }

static void start_mpi(void) {
  int provided;
  MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  SAY("%d children ended\n", child_signals);
}

static void end_mpi(void) {
  SAY("%d sends\n", sends);
  fflush(out);
  MPI_Finalize();
}

static void *in_thread(void *(*work)(void *), size_t stack_bytes) {
  pthread_t thread;
  pthread_attr_t attributes;
  void *result;
  pthread_attr_init(&attributes);
  if (stack_bytes) pthread_attr_setstacksize(&attributes, stack_bytes);
  pthread_create(&thread, &attributes, work, NULL);
  pthread_join(thread, &result);
  return result;
}

// Before MPI starts.

static void adopt_orphans(void) { prctl(PR_SET_CHILD_SUBREAPER, 1); }

static void close_standard_descriptors(void) { close(0), close(1); }

static void count_child(int signal) { child_signals++; }

static void watch_children(void) {
  sigaction(SIGCHLD, &(struct sigaction){.sa_handler = count_child, .sa_flags = SA_RESTART}, NULL);
}

static void clear_preload(void) { unsetenv("LD_PRELOAD"); }

static void take_thread_keys(void) {
  pthread_key_t key;
  for (int count = 0; count < 100; count++) pthread_key_create(&key, NULL);
}

// While it runs.

static void *send_with_cancel_pending(void *unused) {
  pthread_cancel(pthread_self());
  SEND();
  pthread_testcancel();
  return unused;
}

static void cancel_a_thread(void) {
  SAY("cancelled: %d\n", in_thread(send_with_cancel_pending, 0) == PTHREAD_CANCELED);
}

static void *send_once(void *unused) { return SEND(), unused; }

static void use_a_small_stack(void) { in_thread(send_once, PTHREAD_STACK_MIN); }

static void wait_for_all_children(void) {
  int children = 0, adopts = 0;
  if (!fork()) _exit(0);
  while (wait(NULL) > 0) children++;
  prctl(PR_GET_CHILD_SUBREAPER, &adopts);
  SAY("%d children, adopts orphans: %d\n", children, adopts);
}

static void print_much(void) {
  for (int step = 0; fcntl(1, F_GETFL) != fcntl(fileno(out), F_GETFL) && step < 30000; step++)
    printf("Flux at step %d\n", step);
  SEND();
}

static void call_while_loading(void) {
  void *library = dlopen(LOADING_LIBRARY, RTLD_NOW);
  SAY("loaded: %d\n", library != NULL);
  sends++;
  dlclose(library);
}

static void *send_while_listing(void *unused) { return SEND(), unused; }

static int on_object(struct dl_phdr_info *object, size_t size, void *unused) {
  return in_thread(send_while_listing, 0), 1;
}

static void call_while_listing_libraries(void) { dl_iterate_phdr(on_object, NULL); }

static void *mathematics;

static void *look_up(void *unused) { return dlsym(mathematics, "cos"); }

static int look_up_on_object(struct dl_phdr_info *object, size_t size, void *unused) {
  return in_thread(look_up, 0) != NULL;
}

static void look_up_while_listing_libraries(void) {
  mathematics = dlopen("libm.so.6", RTLD_NOW);
  look_up(NULL);
  SAY("found: %d\n", dl_iterate_phdr(look_up_on_object, NULL));
}

static void keep_errors_pending(void) {
  dlsym(RTLD_DEFAULT, "no_such_symbol");
  errno = EDOM;
  SEND();
  int kept = errno;
  SAY("errno %d, dlerror %d\n", kept, dlerror() != NULL);
}

static void rename_often(void) {
  char name[64];
  MPI_Comm comm;  // Open MPI 5 itself overruns the name of MPI_COMM_WORLD
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  for (int step = 0; step < 1000000; step++) {
    snprintf(name, sizeof name, "step %d of the outer loop of the solver", step);
    MPI_Comm_set_name(comm, name);
  }
  MPI_Comm_set_name(comm, "last");
  MPI_Barrier(comm);
  MPI_Comm_free(&comm);
  SEND();
}

static void call_from_a_deeply_bound_library(void) {
  void *library = dlopen(PLUGIN_LIBRARY, RTLD_LAZY | RTLD_DEEPBIND);
  sends += ((int (*)(void))dlsym(library, "send_nothing"))();
  dlclose(library);
}

static void churn_communicators(void) {
  for (int step = 0; step < 3; step++) {
    MPI_Comm alone;
    MPI_Comm_split(MPI_COMM_SELF, 0, 0, &alone);
    SEND();
    MPI_Comm_free(&alone);
  }
}

static int send_at_the_end(MPI_Comm comm, int key, void *value, void *state) {
  SAY("in MPI_Finalize: %d\n", MPI_Send(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD));
  return MPI_SUCCESS;
}

static void call_within_finalize(void) {
  int key;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, send_at_the_end, &key, NULL);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
  sends++;
}
