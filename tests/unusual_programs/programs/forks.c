// One thread keeps asking the loader, while the other forks children that load a library.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static atomic_int is_done;

static void *ask(void *unused) {
  void *library = dlopen("libm.so.6", RTLD_NOW);
  while (!is_done) dlsym(library, "cos"), dlsym(RTLD_DEFAULT, "MPI_Session_init");
  return unused;
}

int main(void) {
  pthread_t thread;
  int hung = 0, status;
  dlopen("libm.so.6", RTLD_NOW);
  pthread_create(&thread, NULL, ask, NULL);
  for (int child = 0; child < 100 && !hung; child++) {
    if (!fork()) alarm(20), _exit(!dlopen("libresolv.so.2", RTLD_NOW));
    wait(&status);
    hung += status != 0;
  }
  is_done = 1;
  pthread_join(thread, NULL);
  printf("%d hung\n", hung);
  MPI_Init(NULL, NULL);
  return MPI_Finalize();
}
