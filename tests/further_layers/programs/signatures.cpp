#include "signatures.h"

#include <cstdarg>
#include <fcntl.h>
#include <mpi.h>
#include <unistd.h>

int odd_variable = 3;

double odd_many(int a, double b, long c, float d, int e, int f, int g, int h, int i, double j, double k, double l, double m,
                double n, double o, double p, long q) {
    double all[] = {1. * a, b, 1. * c, d, 1. * e, 1. * f, 1. * g, 1. * h, 1. * i, j, k, l, m, n, o, p, 1. * q}, sum = 0;
    for (double each : all) sum = 2 * sum + each;
    return sum;
}

long double odd_long_double(long double x, int n) { return x * n; }

__complex__ long double odd_complex(long double x) {
    __complex__ long double both = x;
    __imag__ both = -x;
    return both;
}

int odd_cramped(int number) { return 2 * number; }

Large odd_large(Large large) {
    large.words[0] += large.words[699];
    return large;
}

Pair odd_pair(long x) { return {x, -x}; }
WIDE Wide odd_wide(Wide x, Wide y) { return x * y; }

double odd_variadic(int count, ...) {
    va_list rest;
    double sum = 0;
    va_start(rest, count);
    while (count--) sum = 2 * sum + va_arg(rest, double);
    va_end(rest);
    return sum;
}

void odd_throws(int value) { throw value; }
void odd_jumps(jmp_buf target) { longjmp(target, 1); }

void odd_communicates(const char *file) {
    MPI_Barrier(MPI_COMM_WORLD);
    int descriptor = open(file, O_WRONLY | O_CREAT, 0600);
    if (write(descriptor, "12345", 5) == 5) close(descriptor);
    usleep(50000);
}
