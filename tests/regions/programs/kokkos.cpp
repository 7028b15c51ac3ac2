// One "outer" region of Kokkos around four "inner" ones, with a kernel and a barrier each.
#include <Kokkos_Core.hpp>
#include <cstdio>
#include <mpi.h>

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    Kokkos::initialize(argc, argv);
    Kokkos::Profiling::pushRegion("outer");
    for (int step = 0; step < 4; step++) {
        Kokkos::Profiling::pushRegion("inner");
        Kokkos::parallel_for("kernel", 10, KOKKOS_LAMBDA(int){});
        MPI_Barrier(MPI_COMM_WORLD);
        Kokkos::Profiling::popRegion();
    }
    Kokkos::Profiling::popRegion();
    Kokkos::finalize();
    MPI_Finalize();
    std::puts("done");
}
