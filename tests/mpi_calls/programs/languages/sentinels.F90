! Fortran's special addresses, strings and 1-based indices must reach the library untouched. For 2 ranks.
program sentinels
#include "binding.inc"
  integer :: rank, other

  call MPI_Init(ierror)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank IERROR)
  other = 1 - rank
  call in_place()
  call bottom()
  call ignored_statuses()
  call strings()
  call MPI_Finalize(ierror)

contains

  subroutine in_place()
    integer :: blocks(6)
    blocks = rank + 1
    call MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, blocks, 3, MPI_INTEGER, MPI_COMM_WORLD IERROR)
    if (any(blocks /= [1, 1, 1, 2, 2, 2])) error stop 'MPI_IN_PLACE was taken for data'
  end subroutine

  subroutine bottom()
    integer, volatile :: data(5)
    integer(MPI_ADDRESS_KIND) :: address(1)
    HANDLE(MPI_Datatype) :: absolute
    data = 10 + rank
    call MPI_Get_address(data, address(1) IERROR)
    call MPI_Type_create_hindexed(1, [5], address, MPI_INTEGER, absolute IERROR)
    call MPI_Type_commit(absolute IERROR)
    call MPI_Bcast(MPI_BOTTOM, 1, absolute, 1, MPI_COMM_WORLD IERROR)
    if (any(data /= 11)) error stop 'MPI_BOTTOM was taken for data'
    call MPI_Type_free(absolute IERROR)
  end subroutine

  subroutine ignored_statuses()
    integer, asynchronous :: out(10), in(100)
    integer :: which
    HANDLE(MPI_Request) :: requests(2)
    out = rank
    call MPI_Irecv(in, 100, MPI_INTEGER, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, requests(1) IERROR)
    call MPI_Isend(out, 10, MPI_INTEGER, other, 0, MPI_COMM_WORLD, requests(2) IERROR)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE IERROR)

    call MPI_Irecv(in, 100, MPI_INTEGER, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, requests(2) IERROR)
    call MPI_Send(out, 7, MPI_INTEGER, other, 0, MPI_COMM_WORLD IERROR)
    call MPI_Waitany(2, requests, which, MPI_STATUS_IGNORE IERROR)
    if (rank == 0) print '(a, i0)', 'completed request ', which
  end subroutine

  subroutine strings()
    character(MPI_MAX_OBJECT_NAME) :: name
    integer :: length, data(9)
    logical :: exists
    HANDLE(MPI_Comm) :: comm
    HANDLE(MPI_File) :: file
    call MPI_Comm_dup(MPI_COMM_WORLD, comm IERROR)
    call MPI_Comm_set_name(comm, 'ocean model   ' IERROR)
    call MPI_Comm_get_name(comm, name, length IERROR)
    if (name /= 'ocean model' .or. length /= 11) error stop 'the name was changed'

    data = rank
    call MPI_File_open(comm, 'ocean.dat   ', MPI_MODE_CREATE + MPI_MODE_WRONLY, MPI_INFO_NULL, file IERROR)
    call MPI_File_set_view(file, 36_MPI_OFFSET_KIND * rank, MPI_INTEGER, MPI_INTEGER, 'native', &
                           MPI_INFO_NULL IERROR)
    call MPI_File_write_all(file, data, 9, MPI_INTEGER, MPI_STATUS_IGNORE IERROR)
    call MPI_File_close(file IERROR)
    inquire (file='ocean.dat', exist=exists)
    if (.not. exists) error stop 'the file name was changed'
    call MPI_Barrier(comm IERROR)
    call MPI_Comm_free(comm IERROR)
  end subroutine
end program
