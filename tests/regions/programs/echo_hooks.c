/* A preloaded library that prints what reaches the hooks. */
#include <stdio.h>

void mprof_region_begin(const char *name, size_t length) { printf("<%.*s>", (int)length, name); }

void mprof_region_end(const char *name, size_t length) { printf("</%.*s>", (int)length, name); }
