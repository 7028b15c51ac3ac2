/* A shared library whose functions use as much CPU time as they are told. */
#include "burn.h"

#define APART __attribute__((noinline))

APART void heavy(double seconds) {
    BURN(seconds); /* heavy's line */
}

APART void light(double seconds) {
    BURN(seconds); /* light's line */
}

/* Stripping takes this name away, and leaves the exported ones on both sides of it. */
static APART void nameless(double seconds) { BURN(seconds); }

APART void call_nameless(double seconds) { nameless(seconds); }

APART void descend(int depth, double seconds) {
    if (depth > 0) {
        descend(depth - 1, seconds);
    } else {
        BURN(seconds);
    }
}
