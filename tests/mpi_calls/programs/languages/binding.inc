! Chooses a Fortran binding: -DUSE_MPI_F08, -DUSE_MPI, or else mpif.h. With mpi_f08, ierror is omitted.
#if defined(USE_MPI_F08)
  use mpi_f08
  implicit none
#define HANDLE(kind) type(kind)
#define IERROR
#else
#if defined(USE_MPI)
  use mpi
  implicit none
#else
  implicit none
  include 'mpif.h'
#endif
#define HANDLE(kind) integer
#define IERROR , ierror
#endif
  integer :: ierror
