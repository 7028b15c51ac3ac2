/* Works behind frames that no sample can hold. The first argument chooses which. */
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>

#include "../../outside_mpi/programs/burn.h"

#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")
#define FRAME __attribute__((noipa)) static void
#define LARGE(name, bytes, body) FRAME name(double seconds) { char room[bytes]; KEEP(room); body; KEEP(room); }

static volatile int varying = 300 << 10;

FRAME burn(double seconds) { BURN(seconds); }

LARGE(large, 700 << 10, burn(seconds))
LARGE(sized, varying, large(seconds))
LARGE(realigned, varying, _Alignas(256) char fixed[64]; KEEP(fixed); large(seconds))
FRAME jumping(double seconds) { large(seconds); }
static void (*volatile pointer)(double) = jumping;

FRAME handler(int number) {
    large(0.4);
    KEEP(number);
}

FRAME recurse(int depth) {
    if (depth) recurse(depth - 1); else burn(0.4);
    KEEP(depth);
}

__attribute__((noipa)) static void *worker(void *unused) {
    sized(1.0);
    return unused;
}

/* Each lasts microseconds, and the next call puts its return address in the same place. */
#define SPIN for (volatile int step = 0; step < 3000; step++)
LARGE(red_work, 100 << 10, SPIN)
LARGE(blue_work, 100 << 10, SPIN)
LARGE(red, 64, red_work(seconds))
LARGE(blue, 64, blue_work(seconds))

__attribute__((noipa)) static void *alternate(void *unused) {
    for (double until = thread_seconds() + 1.5; thread_seconds() < until;) {
        for (int round = 0; round < 100; round++) {
            red(0);
            blue(0);
        }
    }
    return unused;
}

#ifdef __x86_64__
/* As BLAS kernels are written: its table knows nothing of what it does to the stack. */
void handwritten(long steps);
__asm__(".text\n.type handwritten, @function\nhandwritten: .cfi_startproc\n"
        "sub $96, %rsp; mov %rbx, (%rsp); mov %rbp, 8(%rsp); mov %rsp, %rbx; xor %ebp, %ebp\n"
        "sub $32768, %rsp; and $-4096, %rsp; movq $0, (%rsp)\n"
        "1: dec %rdi; jnz 1b\n"
        "mov %rbx, %rsp; mov (%rsp), %rbx; mov 8(%rsp), %rbp; add $96, %rsp; ret\n"
        ".cfi_endproc\n.size handwritten, .-handwritten\n");
#else
FRAME handwritten(long steps) { for (volatile long step = 0; step < steps; step++); }
#endif
LARGE(multiply, varying, for (double until = thread_seconds() + seconds; thread_seconds() < until;) handwritten(3000000))

int main(int argc, char **argv) {
    int provided;
    pthread_t thread;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    if (!strcmp(argv[1], "kinds")) {
        sized(0.4);
        realigned(0.4);
        pointer(0.4);
        multiply(0.4);
        signal(SIGUSR1, handler);
        raise(SIGUSR1);
        recurse(800);
    } else if (!strcmp(argv[1], "thread")) {
        pthread_create(&thread, 0, worker, 0);
        pthread_join(thread, 0);
    } else if (!strcmp(argv[1], "alternate")) {
        /* The keeper cannot share the CPUs of both. */
        pthread_create(&thread, 0, alternate, 0);
        alternate(0);
        pthread_join(thread, 0);
    } else if (!strcmp(argv[1], "too-deep")) {
        recurse(5000);
        burn(0.4);
    }
    MPI_Finalize();
    return 0;
}
