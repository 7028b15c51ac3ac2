// Rank 0 is late for one of two reductions, which go through Boost.MPI and a wrapper of the program's own.
#include <boost/mpi.hpp>
#include <cstring>
#include <vector>

#include "../../outside_mpi/programs/burn.h"

__attribute__((noipa)) double global_sum(const boost::mpi::communicator &world, double value) {
    return boost::mpi::all_reduce(world, value, std::plus<double>());
}

__attribute__((noipa)) double residual(const boost::mpi::communicator &world) {
    return global_sum(world, 1.0) + 1; // the late one
}

__attribute__((noipa)) double energy(const boost::mpi::communicator &world) {
    return global_sum(world, 2.0) + 1;
}

__attribute__((noipa)) void shift(std::vector<char> &cells, double seconds) {
    for (double until = thread_seconds() + seconds; thread_seconds() < until;)
        std::memmove(cells.data(), cells.data() + 1, cells.size() - 1); // the copy
}

int main(int argc, char **argv) {
    boost::mpi::environment environment(argc, argv);
    boost::mpi::communicator world;
    std::vector<char> cells(4 << 20);
    for (int step = 0; step < 10; step++) {
        shift(cells, world.rank() == 0 ? 0.1 : 0.01);
        residual(world);
        energy(world);
    }
}
