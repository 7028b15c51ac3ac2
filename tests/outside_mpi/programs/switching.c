/* Gives its CPU to a child very often, first with no work and then with some. At last it works in peace. */
#define _GNU_SOURCE
#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

static volatile double value = 1;
static int ends[2];

static double cpu_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec + 1e-9 * now.tv_nsec;
}

static void take_turns(void) {
    char token = 0;
    if (write(ends[0], &token, 1) != 1 || read(ends[0], &token, 1) != 1) abort();
}

__attribute__((noinline)) void interrupted(void) {
    for (int step = 0; step < 10000; step++) value *= 1.0000001;
}

__attribute__((noinline)) void in_peace(void) {
    for (int step = 0; step < 1000000; step++) value *= 0.9999999;
}

__attribute__((noinline)) void touch(int pages) {
    for (long page = 0, bytes = sysconf(_SC_PAGESIZE); page < pages; page++) {
        volatile char *fresh = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        *fresh = 1;
        munmap((void *)fresh, bytes);
    }
}

int main(int argc, char **argv) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    if (sched_setaffinity(0, sizeof one, &one) || socketpair(AF_UNIX, SOCK_STREAM, 0, ends)) abort();
    if (fork() == 0) {
        close(ends[0]);
        for (char token; read(ends[1], &token, 1) == 1 && write(ends[1], &token, 1) == 1;) {}
        _exit(0);
    }

    MPI_Init(&argc, &argv);
    usleep(200000);
    touch(10000);
    for (int turn = 0; turn < 600000 || cpu_seconds() < 2.5; turn++) take_turns();
    touch(40000);
    for (double spent = 0; spent < 8; take_turns()) {
        double start = cpu_seconds();
        interrupted();
        spent += cpu_seconds() - start;
    }
    sleep(3);
    for (double end = cpu_seconds() + 1; cpu_seconds() < end;) in_peace();
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    FILE *stated = fopen("user_s", "w");
    fprintf(stated, "%f", usage.ru_utime.tv_sec + 1e-6 * usage.ru_utime.tv_usec);
    fclose(stated);
    MPI_Finalize();
}
