// same.c in C++.
#include <mpi.h>

#include <cassert>
#include <vector>

namespace physics {

template <typename Real>
class Pair {
 public:
  Pair() {
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_rank(comm, &rank);
  }
  ~Pair() { MPI_Comm_free(&comm); }

  __attribute__((noinline)) void converse() {
    std::vector<int> integers(200), gathered(200);
    std::vector<Real> out(50), in(100);
    int other = 1 - rank;
    for (int i = 0; i < 10; i++) {
      if (rank == 0) MPI_Send(integers.data(), 100, MPI_INT, 1, 0, comm);  // the send
      else MPI_Recv(integers.data(), 200, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
    }
    for (int i = 0; i < 5; i++) {
      MPI_Request receive, send;
      MPI_Irecv(in.data(), 100, MPI_DOUBLE, MPI_ANY_SOURCE, 1, comm, &receive);  // the receive
      MPI_Isend(out.data(), 50, MPI_DOUBLE, other, 1, comm, &send);
      MPI_Wait(&receive, MPI_STATUS_IGNORE);
      MPI_Wait(&send, MPI_STATUS_IGNORE);
    }
    MPI_Sendrecv(out.data(), 3, MPI_DOUBLE, other, 2, in.data(), 100, MPI_DOUBLE, other, 2, comm, MPI_STATUS_IGNORE);

    MPI_Bcast(integers.data(), 7, MPI_INT, 0, comm);
    in[3] = rank + 1;
    MPI_Allreduce(MPI_IN_PLACE, in.data(), 4, MPI_DOUBLE, MPI_SUM, comm);
    assert(in[3] == 3);
    MPI_Gather(integers.data(), 2, MPI_INT, gathered.data(), 2, MPI_INT, 0, comm);
    MPI_Alltoall(integers.data(), 3, MPI_INT, gathered.data(), 3, MPI_INT, comm);  // the collective
    MPI_Barrier(comm);
  }

 private:
  MPI_Comm comm;
  int rank;
};

}  // namespace physics

int main(int argc, char **argv) {
  int provided;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_SINGLE, &provided);
  physics::Pair<double>().converse();
  return MPI_Finalize();
}
