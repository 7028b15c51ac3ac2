! same.c in Fortran.
program same
#include "binding.inc"
  HANDLE(MPI_Comm) :: comm
  integer :: provided, rank

  call MPI_Init_thread(MPI_THREAD_SINGLE, provided IERROR)
  call MPI_Comm_dup(MPI_COMM_WORLD, comm IERROR)
  call MPI_Comm_rank(comm, rank IERROR)
  call converse()
  call MPI_Comm_free(comm IERROR)
  call MPI_Finalize(ierror)

contains

  subroutine converse()
    integer :: integers(200), gathered(200), other, i
    double precision, asynchronous :: out(50), in(100)
    HANDLE(MPI_Request) :: receive, send

    integers = 0
    out = 0
    other = 1 - rank
    do i = 1, 10
      if (rank == 0) then
        call MPI_Send(integers, 100, MPI_INTEGER, 1, 0, comm IERROR)  ! the send
      else
        call MPI_Recv(integers, 200, MPI_INTEGER, 0, 0, comm, MPI_STATUS_IGNORE IERROR)
      end if
    end do
    do i = 1, 5
      call MPI_Irecv(in, 100, MPI_DOUBLE_PRECISION, MPI_ANY_SOURCE, 1, comm, receive IERROR)  ! the receive
      call MPI_Isend(out, 50, MPI_DOUBLE_PRECISION, other, 1, comm, send IERROR)
      call MPI_Wait(receive, MPI_STATUS_IGNORE IERROR)
      call MPI_Wait(send, MPI_STATUS_IGNORE IERROR)
    end do
    call MPI_Sendrecv(out, 3, MPI_DOUBLE_PRECISION, other, 2, in, 100, MPI_DOUBLE_PRECISION, other, 2, &
                      comm, MPI_STATUS_IGNORE IERROR)

    call MPI_Bcast(integers, 7, MPI_INTEGER, 0, comm IERROR)
    in(4) = rank + 1
    call MPI_Allreduce(MPI_IN_PLACE, in, 4, MPI_DOUBLE_PRECISION, MPI_SUM, comm IERROR)
    if (in(4) /= 3) error stop 'wrong sum'
    call MPI_Gather(integers, 2, MPI_INTEGER, gathered, 2, MPI_INTEGER, 0, comm IERROR)
    call MPI_Alltoall(integers, 3, MPI_INTEGER, gathered, 3, MPI_INTEGER, comm IERROR)  ! the collective
    call MPI_Barrier(comm IERROR)
  end subroutine
end program
