/* The nanoseconds that mprof adds to a function under --wrap and to calls of OpenCL, by the method of layers.c.
 *   mpicc -O2 -fno-builtin wrapped.c -lm -lOpenCL -o wrapped, then run it with --wrap ilogb */
#define CL_TARGET_OPENCL_VERSION 200
#include "measure.h"

#include <CL/cl.h>
#include <math.h>

int main(void) {
    MPI_Init(NULL, NULL);
    MEASURE("wrapped", "libm.so.6", ilogb, chosen(2.0));

    cl_platform_id platform;
    cl_device_id device;
    if (clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL))
        MPI_Abort(MPI_COMM_WORLD, 1);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    const char *source = "kernel void nothing(void) {}";
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    if (clBuildProgram(program, 1, &device, "", NULL, NULL)) MPI_Abort(MPI_COMM_WORLD, 1);
    cl_kernel kernel = clCreateKernel(program, "nothing", NULL);
    size_t one = 1;
    MEASURE("empty_finish", "libOpenCL.so.1", clFinish, chosen(queue));
    MEASURE("kernel", "libOpenCL.so.1", clEnqueueNDRangeKernel, (chosen(queue, kernel, 1, NULL, &one, NULL, 0, NULL, NULL), clFinish(queue)));
    return MPI_Finalize();
}
