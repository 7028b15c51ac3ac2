// Waits in each way once, and prints for how long. With an argument, it stays in a lock or in a file for good.
#define _GNU_SOURCE
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include "timing.h"

pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t ready = PTHREAD_COND_INITIALIZER;
static atomic_int is_held;
static int ends[2];

static void *partner(void *for_good) {
  pthread_mutex_lock(&table_lock);
  is_held = 1;
  usleep(for_good ? -1 : 300000);
  pthread_mutex_unlock(&table_lock);
  while (is_held) usleep(1000);
  pthread_mutex_lock(&table_lock);
  usleep(200000);
  pthread_cond_signal(&ready);
  pthread_mutex_unlock(&table_lock);
  usleep(200000);
  if (write(ends[1], "x", 1) != 1) abort();
  return usleep(200000), NULL;
}

__attribute__((noinline)) static void take_fresh_memory(size_t pages) {
  volatile char *memory = mmap(NULL, pages << 12, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise((void *)memory, pages << 12, MADV_NOHUGEPAGE);
  for (size_t page = 0; page < pages; page++) memory[page << 12] = 1; // touches
  munmap((void *)memory, pages << 12);
}

int main(int argc, char **argv) {
  pthread_t thread;
  int rank;
  char byte;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 1) {
    flock(open("guarded", O_CREAT | O_RDWR, 0600), LOCK_EX);
    flock(open("guarded", O_RDWR), LOCK_EX); // in a file
  }
  if (pipe(ends) || pthread_create(&thread, NULL, partner, argv[1])) abort();
  while (!is_held) {}
  PRINT_TIME("pthread_mutex_lock", pthread_mutex_lock(&table_lock));
  is_held = 0;
  PRINT_TIME("pthread_cond_wait", pthread_cond_wait(&ready, &table_lock));
  PRINT_TIME("read", byte = read(ends[0], &byte, 1));
  PRINT_TIME("pthread_join", pthread_join(thread, NULL));
  PRINT_TIME("nanosleep", nanosleep(&(struct timespec){0, 200000000}, NULL));
  PRINT_TIME("system", byte = system("sleep 0.2"));
  for (int round = 0; round < 100; round++) take_fresh_memory(2000);
  return MPI_Finalize();
}
