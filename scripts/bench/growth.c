/* The nanoseconds of an MPI call as sites, open requests and threads grow. Run it on one rank, bare and
 * profiled: the differences are the profiler's cost. The fastest batch counts. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

enum { BATCHES = 100, MANY = 10000 };

static double value;
static MPI_Request requests[MANY];
static pthread_barrier_t together;

#define SEND MPI_Send(&value, 1, MPI_DOUBLE, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
#define TEN(x) x x x x x x x x x x

static void one_site(void) {
    for (int i = 0; i < MANY; i++) SEND
}

static void many_sites(void) { TEN(TEN(TEN(TEN(SEND)))) }

static void exchange(int open_at_once) {
    static double in[MANY];
    for (int done = 0; done < MANY; done += open_at_once) {
        for (int i = 0; i < open_at_once; i++) MPI_Irecv(&in[i], 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &requests[i]);
        for (int i = 0; i < open_at_once; i++) MPI_Send(&value, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
        for (int i = 0; i < open_at_once; i++) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    }
}

static void one_request(void) { exchange(1); }
static void many_requests(void) { exchange(MANY); }

static void measure(const char *name, void (*batch)(void), int calls) {
    double best = 1e9;
    for (int i = 0; i < BATCHES; i++) {
        pthread_barrier_wait(&together);
        double start = MPI_Wtime();
        batch();
        double ns = (MPI_Wtime() - start) * 1e9 / calls;
        if (ns < best) best = ns;
    }
    if (name) printf("%s %.1f\n", name, best);
}

static void *second_thread(void *unused) {
    measure(NULL, one_site, MANY);
    return unused;
}

int main(int argc, char **argv) {
    int threads = argc > 1 && !strcmp(argv[1], "threads") ? 2 : 1, provided;
    MPI_Init_thread(&argc, &argv, threads > 1 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
    pthread_barrier_init(&together, NULL, threads);
    if (threads > 1) {
        pthread_t second;
        pthread_create(&second, NULL, second_thread, NULL);
        measure("two_threads", one_site, MANY);
        pthread_join(second, NULL);
    } else {
        measure("one_site", one_site, MANY);
        measure("10000_sites", many_sites, MANY);
        measure("one_request", one_request, 3 * MANY);
        measure("10000_requests", many_requests, 3 * MANY);
    }
    return MPI_Finalize();
}
