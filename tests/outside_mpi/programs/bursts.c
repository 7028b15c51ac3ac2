/* Touches much fresh memory in short bursts, and a little in between. */
#include <mpi.h>
#include <sys/mman.h>
#include <unistd.h>

/* Each page has a mapping of its own, so that no huge page takes the place of many. */
#define TOUCH(pages)                                                                                            \
    for (long page = 0, bytes = sysconf(_SC_PAGESIZE); page < pages; page++) {                                  \
        volatile char *fresh = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);   \
        *fresh = 1;                                                                                             \
        munmap((void *)fresh, bytes);                                                                           \
    }

__attribute__((noinline)) void burst(void) { TOUCH(30000) }

__attribute__((noinline)) void trickle(void) { TOUCH(50) }

/* The kernel treats the events of a thread that keeps its CPU differently from those of one that sleeps. */
static void idle(int keeps_cpu, double seconds) {
    if (!keeps_cpu) usleep(1e6 * seconds);
    for (double end = MPI_Wtime() + seconds; keeps_cpu && MPI_Wtime() < end;) {}
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    usleep(300000);
    for (int round = 0;; round++) {
        burst();
        if (round == 4) break;
        idle(round > 0, 0.4);
        for (int step = 0; step < 20; step++) trickle(), idle(round > 0, 0.02);
        idle(round > 0, 0.4);
    }
    MPI_Finalize();
}
