// Stands in for the libraries of ROCTX and Caliper, and for a tool of the user's that takes NVTX.
#include <stdio.h>

int calls_of_stand_ins;

int roctxRangePushA(const char *name) { return calls_of_stand_ins++, 41; }
int roctxRangePop(void) { return calls_of_stand_ins++, 42; }
void cali_begin_region(const char *name) { calls_of_stand_ins++; }
void cali_end_region(const char *name) { calls_of_stand_ins++; }
int InitializeInjectionNvtx2(void *table) { return puts("the user's tool"), 1; }
