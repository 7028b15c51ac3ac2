// Plants long sleeps in one pattern of communication: planted PATTERN [BYTES].
// Every pattern has STEPS steps, and a rank that is late in a step is so by DELAY_MS.
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { STEPS = 4, DELAY_MS = 600 };
static int rank, size, left, right, bytes = 8;
static char *out, *in;
#define WORLD MPI_COMM_WORLD

static void delay_if(int late) {
  struct timespec time = {0, DELAY_MS * 1000000L};
  while (late && nanosleep(&time, &time)) {}
}

static void reduce_late(int late) {
  char flag = 0;
  MPI_Bcast(&flag, 1, MPI_CHAR, 0, MPI_COMM_SELF); // before the delay
  delay_if(late);
  MPI_Allreduce(out, in, bytes, MPI_BYTE, MPI_BOR, WORLD); // the reduction
}

static void collective(int step) { reduce_late(rank == 2); }
static void in_turn(int step) { reduce_late(rank == step % size); }

static void upper_half(int step) { reduce_late(rank >= size / 2); }

static void barriers(int step) {
  delay_if(rank == step % size);
  MPI_Barrier(WORLD); // the barrier after the delay
  for (int i = 0; i < 3; i++) MPI_Barrier(WORLD);
}

static void in_phases(int step) {
  if (step < STEPS / 2) {
    reduce_late(rank == 1);
  } else {
    delay_if(rank == 3);
    MPI_Barrier(WORLD);
  }
}

static void broadcast(int step) {
  delay_if(rank == 1);
  MPI_Bcast(out, bytes, MPI_BYTE, 1, WORLD); // the broadcast
}

static void blocking(int step) {
  delay_if(rank == 0);
  if (rank == 0) MPI_Send(out, bytes, MPI_BYTE, 1, 0, WORLD);
  if (rank == 1) MPI_Recv(in, bytes, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE); // the receive
}

static void exchange(int late) {
  MPI_Request requests[2];
  delay_if(late);
  MPI_Irecv(in, bytes, MPI_BYTE, left, 0, WORLD, &requests[0]);
  MPI_Isend(out, bytes, MPI_BYTE, right, 0, WORLD, &requests[1]);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE); // the completion
}

static void nonblocking(int step) { exchange(rank == 1); }
static void healthy(int step) { exchange(1); }

static void polling(int step) {
  MPI_Request request;
  delay_if(rank == 0);
  if (rank == 0) MPI_Send(out, bytes, MPI_BYTE, 1, 0, WORLD);
  if (rank != 1) return;
  MPI_Irecv(in, bytes, MPI_BYTE, 0, 0, WORLD, &request);
  for (int done = 0; !done;) MPI_Test(&request, &done, MPI_STATUS_IGNORE); // the poll
}

// Each rank passes on what it got from the one before, so only rank 1 ever waits for rank 0 itself.
static void chain(int step) {
  delay_if(rank == 0);
  if (rank > 0) MPI_Recv(in, bytes, MPI_BYTE, left, 0, WORLD, MPI_STATUS_IGNORE); // the link
  if (rank < size - 1) MPI_Send(out, bytes, MPI_BYTE, right, 0, WORLD);
}

// Both ranks have the same work, but rank 1 cannot begin before rank 0 has ended.
static void one_after_another(int step) {
  if (rank == 1) MPI_Recv(in, bytes, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE); // the hand-over
  delay_if(1);
  if (rank == 0) MPI_Send(out, bytes, MPI_BYTE, 1, 0, WORLD); // the late send
  MPI_Barrier(WORLD);
}

// Rank 0 serves the others one by one.
static void funnel(int step) {
  if (rank > 0) MPI_Ssend(out, bytes, MPI_BYTE, 0, 0, WORLD);
  delay_if(rank == 0);
  for (int from = 1; rank == 0 && from < size; from++)
    MPI_Recv(in, bytes, MPI_BYTE, from, 0, WORLD, MPI_STATUS_IGNORE);
}

static void small_messages(int step) {
  for (int i = 0; i < 50000; i++)
    MPI_Sendrecv(out, 8, MPI_BYTE, 0, 0, in, 8, MPI_BYTE, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE); // tiny
}

// Rank 1 rewrites one block for half a delay, however fast the disk is.
static void one_writer(int step) {
  if (rank == 1) {
    MPI_File file;
    MPI_File_open(MPI_COMM_SELF, "written", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    for (double end = MPI_Wtime() + DELAY_MS / 2000.0; MPI_Wtime() < end;)
      MPI_File_write_at(file, 0, out, bytes, MPI_BYTE, MPI_STATUS_IGNORE); // the write
    MPI_File_close(&file);
  }
  MPI_Barrier(WORLD);
}

static void leaks(int step) {
  MPI_Comm copy;
  MPI_Datatype pair;
  MPI_Request request;
  MPI_Comm_dup(WORLD, &copy);
  MPI_Type_contiguous(2, MPI_INT, &pair);
  MPI_Type_commit(&pair);
  MPI_Isend(out, 1, MPI_BYTE, rank, 0, WORLD, &request);
  MPI_Recv(in, 1, MPI_BYTE, rank, 0, WORLD, MPI_STATUS_IGNORE);
  if (rank == 1) return;
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Type_free(&pair);
  MPI_Comm_free(&copy);
}

#define PATTERN(name) {#name, name}
static const struct {
  const char *name;
  void (*step)(int);
} patterns[] = {
    PATTERN(collective), PATTERN(in_turn),        PATTERN(in_phases), PATTERN(broadcast), PATTERN(blocking),
    PATTERN(nonblocking), PATTERN(healthy),       PATTERN(polling),   PATTERN(chain),     PATTERN(funnel),
    PATTERN(one_after_another), PATTERN(small_messages), PATTERN(leaks), PATTERN(upper_half),
    PATTERN(barriers), PATTERN(one_writer), {0},
};

int main(int argc, char **argv) {
  int chosen = 0;
  while (patterns[chosen].name && strcmp(patterns[chosen].name, argv[1])) chosen++;
  if (!patterns[chosen].name) return 2;
  if (argc > 2) bytes = atoi(argv[2]);
  out = memset(malloc(bytes), 1, bytes);
  in = memset(malloc(bytes), 1, bytes);

  MPI_Init(&argc, &argv);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &size);
  left = (rank + size - 1) % size;
  right = (rank + 1) % size;
  for (int step = 0; step < STEPS; step++) patterns[chosen].step(step);
  MPI_Finalize();
}
