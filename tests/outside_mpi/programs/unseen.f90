! Spends 0.3 s of CPU time in calls by their profiling name.
subroutine from_fortran() bind(c)
  use mpi
  implicit none
  integer, parameter :: count = 2**18
  double precision, save :: from(count), to(count)
  real :: began, now
  integer :: error
  call cpu_time(began)
  now = began
  do while (now < began + 0.3)
    call PMPI_Allreduce(from, to, count, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_SELF, error)
    call cpu_time(now)
  end do
end subroutine
