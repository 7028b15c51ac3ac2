! As run() of plugin.c, in a program that has started MPI.
integer(c_int) function run() bind(c)
  use iso_c_binding
  include 'mpif.h'
  integer :: step, one, total, error
  one = 1
  do step = 1, 20
    call MPI_Allreduce(one, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
  end do
  run = error
end function
