// Moves known bytes through each of the C library's functions on files.
#define _GNU_SOURCE
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

static char block[100000];

__attribute__((noinline)) static void save(int file, size_t bytes) {
  if (write(file, block, bytes) < 0) abort();
}

static void descriptors(const char *name) {
  int file = open(name, O_CREAT | O_RDWR, 0600);
  for (int step = 0; step < 100; step++) save(file, 16); // small
  save(file, 100000); // large
  struct iovec halves[2] = {{block, 30}, {block, 70}};
  if (writev(file, halves, 2) + pwrite(file, block, 300, 101700) != 400) abort();
  fsync(file), fdatasync(file);
  lseek(file, 0, SEEK_SET);
  while (read(file, block, 50000) > 0) {}
  close(file);
  struct stat facts;
  stat(name, &facts);
}

static void streams(const char *name) {
  FILE *stream = fopen(name, "w");
  for (int step = 0; step < 5000; step++) {
    fprintf(stream, "%5d %8.3f\n", step, step / 7.0);
    fputs("twelve bytes", stream), fputc('\n', stream);
    fwrite("four\n", 1, 5, stream);
  }
  fclose(stream);
  stream = fopen(name, "r");
  char *line = NULL;
  size_t room = 0;
  int number;
  double seventh;
  for (int step = 0; step < 5000; step++) {
    if (fscanf(stream, "%d %lf", &number, &seventh) != 2 || number != step || fgetc(stream) != '\n') abort();
    if (step % 2 ? !fgets(block, 99, stream) : getline(&line, &room, stream) != 13) abort();
    if (fread(block, 5, 1, stream) != 1) abort();
  }
  fclose(stream);
}

int main(void) {
  int rank;
  char name[32];
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  sprintf(name, "binary.%04d", rank), descriptors(name);
  sprintf(name, "text.%d", rank), streams(name);

  int shared = open("./shared", O_CREAT | O_WRONLY, 0600), copy = dup2(shared, 77);
  if (pwrite(copy, block, 10, 10 * rank) != 10) abort();

  MPI_File file;
  MPI_File_open(MPI_COMM_WORLD, "through-mpi", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
  MPI_File_write_at(file, 500 * rank, block, 500, MPI_BYTE, MPI_STATUS_IGNORE);
  MPI_File_close(&file);
  return MPI_Finalize();
}
