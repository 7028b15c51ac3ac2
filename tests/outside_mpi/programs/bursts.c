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

__attribute__((noinline)) void trickle(void) { TOUCH(1000) }

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    usleep(300000);
    for (int round = 0; round < 4; round++) {
        burst();
        usleep(400000);
        trickle();
        usleep(200000);
    }
    burst();
    MPI_Finalize();
}
