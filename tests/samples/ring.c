/* The program of the sample runs beside it, each made by `scripts/renew-sample` until its format is released.
 * Never make a released one again, nor move a line here: later releases must open each as it is. */
#include <mpi.h>

int main(int argc, char **argv) {
    int rank, size, steps = 50;
    double out[100] = {0}, in[100], sum;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int next = (rank + 1) % size, last = (rank + size - 1) % size;
    MPI_Bcast(&steps, 1, MPI_INT, 0, MPI_COMM_WORLD);
    for (int step = 0; step < steps; step++) {
        MPI_Sendrecv(out, 100, MPI_DOUBLE, next, 0, in, 100, MPI_DOUBLE, last, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (step % 10 == 0) MPI_Allreduce(in, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
    MPI_Finalize();
    return 0;
}
