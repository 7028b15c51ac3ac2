// OpenSHMEM on two ranks. Its argument says how it uses MPI besides.
#include <assert.h>
#include <mpi.h>
#include <shmem.h>
#include <string.h>

#include "../../compute_parts/programs/timing.h"

static long words[100], counter, flag, sync_space[2][SHMEM_REDUCE_SYNC_SIZE];
static double number, sums[3], work_space[SHMEM_REDUCE_MIN_WRKDATA_SIZE + 3];
static long double wide;

int main(int argc, char **argv) {
    int mpi_is_first = !strcmp(argv[1], "first");
    for (int at = 0; at < SHMEM_REDUCE_SYNC_SIZE; at++) sync_space[0][at] = sync_space[1][at] = SHMEM_SYNC_VALUE;
    if (mpi_is_first) MPI_Init(&argc, &argv);
    shmem_init();
    int rank = shmem_my_pe(), other = 1 - rank;
    long own[100] = {5};
    shmem_barrier_all();

    if (rank == 0) {
        for (int step = 0; step < 1000; step++) shmem_long_put(words, own, 100, other); // the put
        shmem_double_p(&number, 2.5, other);
        shmem_longdouble_p(&wide, 1.25L, other);
        shmem_ctx_long_atomic_add(SHMEM_CTX_DEFAULT, &counter, 3, other);
        shmem_quiet();
        assert(shmem_double_g(&number, other) == 2.5 && shmem_longdouble_g(&wide, other) == 1.25L);
        assert(shmem_long_atomic_compare_swap(&counter, 3, 4, other) == 3);
        shmem_getmem(own, words, 24, other);
        shmem_long_p(&flag, 1, other);
        BURN(0.4);
        shmem_barrier_all();
    } else {
        shmem_long_wait_until(&flag, SHMEM_CMP_EQ, 1);
        PRINT_TIME("barrier_s", shmem_barrier_all()); // the late barrier
    }
    sums[0] = rank + 1;
    shmem_double_sum_to_all(sums, sums, 3, 0, 0, 2, work_space, sync_space[0]);
    shmem_broadcast64(words + 50, words, 10, 1, 0, 0, 2, sync_space[1]);
    assert(sums[0] == 3 && (rank || words[50] == 5));

    if (strcmp(argv[1], "none")) MPI_Sendrecv_replace(own, 2, MPI_LONG, other, 0, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    shmem_finalize();
    int has_ended;
    MPI_Finalized(&has_ended);
    if (!has_ended) MPI_Finalize();
}
