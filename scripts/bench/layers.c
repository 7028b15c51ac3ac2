/* The nanoseconds that mprof adds to calls on files, to locks and to parallel regions.
 *
 * mprof wraps these where the program imports them, so dlsym still gives the bare function. Short batches of each
 * alternate, and the fastest counts.   mpicc -O2 -fopenmp -fno-builtin layers.c -o layers */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

enum { BATCHES = 200, STEPS = 500 };

void GOMP_parallel(void (*)(void *), void *, unsigned, unsigned);

static void nothing(void *unused) { (void)unused; }

/* `call` uses `chosen` for `function`. */
#define MEASURE(name, function, call)                                                      \
    do {                                                                                   \
        __typeof__(function) *volatile both[2] = {dlsym(RTLD_DEFAULT, #function), function}; \
        double best[2] = {1e9, 1e9};                                                       \
        for (int batch = 0; batch < 2 * BATCHES; batch++) {                                \
            __typeof__(function) *chosen = both[batch % 2];                                \
            double start = MPI_Wtime();                                                    \
            for (int step = 0; step < STEPS; step++) call;                                 \
            double ns = (MPI_Wtime() - start) * 1e9 / STEPS;                               \
            if (ns < best[batch % 2]) best[batch % 2] = ns;                                \
        }                                                                                  \
        printf("%-12s bare_ns %.1f added_ns %.1f\n", name, best[0], best[1] - best[0]);    \
    } while (0)

int main(void) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static char block[8];
    int provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    int file = open("/dev/null", O_WRONLY);
    FILE *stream = fopen("/dev/null", "w");
    MEASURE("write", write, chosen(file, block, sizeof block));
    MEASURE("fwrite", fwrite, chosen(block, sizeof block, 1, stream));
    MEASURE("fputc", fputc, chosen('x', stream));
    MEASURE("free_lock", pthread_mutex_lock, (chosen(&mutex), pthread_mutex_unlock(&mutex)));
    MEASURE("region_of_1", GOMP_parallel, chosen(nothing, NULL, 1, 0));
    MEASURE("region_of_2", GOMP_parallel, chosen(nothing, NULL, 2, 0));
    return MPI_Finalize();
}
