/* Works in files that change under it. The first argument chooses how; the others are copies of planted.c. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "burn.h"

typedef void Work(double seconds);

__attribute__((noinline)) void own(double seconds) { BURN(seconds); }

static void work_in(const char *path, const char *name, double seconds) {
    void *library = dlopen(path, RTLD_NOW);
    ((Work *)dlsym(library, name))(seconds);
    dlclose(library);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    if (!strcmp(argv[1], "truncate")) {
        for (int copy = 2; copy < argc; copy++) {
            /* The keeper has the file open by the time that the last samples, at new addresses, are taken. */
            void *library = dlopen(argv[copy], RTLD_NOW);
            ((Work *)dlsym(library, "light"))(0.03);
            usleep(150000);
            ((Work *)dlsym(library, "heavy"))(0.02);
            dlclose(library);
            if (truncate(argv[copy], 0) != 0) return 1;
            MPI_Barrier(MPI_COMM_WORLD);
        }
    } else if (!strcmp(argv[1], "reinstall")) {
        if (system("cp program new && mv new program") != 0) return 1;
        own(0.3);
    } else {
        own(0.3);
        work_in(argv[2], "light", 0.3);
    }
    MPI_Finalize();
}
