// A library that uses a serial stub of MPI, as sequential MUMPS does.
int MPI_Init(int *, char ***), MPI_Barrier(int);

int use_stub(void) { return MPI_Init(0, 0) + MPI_Barrier(2); }
