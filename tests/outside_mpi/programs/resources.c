/* Uses known resources: 200 MiB touched by two threads for a while, a 30 MiB file written once and read
   twice, and 0.3 s of CPU time in each thread. With an argument it is then killed. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "burn.h"

enum { MIB = 1 << 20 };

static void *touch(void *unused) {
    char *memory = mmap(0, 100 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, 100 * MIB, MADV_NOHUGEPAGE);
    memset(memory, 1, 100 * MIB);
    BURN(0.3);
    return memory;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    pthread_t thread;
    void *theirs;
    pthread_create(&thread, 0, touch, 0);
    char *ours = touch(0);
    pthread_join(thread, &theirs);

    int file = open("data", O_RDWR | O_CREAT, 0600);
    if (write(file, ours, 30 * MIB) != 30 * MIB) return 1;
    for (int pass = 0; pass < 2; pass++)
        if (pread(file, ours, 30 * MIB, 0) != 30 * MIB) return 1;

    munmap(ours, 100 * MIB);
    munmap(theirs, 100 * MIB);
    sleep(argc > 1 ? 2 : 1);
    if (argc > 1) raise(SIGKILL);
    MPI_Finalize();
}
