/* The nanoseconds that mprof adds to calls on files, to locks and to parallel regions.
 *   mpicc -O2 -fopenmp -fno-builtin layers.c -o layers */
#include "measure.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

void GOMP_parallel(void (*)(void *), void *, unsigned, unsigned);

static void nothing(void *unused) { (void)unused; }

int main(void) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static char block[8];
    int provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    int file = open("/dev/null", O_WRONLY);
    FILE *stream = fopen("/dev/null", "w");
    MEASURE("write", "libc.so.6", write, chosen(file, block, sizeof block));
    MEASURE("fwrite", "libc.so.6", fwrite, chosen(block, sizeof block, 1, stream));
    MEASURE("fputc", "libc.so.6", fputc, chosen('x', stream));
    MEASURE("free_lock", "libc.so.6", pthread_mutex_lock, (chosen(&mutex), pthread_mutex_unlock(&mutex)));
    MEASURE("region_of_1", "libgomp.so.1", GOMP_parallel, chosen(nothing, NULL, 1, 0));
    MEASURE("region_of_2", "libgomp.so.1", GOMP_parallel, chosen(nothing, NULL, 2, 0));
    return MPI_Finalize();
}
