// Writes and reads a file through C++ streams.
#define OMPI_SKIP_MPICXX
#include <mpi.h>

#include <fstream>

int main() {
  MPI_Init(nullptr, nullptr);
  {
    std::ofstream out("saved");
    for (int step = 0; step < 30000; step++) out << step << '\n'; // writes
  }
  std::ifstream in("saved");
  for (int number; in >> number;) {}
  return MPI_Finalize();
}
