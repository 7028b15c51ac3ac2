// The functions of MPI 4.1 that mpi41_calls.c needs, for a library that lacks them.
#include <mpi.h>

int MPI_Request_get_status_all(int count, const MPI_Request *requests, int *flag, MPI_Status *statuses);
int MPI_Request_get_status_any(int count, const MPI_Request *requests, int *index, int *flag, MPI_Status *status);
int MPI_Request_get_status_some(int count, const MPI_Request *requests, int *done, int *indices, MPI_Status *statuses);
int MPI_Buffer_flush(void);
int MPI_Buffer_iflush(MPI_Request *request);
int MPI_Comm_attach_buffer(MPI_Comm comm, void *buffer, int size);
int MPI_Comm_detach_buffer(MPI_Comm comm, void *buffer, int *size);
int MPI_Comm_flush_buffer(MPI_Comm comm);
int MPI_Comm_iflush_buffer(MPI_Comm comm, MPI_Request *request);
