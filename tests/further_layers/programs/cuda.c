// Has the stand-ins report kernels and copies, if something has loaded the one for CUPTI.
#include <assert.h>
#include <dlfcn.h>
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

#include "../../outside_mpi/programs/burn.h"

void start_driver(void);
void await_device(double seconds);
#ifdef OWN_TOOL
int cuptiSubscribe(void *handle, void *callback, void *data);
int cuptiActivityRegisterCallbacks(void *request, void *complete);
#endif

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    start_driver();
    void *cupti = dlopen(argv[1], RTLD_NOW | RTLD_NOLOAD);
    if (cupti && dlsym(cupti, "stand_in_device")) {
        void (*kernel)(const char *, long) = dlsym(cupti, "stand_in_kernel");
        ((void (*)(int))dlsym(cupti, "stand_in_device"))(rank / 2);
        for (int step = 0; step < 2000; step++) kernel("_Z7stencilPfi", 50000);
        for (int way = 0; way < 4; way++) ((void (*)(int, long))dlsym(cupti, "stand_in_copy"))(way, 100 << way);
#ifdef OWN_TOOL
        assert(!cuptiSubscribe(&cupti, NULL, NULL) && !cuptiActivityRegisterCallbacks(abort, abort));
        kernel("later", 50000);
#endif
    }
    await_device(atof(argv[2]));
    BURN(atof(argv[2]));
    MPI_Finalize();
}
