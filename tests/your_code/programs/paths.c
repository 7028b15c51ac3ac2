/* Reaches MPI_Barrier along many paths. The first argument chooses which. */
#include <alloca.h>
#include <mpi.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

/* Keeps a call from becoming a jump, and a buffer from being optimised away. */
#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")
#define FRAME __attribute__((noipa)) static void
#define CALLER(name, body) FRAME name(int n) { body; KEEP(n); }

CALLER(meet, MPI_Barrier(MPI_COMM_SELF))

/* Old return addresses survive in these unwritten arrays. */
CALLER(inner_array, char room[n]; KEEP(room); meet(0))
CALLER(outer_array, char room[n]; KEEP(room); inner_array(1040 - n))
CALLER(left, outer_array(n))
CALLER(right, outer_array(n))
CALLER(realigned, _Alignas(256) char fixed[64]; char room[n]; KEEP(fixed); KEEP(room); meet(0))

CALLER(recurse, if (n) recurse(n - 1); else meet(0))

static jmp_buf landing;
CALLER(jumper, meet(0); longjmp(landing, 1))
CALLER(before_jump, jumper(0))
CALLER(after_jump, meet(0))

CALLER(handler, meet(0))
CALLER(raiser, raise(SIGUSR1))

static ucontext_t scheduler, fibre;
CALLER(red_fibre, meet(0); swapcontext(&fibre, &scheduler); meet(0))
CALLER(blue_fibre, meet(0); swapcontext(&fibre, &scheduler); meet(0))

/* Each gets a fresh stack with nothing mapped above it, mostly where the last one lay. */
static void run_fibre(void (*body)(int)) {
    size_t bytes = 1 << 18;
    char *stack = mmap(0, bytes + 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(stack + bytes, 4096, PROT_NONE);
    getcontext(&fibre);
    fibre.uc_stack = (stack_t){.ss_sp = stack, .ss_size = bytes};
    fibre.uc_link = &scheduler;
    makecontext(&fibre, (void (*)(void))body, 1, 0);
    swapcontext(&scheduler, &fibre);
    meet(0);
    swapcontext(&scheduler, &fibre);
    munmap(stack, bytes + 4096);
}

__attribute__((noipa)) static void *worker(void *unused) {
    meet(0);
    return unused;
}

/* The bits of `n` choose one of 2^15 paths. */
FRAME branch(int n, int depth) {
    if (depth == 0) {
        meet(0);
    } else if (n & 1) {
        branch(n >> 1, depth - 1);
        KEEP(1);
    } else {
        branch(n >> 1, depth - 1);
        KEEP(2);
    }
    KEEP(n);
}

static inline __attribute__((always_inline)) void inlined(void) {
    int value = 0;
    MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD); /* the inlined call */
}

FRAME unrolled(void) {
#pragma GCC unroll 4
    for (int round = 0; round < 4; round++)
        inlined(); /* the unrolled line */
    KEEP(0);
}

int main(int argc, char **argv) {
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &provided);
    if (!strcmp(argv[1], "arrays")) {
        for (int round = 0; round < 3000; round++) {
            int bytes = 16 * (1 + rand() % 64);
            if (round % 3) left(bytes); else right(bytes);
            realigned(bytes);
        }
    } else if (!strcmp(argv[1], "recursion")) {
        for (int round = 0; round < 30; round++) recurse(round % 3);
    } else if (!strcmp(argv[1], "depths")) {
        for (int depth = 0; depth < 20000; depth++) recurse(depth);
    } else if (!strcmp(argv[1], "jumps")) {
        for (volatile int round = 0; round < 10; round++)
            if (setjmp(landing)) after_jump(0); else before_jump(0);
    } else if (!strcmp(argv[1], "signals")) {
        sigaltstack(&(stack_t){.ss_sp = malloc(1 << 18), .ss_size = 1 << 18}, 0);
        for (int round = 0; round < 10; round++) {
            sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = round % 2 * SA_ONSTACK}, 0);
            raiser(0);
            meet(0);
        }
    } else if (!strcmp(argv[1], "fibres")) {
        for (int round = 0; round < 30; round++) run_fibre(round % 3 ? red_fibre : blue_fibre);
    } else if (!strcmp(argv[1], "threads")) {
        for (int round = 0; round < 5; round++) {
            pthread_t thread;
            pthread_create(&thread, 0, worker, 0);
            pthread_join(thread, 0);
        }
    } else if (!strcmp(argv[1], "many")) {
        for (int path = 0; path < 1 << 15; path++) branch(path, 15);
    } else if (!strcmp(argv[1], "killed")) {
        after_jump(0);
        raise(SIGKILL);
    } else if (!strcmp(argv[1], "inlined")) {
        unrolled();
    }
    MPI_Finalize();
    return 0;
}
