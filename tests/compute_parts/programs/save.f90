! Writes and reads a file through Fortran's own statements.
program save
  use mpi
  implicit none
  integer :: step, number, error
  call MPI_Init(error)
  open (10, file='saved')
  do step = 1, 30000
    write (10, *) step ! writes
  end do
  rewind (10)
  do step = 1, 30000
    read (10, *) number
  end do
  close (10)
  call MPI_Finalize(error)
end program
