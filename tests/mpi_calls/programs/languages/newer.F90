! Calls of MPI 4 through mpi_f08: large counts, and a persistent collective. For 2 ranks.
program newer
  use mpi_f08
  implicit none
  integer :: rank, out(10), in(100)
  integer(MPI_COUNT_KIND), parameter :: ten = 10, hundred = 100
  type(MPI_Request) :: request

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  out = rank
  if (rank == 0) call MPI_Send(out, ten, MPI_INTEGER, 1, 0, MPI_COMM_WORLD)  ! the send
  if (rank == 1) call MPI_Recv(in, hundred, MPI_INTEGER, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
  call MPI_Allreduce_init(out, in, 3, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, request)  ! the set-up
  call MPI_Start(request)
  call MPI_Wait(request, MPI_STATUS_IGNORE)
  call MPI_Request_free(request)
  ! For a strided section the binding makes a datatype of its own.
  call MPI_Bcast(in(1:20:2), 10, MPI_INTEGER, 0, MPI_COMM_WORLD)
  call MPI_Finalize()
end program
