// MPI_THREAD_MULTIPLE: threads that call at once, hand requests to each other, and live for one call.
#include <pthread.h>

#include "known.h"

enum { THREADS = 4, MESSAGES = 2000, HANDED = 50, SHORT_LIVED = 3000, ROOM = 64 };
static int out[ROOM], in[THREADS][HANDED][ROOM];
static MPI_Request handed[THREADS][HANDED];

static void in_threads(void *(*work)(void *)) {
  pthread_t threads[THREADS];
  for (long i = 0; i < THREADS; i++) REQUIRE(pthread_create(&threads[i], NULL, work, (void *)i) == 0);
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
}

// Each thread has a size of its own, so a request taken for another thread's would show.
static void *to_self(void *argument) {
  int me = (long)argument, count = me + 1;
  for (int i = 0; i < MESSAGES; i++) {
    MPI_Request request;
    COUNTS(0, count * INT, MPI_Irecv(in[me][0], ROOM, MPI_INT, rank, me, MPI_COMM_WORLD, &request));
    COUNTS(count * INT, 0, MPI_Send(out, count, MPI_INT, rank, me, MPI_COMM_WORLD));
    message(rank, count * INT);
    CALL(MPI_Wait(&request, MPI_STATUS_IGNORE));
  }
  return NULL;
}

static void *begin(void *argument) {
  int me = (long)argument;
  for (int i = 0; i < HANDED; i++)
    COUNTS(0, i * INT, MPI_Irecv(in[me][i], ROOM, MPI_INT, left, 10 + me, MPI_COMM_WORLD, &handed[me][i]));
  return NULL;
}

// Completes what a thread that has since ended began. The threads wait side by side for the main one.
static void *complete(void *argument) {
  int other = ((long)argument + 1) % THREADS;
  for (int i = 0; i < HANDED; i++) CALL(MPI_Wait(&handed[other][i], MPI_STATUS_IGNORE));
  return NULL;
}

static void *send_late(void *argument) {
  usleep(300 * 1000);
  for (int i = 0; i < THREADS * HANDED; i++) {
    int count = i % HANDED;
    COUNTS(count * INT, 0, MPI_Send(out, count, MPI_INT, right, 10 + i / HANDED, MPI_COMM_WORLD));
    message(right, count * INT);
  }
  return NULL;
}

static void *one_call(void *argument) {
  int me = (long)argument, data = 0;
  COUNTS(INT, INT, MPI_Sendrecv_replace(&data, 1, MPI_INT, rank, me, rank, me, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
  message(rank, INT);
  return NULL;
}

int main(void) {
  int provided;
  CALL(MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided));
  REQUIRE(provided == MPI_THREAD_MULTIPLE);
  join_ring(MPI_COMM_WORLD);

  in_threads(to_self);
  in_threads(begin);
  pthread_t sender;
  pthread_create(&sender, NULL, send_late, NULL);
  in_threads(complete);
  pthread_join(sender, NULL);
  for (int i = 0; i < SHORT_LIVED / THREADS; i++) in_threads(one_call);
  CALL(MPI_Finalize());
}
