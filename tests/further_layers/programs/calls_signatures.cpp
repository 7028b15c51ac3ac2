#include <cassert>
#include <mpi.h>
#include <pthread.h>

#include "../../compute_parts/programs/timing.h"
#include "signatures.h"

WIDE static void wide() {
    Wide product = odd_wide(Wide{1, 2, 3, 4}, Wide{5, 6, 7, 8});
    assert(product[0] == 5 && product[3] == 32);
}

// Its frame has no fixed size.
static void check(int spare_bytes) {
    volatile char spare[spare_bytes];
    spare[0] = 1;
    assert(odd_many(1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1) == 0x15555);
    assert(odd_long_double(1 + 0x1p-60L, 2) == 2 + 0x1p-59L);
    __complex__ long double both = odd_complex(0.5L);
    assert(__real__ both == 0.5L && __imag__ both == -0.5L);
    static Large large;
    large.words[699] = 9;
    assert(odd_large(large).words[0] == 9 && odd_pair(4).second == -4 && odd_variable == 3);
    assert(odd_variadic(11, 1., 1., 1., 1., 1., 1., 1., 1., 1., 0., 1.) == 2045);
    wide();
    try {
        odd_throws(7);
        assert(false);
    } catch (int value) {
        assert(value == 7);
    }
    static jmp_buf target;
    if (!setjmp(target)) odd_jumps(target), assert(false);
}

// Its stack has no room for a second copy of its frame.
static void *cramped(void *) {
    volatile char spare[40 << 10];
    spare[0] = 1;
    assert(odd_cramped(spare[0]) == 2);
    return nullptr;
}

int main(int argc, char **argv) {
    check(1);
    MPI_Init(&argc, &argv);
    for (int step = 0; step < 100; step++) check(1 + 2000 * step);
    pthread_attr_t small_stack;
    pthread_t thread;
    pthread_attr_init(&small_stack);
    pthread_attr_setstacksize(&small_stack, 72 << 10);
    assert(!pthread_create(&thread, &small_stack, cramped, nullptr) && !pthread_join(thread, nullptr));
    PRINT_TIME("outer_s", odd_communicates("written")); // the outer call
    MPI_Finalize();
    check(1);
}
