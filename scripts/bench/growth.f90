! The pattern "one_site" of growth.c, from Fortran.
program growth
    use mpi
    implicit none
    integer, parameter :: batches = 100, many = 10000
    double precision :: value(1) = 0, best = 1d9, start
    integer :: batch, i, error

    call MPI_Init(error)
    do batch = 1, batches
        start = MPI_Wtime()
        do i = 1, many
            call MPI_Send(value, 1, MPI_DOUBLE_PRECISION, MPI_PROC_NULL, 0, MPI_COMM_WORLD, error)
        end do
        best = min(best, (MPI_Wtime() - start) * 1d9 / many)
    end do
    print '(a, f8.1)', 'fortran', best
    call MPI_Finalize(error)
end program
