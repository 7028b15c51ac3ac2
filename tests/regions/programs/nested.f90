! One "outer" region around four "inner" ones, named by a padded variable, with a barrier each.
program nested
  use mpi
  use mprof
  implicit none
  character(len=32) :: name = "inner"
  integer :: step, error

  call MPI_Init(error)
  call mprof_begin("outer")
  do step = 1, 4
    call mprof_begin(name)
    call MPI_Barrier(MPI_COMM_WORLD, error)
    call mprof_end("inner")
  end do
  call mprof_end("outer")
  call MPI_Finalize(error)
  print "(a)", "done"
end program nested
