// A library whose destructor releases a buffer of OpenCL.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>

static cl_mem kept;

void release_at_exit(cl_mem buffer) { kept = buffer; }

__attribute__((destructor)) static void release(void) { clReleaseMemObject(kept); }
