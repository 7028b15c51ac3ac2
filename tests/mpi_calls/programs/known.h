// Lets a program state, beside each MPI call, what a profile must say about it.
// At exit each process writes its statements to known.PID, which known.rs compares with the report.
// It also reads the clock around each call, and writes those times to clocked.PID.
#include <mpi.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { INT = sizeof(int), DOUBLE = sizeof(double), MOST_RANKS = 8 };
static int rank, ranks, left, right;

#define REQUIRE(condition) \
  do { \
    if (!(condition)) { \
      fprintf(stderr, "%s:%d: rank %d: not true: %s\n", __FILE__, __LINE__, rank, #condition); \
      _exit(1); \
    } \
  } while (0)

typedef struct Statement {
  const char *text;
  int line;
  atomic_long calls, sent, received, clocked_calls, nanoseconds;
  struct Statement *next;
} Statement;
static _Atomic(Statement *) statements;
static atomic_long messages_to[MOST_RANKS][2], accesses_to[MOST_RANKS][3];

static inline long nanoseconds_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000L + now.tv_nsec;
}

// `began` is 0 for a call that was not clocked.
static inline void add(Statement *statement, long sent, long received, long began) {
  if (began) statement->nanoseconds += nanoseconds_now() - began;
  statement->clocked_calls += began != 0;
  if (statement->calls++ == 0) statement->next = atomic_exchange(&statements, statement);
  statement->sent += sent;
  statement->received += received;
}

#define STATE_SINCE(began, text, sent, received) \
  do { \
    static Statement statement = {text, __LINE__}; \
    add(&statement, sent, received, began); \
  } while (0)

// One call on this line, of the function that `text` begins with, moves these bytes.
#define STATE(text, sent, received) STATE_SINCE(0, text, sent, received)

#define SUCCEEDS(text, sent, received, call) \
  do { \
    long call_began = nanoseconds_now(); \
    REQUIRE((call) == MPI_SUCCESS); \
    STATE_SINCE(call_began, text, sent, received); \
  } while (0)

#define COUNTS(sent, received, call) SUCCEEDS(#call, sent, received, call)
#define CALL(call) SUCCEEDS(#call, 0, 0, call)

// Like COUNTS, but built with -DLARGE it calls the function's large-count form.
#ifdef LARGE
#define MOVES(sent, received, function, ...) SUCCEEDS(#function, sent, received, function##_c(__VA_ARGS__))
typedef MPI_Count Count;
typedef MPI_Aint Displacement;
#else
#define MOVES(sent, received, function, ...) SUCCEEDS(#function, sent, received, function(__VA_ARGS__))
typedef int Count;
typedef int Displacement;
#endif

// This rank has sent one point-to-point message to a world rank.
static inline void message(int to, long bytes) {
  messages_to[to][0]++;
  messages_to[to][1] += bytes;
}

// This rank has made one one-sided access to a world rank.
static inline void accessed(int target, long sent, long received) {
  accesses_to[target][0]++;
  accesses_to[target][1] += sent;
  accesses_to[target][2] += received;
}

static inline void join_ring(MPI_Comm comm) {
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &ranks);
  REQUIRE(ranks <= MOST_RANKS);
  left = (rank + ranks - 1) % ranks;
  right = (rank + 1) % ranks;
}

#define START() \
  do { \
    CALL(MPI_Init(NULL, NULL)); \
    join_ring(MPI_COMM_WORLD); \
  } while (0)

// The lowest priority runs last, after a program's own destructors.
__attribute__((destructor(101))) static void write_statements(void) {
  char name[32];
  snprintf(name, sizeof name, "known.%d", (int)getpid());
  FILE *file = fopen(name, "w");
  snprintf(name, sizeof name, "clocked.%d", (int)getpid());
  FILE *times = fopen(name, "w");
  for (Statement *s = statements; s; s = s->next) {
    int length = strcspn(s->text, "(");
    fprintf(file, "site %.*s:%d %ld %ld %ld\n", length, s->text, s->line, s->calls, s->sent, s->received);
    fprintf(times, "site %.*s:%d %ld %ld\n", length, s->text, s->line, s->clocked_calls, s->nanoseconds);
  }
  fclose(times);
  for (int to = 0; to < ranks; to++) {
    atomic_long *m = messages_to[to], *a = accesses_to[to];
    if (m[0]) fprintf(file, "traffic %d>%d %ld %ld\n", rank, to, m[0], m[1]);
    if (a[0]) fprintf(file, "access %d>%d %ld %ld %ld\n", rank, to, a[0], a[1], a[2]);
  }
  fclose(file);
}
