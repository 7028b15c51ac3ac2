// A small heat solver to try mprof on: a halo exchange and a reduction in every step.
//
//   mpicc -g -O2 examples/solver.c -o solver -lm
//   mprof mpirun -np 4 ./solver [STEPS [ROWS [EXTRA]]]
//
// Each rank holds ROWS rows of a plate that is bent into a tube. Rank 0 holds EXTRA rows more,
// which makes the others wait for it.
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { COLUMNS = 512 };
typedef double Row[COLUMNS];

// Rows 0 and rows + 1 are copies of the neighbours' edges.
static void exchange_halos(Row *plate, int rows, int above, int below) {
  MPI_Request requests[4];
  MPI_Status statuses[4];
  MPI_Irecv(plate[0], COLUMNS, MPI_DOUBLE, above, 0, MPI_COMM_WORLD, &requests[0]);
  MPI_Irecv(plate[rows + 1], COLUMNS, MPI_DOUBLE, below, 1, MPI_COMM_WORLD, &requests[1]);
  MPI_Isend(plate[rows], COLUMNS, MPI_DOUBLE, below, 0, MPI_COMM_WORLD, &requests[2]);
  MPI_Isend(plate[1], COLUMNS, MPI_DOUBLE, above, 1, MPI_COMM_WORLD, &requests[3]);
  MPI_Waitall(4, requests, statuses);
}

// One Jacobi sweep. Returns the sum of the squared changes.
static double relax(Row *plate, Row *next, int rows) {
  double change = 0;
  for (int i = 1; i <= rows; i++) {
    for (int j = 1; j < COLUMNS - 1; j++) {
      next[i][j] = (plate[i - 1][j] + plate[i + 1][j] + plate[i][j - 1] + plate[i][j + 1]) / 4;
      change += (next[i][j] - plate[i][j]) * (next[i][j] - plate[i][j]);
    }
  }
  return change;
}

// Lukewarm, with one hot edge.
static Row *new_plate(int rows) {
  Row *plate = malloc((rows + 2) * sizeof(Row));
  if (!plate) {
    fprintf(stderr, "solver: no memory for %d rows\n", rows);
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  for (int i = 0; i < rows + 2; i++)
    for (int j = 0; j < COLUMNS; j++) plate[i][j] = j == 0 ? 100 : 20;
  return plate;
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  int rank, ranks;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);

  int steps = argc > 1 ? atoi(argv[1]) : 200;
  int rows = argc > 2 ? atoi(argv[2]) : 64;
  int extra = argc > 3 ? atoi(argv[3]) : 0;
  if (steps < 1 || rows < 1 || extra < 0) {
    if (rank == 0) fprintf(stderr, "usage: solver [STEPS [ROWS [EXTRA]]]\n");
    MPI_Finalize();
    return 2;
  }
  if (rank == 0) rows += extra;

  Row *plate = new_plate(rows), *next = new_plate(rows);
  double total = 0;
  for (int step = 0; step < steps; step++) {
    exchange_halos(plate, rows, (rank + ranks - 1) % ranks, (rank + 1) % ranks);
    double change = relax(plate, next, rows);
    MPI_Allreduce(&change, &total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    Row *previous = plate;
    plate = next;
    next = previous;
  }
  if (rank == 0) printf("residual after %d steps on %d ranks: %.6g\n", steps, ranks, sqrt(total));

  free(plate);
  free(next);
  MPI_Finalize();
  return 0;
}
