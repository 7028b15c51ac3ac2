// faults NAME [cured]: spends about a second on one fault or, when cured, on plain work.
#define _GNU_SOURCE
#include <fcntl.h>
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../../compute_parts/programs/timing.h"

#define REPEAT(times)                                                  \
  for (double until = thread_seconds() + 1; thread_seconds() < until;) \
    for (int turn = 0; turn < times; turn++)

enum { SIDE = 128, BYTES = 1 << 24 };
static double a[SIDE * SIDE], c[SIDE * SIDE];
char block[BYTES];
static int rank, is_cured;
void dgemm_(char *, char *, int *, int *, int *, double *, double *, int *, double *, int *, double *, double *, int *);

static void tiny_writes(void) {
  int file = open("data", O_CREAT | O_WRONLY, 0600);
  if (rank == 0) REPEAT(1000) pwrite(file, block, 8, 0); // tiny_writes
}

static void many_files(void) {
  REPEAT(100) close(open("data", O_CREAT | O_WRONLY, 0600)); // many_files
}

static void text(void) {
  FILE *stream = fopen("/dev/null", "w");
  REPEAT(1000) fprintf(stream, "%.15g\n", turn / 7.0); // text
}

static void copies(void) {
  REPEAT(5) memmove(block + 8, block, BYTES - 8); // copies
}

static void pages(void) {
  REPEAT(1) {
    volatile char *fresh = mmap(NULL, BYTES, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)fresh, BYTES, MADV_NOHUGEPAGE);
    for (int at = 0; at < BYTES; at += 4096) fresh[at] = 1; // pages
    munmap((void *)fresh, BYTES);
  }
}

static void naps(void) {
  for (int nap = 0; nap < 10; nap++) usleep(100000); // naps
}

static void late_naps(void) {
  BURN(0.8);
  naps();
}

static void products(void) {
  int side = SIDE;
  double one = 1;
  REPEAT(5) dgemm_("N", "N", &side, &side, &side, &one, a, &side, a, &side, &one, c, &side); // products
}

static void stencil(void) {
  REPEAT(50) for (int at = 1; at < SIDE * SIDE; at++) c[at] = 0.5 * (a[at] + c[at - 1]); // stencil
}

static void serial(void) {
  if (!is_cured) BURN(1.5); // serial
#pragma omp parallel num_threads(2)
  BURN(is_cured ? 0.5 : 0.05);
}

static void lock(void) {
#pragma omp parallel num_threads(4)
  if (is_cured) {
    usleep(500000);
  } else {
#pragma omp critical
    usleep(500000);
  }
}

static void hoard(void) {
  for (char *more; (more = malloc(BYTES)); usleep(30000)) memset(more, 1, BYTES); // hoard
  usleep(300000);
  abort();
}

#define FAULT(name, has_own_cure) {#name, name, has_own_cure}
static const struct { const char *name; void (*run)(void); int has_own_cure; } faults[] = {
    FAULT(tiny_writes, 0), FAULT(many_files, 0), FAULT(text, 0),    FAULT(copies, 0), FAULT(pages, 0), FAULT(naps, 0),
    FAULT(late_naps, 0),   FAULT(products, 1),   FAULT(stencil, 1), FAULT(serial, 1), FAULT(lock, 1),  FAULT(hoard, 0),
};

int main(int argc, char **argv) {
  int provided;
  is_cured = argc > 2;
  if (!strcmp(argv[1], "early") && !is_cured) sleep(3);
  MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (size_t at = 0; at < sizeof faults / sizeof *faults; at++) {
    if (strcmp(argv[1], faults[at].name)) continue;
    if (is_cured && !faults[at].has_own_cure) {
      BURN(1);
    } else {
      faults[at].run();
    }
  }
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
  return !strcmp(argv[1], "fail");
}
