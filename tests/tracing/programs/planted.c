/* Two ranks in the pattern that the argument names. */
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "mprof.h"

static int rank;
static char data[4 << 20];

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static void ping_pong(int tag, int bytes) {
    char own[1024] = {0};
    if (rank == 0) MPI_Send(own, bytes, MPI_CHAR, 1, tag, MPI_COMM_WORLD);
    MPI_Recv(own, sizeof own, MPI_CHAR, 1 - rank, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(own, bytes, MPI_CHAR, 0, tag, MPI_COMM_WORLD);
}

/* Each rank is late in turn, and prints when it entered each call. */
static void waits(void) {
    int value = 0, sum;
    double entered[3];
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) usleep(200000);
    entered[0] = now();
    if (rank == 0) MPI_Send(data, 8, MPI_CHAR, 1, 0, MPI_COMM_WORLD);
    if (rank == 1) MPI_Recv(data, 8, MPI_CHAR, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) usleep(300000);
    entered[1] = now();
    if (rank == 0) MPI_Ssend(data, sizeof data, MPI_CHAR, 1, 0, MPI_COMM_WORLD);
    if (rank == 1) MPI_Recv(data, sizeof data, MPI_CHAR, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 0) usleep(400000);
    entered[2] = now();
    MPI_Allreduce(&value, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("%.9f %.9f %.9f %d\n", entered[0], entered[1], entered[2], rank);
}

static void *talk(void *tag) {
    for (int turn = 0; turn < 20; turn++) ping_pong((int)(long)tag, turn);
    return NULL;
}

int main(int argc, char **argv) {
    const char *what = argv[1];
    int provided, is_done = 0, count = argc > 2 ? atoi(argv[2]) : 0;
    MPI_Request request;
    MPI_Init_thread(&argc, &argv, strcmp(what, "threads") ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (!strcmp(what, "waits")) {
        waits();
    } else if (!strcmp(what, "ping-pong")) {
        for (int turn = 0; turn < count; turn++) ping_pong(0, turn % 1000);
    } else if (!strcmp(what, "backlog")) {
        /* Rank 0 stays five messages ahead, so at any moment some are under way. */
        mprof_begin("all");
        for (int turn = 0; turn < count + 5; turn++) {
            if (rank == 0 && turn < count) MPI_Send(data, turn, MPI_CHAR, 1, 0, MPI_COMM_WORLD);
            if (rank == 1 && turn >= 5) MPI_Recv(data, count, MPI_CHAR, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            MPI_Barrier(MPI_COMM_WORLD);
            usleep(10000);
        }
        mprof_end("all");
    } else if (!strcmp(what, "threads")) {
        pthread_t other;
        pthread_create(&other, NULL, talk, (void *)1);
        talk(NULL);
        pthread_join(other, NULL);
    } else if (!strcmp(what, "bridge")) {
        MPI_Comm bridge;
        MPI_Intercomm_create(MPI_COMM_SELF, 0, MPI_COMM_WORLD, 1 - rank, 7, &bridge);
        if (rank == 0) MPI_Send(data, 555, MPI_CHAR, 0, 8, bridge);
        if (rank == 1) MPI_Recv(data, 999, MPI_CHAR, 0, 8, bridge, MPI_STATUS_IGNORE);
        MPI_Bcast(data, 4, MPI_CHAR, rank == 1 ? MPI_ROOT : 0, bridge);
    } else if (!strcmp(what, "polls")) {
        for (int turn = 0; turn < count; turn++) MPI_Iprobe(0, 0, MPI_COMM_WORLD, &is_done, MPI_STATUS_IGNORE);
    } else if (!strcmp(what, "killed")) {
        /* Rank 0 blocks, rank 1 polls, and then both die. */
        struct sigevent death = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
        struct itimerspec soon = {.it_value = {1, 0}};
        timer_t timer;
        mprof_begin("doomed");
        ping_pong(0, 8);
        timer_create(CLOCK_MONOTONIC, &death, &timer);
        timer_settime(timer, 0, &soon, NULL);
        if (rank == 0) MPI_Recv(data, 8, MPI_CHAR, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Irecv(data, 8, MPI_CHAR, 0, 0, MPI_COMM_WORLD, &request);
        while (!is_done) MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
    }
    MPI_Finalize();
    return 0;
}
