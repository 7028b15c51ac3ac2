/* A library that spends known CPU time in MPI, in ways that mprof cannot count or leaves out on purpose. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <mpi.h>
#include <setjmp.h>

#include "burn.h"

#define APART __attribute__((noinline))
#define FOR(seconds) for (double until = thread_seconds() + (seconds); thread_seconds() < until;)
enum { COUNT = 1 << 18, REQUESTS = 1 << 14 };

static double from[COUNT], to[COUNT];

/* With one rank, the library only copies. */
#define REDUCE(function) function(from, to, COUNT, MPI_DOUBLE, MPI_SUM, MPI_COMM_SELF)

APART void by_profiling_name(void) { FOR(0.3) REDUCE(PMPI_Allreduce); }

/* As a loader of its own would, so that no tool can step in. */
static void *straight_from_mpi(const char *name) {
    Dl_info where;
    dladdr(dlsym(RTLD_DEFAULT, "PMPI_Comm_rank"), &where);
    struct link_map *library = dlopen(where.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    const ElfW(Sym) *symbols = 0;
    const char *names = 0;
    for (const ElfW(Dyn) *entry = library->l_ld; entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == DT_SYMTAB) symbols = (void *)entry->d_un.d_ptr;
        if (entry->d_tag == DT_STRTAB) names = (void *)entry->d_un.d_ptr;
    }
    while (__builtin_strcmp(names + symbols->st_name, name) != 0) symbols++;
    return (void *)(library->l_addr + symbols->st_value);
}

/* MPICH's function of this name only jumps to one without a name. */
APART void by_address(void) {
    static MPI_Request requests[REQUESTS];
    for (int index = 0; index < REQUESTS; index++) requests[index] = MPI_REQUEST_NULL;
    __typeof__(MPI_Waitany) *wait = straight_from_mpi("PMPI_Waitany");
    int index;
    FOR(0.3) for (int call = 0; call < 20; call++) wait(REQUESTS, requests, &index, MPI_STATUS_IGNORE);
}

static jmp_buf escape;

static void jump_out(MPI_Comm *comm, int *code, ...) { longjmp(escape, 1); }

static void fail_and_jump(void) {
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(jump_out, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    if (!setjmp(escape)) MPI_Send(from, 1, MPI_DOUBLE, 99, 0, MPI_COMM_WORLD);
}

APART void after_longjmp(void) {
    fail_and_jump();
    FOR(0.3) REDUCE(MPI_Allreduce);
}

APART void after_longjmp_under_a_large_array(void) {
    volatile char array[1 << 16];
    array[0] = 0;
    fail_and_jump();
    FOR(0.3) REDUCE(MPI_Allreduce);
}

static int reduce_under_a_large_array(MPI_Comm comm, int key, void *value, void *state) {
    volatile char array[1 << 16];
    array[0] = 0;
    FOR(0.2) REDUCE(MPI_Allreduce);
    return array[0];
}

APART void innocent(void) {
    int number, position, key;
    MPI_Datatype strided;
    MPI_Comm comm;
    FOR(0.1) for (int call = 0; call < 1000; call++) MPI_Wtime();
    FOR(0.1) for (int call = 0; call < 1000; call++) MPI_Comm_rank(MPI_COMM_WORLD, &number);
    FOR(0.2) for (int call = 0; call < 100; call++) {
        MPI_Type_vector(COUNT / 2, 1, 2, MPI_DOUBLE, &strided);
        PMPI_Type_commit(&strided);
        position = 0;
        if (call == 0) MPI_Pack(from, 1, strided, to, sizeof to, &position, MPI_COMM_WORLD);
        MPI_Type_free(&strided);
    }
    FOR(0.1) PMPI_Reduce_local(from, to, COUNT, MPI_DOUBLE, MPI_SUM);
    FOR(0.1) REDUCE(MPI_Allreduce);

    MPI_Pcontrol(0);
    FOR(0.1) REDUCE(PMPI_Allreduce);
    MPI_Pcontrol(1);

    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, reduce_under_a_large_array, &key, 0);
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    MPI_Comm_set_attr(comm, key, 0);
    MPI_Comm_free(&comm);
}
