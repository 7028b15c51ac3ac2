// Builds those functions from older ones, as a library does. It knows one request and one communicator.
#include "mpi41_functions.h"

static void *attached;
static int attached_size;

static int look(int count, const MPI_Request *requests, int *flag, MPI_Status *status) {
  return count == 1 ? PMPI_Request_get_status(requests[0], flag, status) : MPI_ERR_COUNT;
}

static int flush(void) {
  void *buffer;
  int size;
  return PMPI_Buffer_detach(&buffer, &size) || PMPI_Buffer_attach(buffer, size);
}

int MPI_Request_get_status_all(int count, const MPI_Request *requests, int *flag, MPI_Status *statuses) {
  return look(count, requests, flag, statuses);
}

int MPI_Request_get_status_any(int count, const MPI_Request *requests, int *index, int *flag, MPI_Status *status) {
  *index = 0;
  return look(count, requests, flag, status);
}

int MPI_Request_get_status_some(int count, const MPI_Request *requests, int *done, int *indices, MPI_Status *statuses) {
  indices[0] = 0;
  return look(count, requests, done, statuses);
}

int MPI_Buffer_flush(void) { return flush(); }

int MPI_Buffer_iflush(MPI_Request *request) { return flush() || PMPI_Ibarrier(MPI_COMM_SELF, request); }

int MPI_Comm_attach_buffer(MPI_Comm comm, void *buffer, int size) {
  attached = buffer;
  attached_size = size;
  return MPI_SUCCESS;
}

int MPI_Comm_detach_buffer(MPI_Comm comm, void *buffer, int *size) {
  *(void **)buffer = attached;
  *size = attached_size;
  return flush();
}

int MPI_Comm_flush_buffer(MPI_Comm comm) { return flush(); }

int MPI_Comm_iflush_buffer(MPI_Comm comm, MPI_Request *request) {
  return flush() || PMPI_Ibarrier(MPI_COMM_SELF, request);
}
