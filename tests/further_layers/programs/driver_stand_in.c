// Stands in for a GPU's driver: it loads the tool that the environment names, and spins while it waits.
#include <dlfcn.h>
#include <stdlib.h>

#include "../../outside_mpi/programs/burn.h"

void start_driver(void) {
    const char *tool = getenv("CUDA_INJECTION64_PATH");
    if (tool) ((int (*)(void))dlsym(dlopen(tool, RTLD_NOW), "InitializeInjection"))();
}

void await_device(double seconds) { BURN(seconds); }
