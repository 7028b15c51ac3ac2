// Uses an OpenCL device in the way that its argument names, and prints what it knows of that itself.
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <assert.h>
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

#include "../../compute_parts/programs/timing.h"

enum { ITEMS = 1024, LARGE_BYTES = 64 << 20 };

static const char *code =
    "kernel void spin(global float *x, int n) { float v = x[get_global_id(0)];"
    "  for (int i = 0; i < n; i++) v = v * 0.999f + 1; x[get_global_id(0)] = v; }"
    "kernel void clear(global float *x, int n) { x[get_global_id(0)] = n; }";
static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static cl_kernel kernels[2];
static cl_mem buffer;

void release_at_exit(cl_mem) __attribute__((weak));

static void launch(int kernel, int n, cl_event *event) {
    size_t items = ITEMS, group = 64;
    assert(!clSetKernelArg(kernels[kernel], 0, sizeof buffer, &buffer) && !clSetKernelArg(kernels[kernel], 1, sizeof n, &n));
    assert(!clEnqueueNDRangeKernel(queue, kernels[kernel], 1, NULL, &items, &group, 0, NULL, event));
}

static void timed(void) {
    double kernel_s = 0, wait_s = 0;
    for (int step = 0; step < 10; step++) {
        cl_event event;
        cl_ulong start, end;
        launch(0, 20000, &event);
        TIMED(wait_s, clFinish(queue)); // the wait
        assert(!clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL));
        assert(!clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL));
        kernel_s += (end - start) / 1e9;
        clReleaseEvent(event);
    }
    for (int step = 0; step < 300; step++) launch(1, 7, NULL);
    static float data[ITEMS];
    size_t origin[3] = {0}, region[3] = {16, 4, 2};
    assert(!clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 2048, 1000, data + 512, 0, NULL, NULL));
    assert(!clEnqueueCopyBuffer(queue, buffer, buffer, 0, 1024, 512, 0, NULL, NULL));
    assert(!clEnqueueReadBufferRect(queue, buffer, CL_TRUE, origin, origin, region, 0, 0, 0, 0, data, 0, NULL, NULL));
    assert(!clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, 2000, data, 0, NULL, NULL) && data[300] == 7);
    printf("kernel_s %.9f\nwait_s %f\n", kernel_s, wait_s);
}

// All that a program can see of the profiling that it did not ask for.
static void show(cl_command_queue shown) {
    cl_command_queue_properties flags;
    cl_queue_properties list[8] = {0};
    size_t bytes = 99;
    cl_event event;
    cl_ulong end;
    clGetCommandQueueInfo(shown, CL_QUEUE_PROPERTIES, sizeof flags, &flags, NULL);
    int error = clGetCommandQueueInfo(shown, CL_QUEUE_PROPERTIES_ARRAY, sizeof list, list, &bytes);
    cl_command_queue usual = queue;
    queue = shown;
    launch(1, 0, &event);
    queue = usual;
    clWaitForEvents(1, &event);
    printf("%lu %d %zu %lu %lu %d\n", flags, error, bytes, list[0], list[1],
           clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL));
    clReleaseEvent(event);
    clReleaseCommandQueue(shown);
}

static void queues(void) {
    cl_queue_properties unordered[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0};
    cl_queue_properties profiled[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0};
    show(clCreateCommandQueue(context, device, 0, NULL));
    show(clCreateCommandQueueWithProperties(context, device, NULL, NULL));
    show(clCreateCommandQueueWithProperties(context, device, unordered, NULL));
    show(clCreateCommandQueueWithProperties(context, device, profiled, NULL));
}

static void careless(void) {
    for (int step = 0; step < 3; step++) assert(clSetKernelArg(kernels[0], 9, 0, NULL) == CL_INVALID_ARG_INDEX); // fails
    assert(!clCreateBuffer(context, 0, 0, NULL, NULL));
    for (int step = 0; step < 5; step++) launch(1, 0, &(cl_event){0});
    clCreateBuffer(context, 0, 64, NULL, NULL);
}

__attribute__((noinline)) static void lazy(void) {
    launch(0, 100, NULL);
    clFinish(queue);
    for (double start = now(), began = MPI_Wtime(); now() - start < 2 + 3 * began;) {
        BURN(0.2); // the host's work
        launch(0, 100, NULL);
        clFinish(queue);
    }
}

static void copying(void) {
    char *data = calloc(1, LARGE_BYTES);
    cl_mem large = clCreateBuffer(context, 0, LARGE_BYTES, NULL, NULL);
    launch(0, 100, NULL);
    clFinish(queue);
    for (double start = now(), began = MPI_Wtime(); now() - start < 1 + 2 * began;)
        clEnqueueWriteBuffer(queue, large, CL_TRUE, 0, LARGE_BYTES, data, 0, NULL, NULL); // the copy
    clReleaseMemObject(large);
}

// More commands wait at once than half of what mprof keeps, and then as many again run.
static void backlog(void) {
    cl_event gate = clCreateUserEvent(context, NULL);
    assert(!clEnqueueBarrierWithWaitList(queue, 1, &gate, NULL));
    for (int step = 0; step < 68000; step++) {
        launch(1, 0, NULL);
        if (step == 34000) clSetUserEventStatus(gate, CL_COMPLETE), clFinish(queue);
    }
    clReleaseEvent(gate);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Wtime();
    cl_platform_id platform;
    assert(!clGetPlatformIDs(1, &platform, NULL) && !clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueue(context, device, strcmp(argv[1], "timed") ? 0 : CL_QUEUE_PROFILING_ENABLE, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &code, NULL, NULL);
    double build_s = 0;
    TIMED(build_s, assert(!clBuildProgram(program, 1, &device, "", NULL, NULL)));
    kernels[0] = clCreateKernel(program, "spin", NULL);
    kernels[1] = clCreateKernel(program, "clear", NULL);
    buffer = clCreateBuffer(context, 0, ITEMS * sizeof(float), NULL, NULL);
    assert(!clEnqueueFillBuffer(queue, buffer, &(float){0}, sizeof(float), 0, ITEMS * sizeof(float), 0, NULL, NULL));
    clFinish(queue);

    if (!strcmp(argv[1], "timed")) timed(), printf("build_s %f\n", build_s);
    if (!strcmp(argv[1], "queues")) queues();
    if (!strcmp(argv[1], "careless")) careless();
    if (!strcmp(argv[1], "backlog")) backlog();
    if (!strcmp(argv[1], "lazy")) lazy();
    if (!strcmp(argv[1], "copying")) copying();

    clFinish(queue);
    MPI_Finalize();
    // As destructors would.
    if (release_at_exit) release_at_exit(buffer);
    else clReleaseMemObject(buffer);
    clReleaseKernel(kernels[0]);
    clReleaseKernel(kernels[1]);
    clReleaseProgram(program);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
}
