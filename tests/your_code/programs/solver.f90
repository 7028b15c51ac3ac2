! Two routines share a wrapper of MPI, and work behind large arrays on the stack. It prints its own timers.
module parts
  use mpi
  implicit none
contains
  subroutine global_sum(value)
    real(8), intent(inout) :: value
    integer :: error
    call MPI_Allreduce(MPI_IN_PLACE, value, 1, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, error)
  end subroutine

  subroutine smooth(field, seconds)
    real(8), intent(inout) :: field(:)
    real(8), intent(in) :: seconds
    real(8) :: start, now
    integer :: sweep, cell
    call cpu_time(start)
    do
      do sweep = 1, 4; do cell = 2, size(field); field(cell) = sqrt(field(cell - 1) + 2); end do; end do ! the hot line
      call cpu_time(now)
      if (now - start >= seconds) exit
    end do
  end subroutine

  subroutine pressure(cells, total)
    integer, intent(in) :: cells
    real(8), intent(inout) :: total
    real(8) :: field(cells)
    field = 1
    call smooth(field, 0.036d0)
    total = field(cells)
    call global_sum(total) ! in pressure
  end subroutine

  subroutine velocity(cells, total)
    integer, intent(in) :: cells
    real(8), intent(inout) :: total
    real(8) :: field(cells)
    field = 2
    call smooth(field, 0.017d0)
    total = field(cells)
    call global_sum(total)
    call global_sum(total)
  end subroutine
end module

program solver
  use parts
  implicit none
  real(8) :: total, marks(3), spent(2) = 0
  integer :: error, step
  call MPI_Init(error)
  do step = 1, 30
    call cpu_time(marks(1))
    call pressure(40000 + step, total)
    call cpu_time(marks(2))
    call velocity(30000 - step, total)
    call cpu_time(marks(3))
    spent = spent + marks(2:3) - marks(1:2)
  end do
  print '(f8.4)', spent
  call MPI_Finalize(error)
end program
