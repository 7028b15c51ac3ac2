// Prints what first calls, each in a new thread, take from the program: bytes of its stack, and calls of malloc.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <mpi.h>
#include <mprof.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t);
static __thread int allocations;
void *malloc(size_t size) { return allocations++, __libc_malloc(size); }
void *calloc(size_t count, size_t size) { return allocations++, __libc_calloc(count, size); }
void *realloc(void *old, size_t size) { return allocations++, __libc_realloc(old, size); }
int posix_memalign(void **place, size_t alignment, size_t size) {
  return allocations++, !(*place = __libc_memalign(alignment, size));
}

static int (*in_plugin)(void);

static void send_here(void) { MPI_Send(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD); }
static void send_in_plugin(void) { in_plugin(); }
static void enter_region(void) { mprof_begin("first"), mprof_end("first"); }
static void rename_world(void) { MPI_Comm_set_name(MPI_COMM_WORLD, "all"); }

static void write_a_file(void) { write(creat("first", 0600), "x", 1); }
static void doze(void) { usleep(1); }

static void wait_for_many(void) {
  static MPI_Request requests[100];
  for (int index = 0; index < 100; index++) requests[index] = MPI_REQUEST_NULL;
  MPI_Waitall(100, requests, MPI_STATUSES_IGNORE);
}

static void split(void) {
  MPI_Comm alone;
  MPI_Comm_split(MPI_COMM_SELF, 0, 0, &alone);
  MPI_Comm_free(&alone);
}

enum { STACK_BYTES = 1 << 18, PAINT = 0xa5 };
static _Alignas(4096) unsigned char stack[STACK_BYTES];
static long stack_used, allocated;

static void *measure(void *work) {
  unsigned char *top = __builtin_frame_address(0), *deepest = stack;
  ((void (*)(void))work)();
  allocated = allocations;
  while (*deepest == PAINT) deepest++;
  stack_used = top - deepest;
  return NULL;
}

static void try(const char *name, void (*work)(void)) {
  pthread_t thread;
  pthread_attr_t attributes;
  memset(stack, PAINT, sizeof stack);
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, stack, sizeof stack);
  pthread_create(&thread, &attributes, measure, work);
  pthread_join(thread, NULL);
  printf("%s %ld %ld\n", name, stack_used, allocated);
}

int main(int argc, char **argv) {
  int provided;
  MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
  in_plugin = dlsym(dlopen(argv[1], RTLD_NOW), "send_nothing");
  try("send", send_here);
  try("plugin", send_in_plugin);
  try("region", enter_region);
  try("rename", rename_world);
  try("wait", wait_for_many);
  try("split", split);
  try("file", write_a_file);
  try("sleep", doze);
  return MPI_Finalize();
}
