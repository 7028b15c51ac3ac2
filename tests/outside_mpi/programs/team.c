/* A thread for each argument, which gives its seconds of work. Built with or without OpenMP. */
#include <mpi.h>
#include <pthread.h>
#include <stdlib.h>

#include "burn.h"

static pthread_barrier_t done;

__attribute__((noinline)) void work(const char *seconds) { BURN(atof(seconds)); }

void *work_and_wait(void *seconds) {
    work(seconds);
    pthread_barrier_wait(&done);
    return 0;
}

int main(int argc, char **argv) {
    int provided, count = argc - 1;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
#ifdef _OPENMP
#pragma omp parallel for num_threads(count) schedule(static, 1)
    for (int thread = 0; thread < count; thread++) work(argv[1 + thread]);
#else
    pthread_t threads[count];
    pthread_barrier_init(&done, 0, count);
    for (int thread = 1; thread < count; thread++)
        pthread_create(&threads[thread], 0, work_and_wait, argv[1 + thread]);
    work_and_wait(argv[1]);
    for (int thread = 1; thread < count; thread++) pthread_join(threads[thread], 0);
#endif
    MPI_Finalize();
}
