/* Uses a known amount of the calling thread's CPU time, however busy the machine is. */
#include <time.h>

static inline double thread_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

/* A macro, so that all its time falls on the line that uses it. */
#define BURN(seconds)                                                           \
    for (double until = thread_seconds() + (seconds); thread_seconds() < until;) \
        for (volatile int step = 0; step < 200000; step++)
