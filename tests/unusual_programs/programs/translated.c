// Sends itself the numbers 1 to 100 through translator.c, and prints their sum.
#include <stdio.h>

int MPI_Init(), MPI_Irecv(), MPI_Send(), MPI_Waitall(), MPI_Finalize();

int main(void) {
  unsigned long requests[100], type = 0x247, world = 0x101;
  char numbers[100];
  int sum = 0;
  MPI_Init(NULL, NULL);
  for (int index = 0; index < 100; index++) MPI_Irecv(&numbers[index], 1, type, 0, 0, world, &requests[index]);
  for (char number = 1; number <= 100; number++) MPI_Send(&number, 1, type, 0, 0, world);
  MPI_Waitall(100, requests, (void *)1);
  for (int index = 0; index < 100; index++) sum += numbers[index];
  printf("%d\n", sum);
  return MPI_Finalize();
}
