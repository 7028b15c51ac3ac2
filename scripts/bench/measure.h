/* Times a function as the program imports it, and bare, from its library's own handle. Short batches of each
 * alternate, and the fastest counts. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

enum { BATCHES = 200, STEPS = 500 };

/* `call` uses `chosen` for `function`. */
#define MEASURE(name, library, function, call)                                             \
    do {                                                                                   \
        void *bare = dlsym(dlopen(library, RTLD_NOW), #function);                          \
        __typeof__(function) *volatile both[2] = {bare, function};                         \
        double best[2] = {1e9, 1e9};                                                       \
        for (int batch = 0; batch < 2 * BATCHES; batch++) {                                \
            __typeof__(function) *chosen = both[batch % 2];                                \
            double start = MPI_Wtime();                                                    \
            for (int step = 0; step < STEPS; step++) call;                                 \
            double ns = (MPI_Wtime() - start) * 1e9 / STEPS;                               \
            if (ns < best[batch % 2]) best[batch % 2] = ns;                                \
        }                                                                                  \
        printf("%-12s bare_ns %.1f added_ns %.1f\n", name, best[0], best[1] - best[0]);    \
    } while (0)
