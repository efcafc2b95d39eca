// An empty kernel on every device of every platform, since each may have another driver.
#include "trials/trial.h"
#include "vendor/opencl_api.h"

#define LIST_MAX 64

static struct {
    TRIAL_MEMBER(clGetPlatformIDs);
    TRIAL_MEMBER(clGetDeviceIDs);
    TRIAL_MEMBER(clGetDeviceInfo);
    TRIAL_MEMBER(clCreateContext);
    TRIAL_MEMBER(clCreateCommandQueue);
    TRIAL_MEMBER(clCreateProgramWithSource);
    TRIAL_MEMBER(clBuildProgram);
    TRIAL_MEMBER(clCreateKernel);
    TRIAL_MEMBER(clEnqueueNDRangeKernel);
    TRIAL_MEMBER(clFinish);
} cl;

static bool load(void)
{
    void *library = trial_open((const char *const[]){"libOpenCL.so.1", "libOpenCL.so", NULL});
    return library && TRIAL_FIND(cl, library, clGetPlatformIDs) && TRIAL_FIND(cl, library, clGetDeviceIDs) &&
           TRIAL_FIND(cl, library, clGetDeviceInfo) && TRIAL_FIND(cl, library, clCreateContext) &&
           TRIAL_FIND(cl, library, clCreateCommandQueue) && TRIAL_FIND(cl, library, clCreateProgramWithSource) &&
           TRIAL_FIND(cl, library, clBuildProgram) && TRIAL_FIND(cl, library, clCreateKernel) &&
           TRIAL_FIND(cl, library, clEnqueueNDRangeKernel) && TRIAL_FIND(cl, library, clFinish);
}

static cl_kernel build_kernel(cl_context context, cl_device_id device)
{
    const char *source = "kernel void gpuline_trial(void) {}";
    cl_int status;
    cl_program program = cl.clCreateProgramWithSource(context, 1, &source, NULL, &status);
    if (!trial_check("clCreateProgramWithSource", status) ||
        !TRIAL_CALL(cl, clBuildProgram, program, 1, &device, "", NULL, NULL))
        return NULL;
    cl_kernel kernel = cl.clCreateKernel(program, "gpuline_trial", &status);
    return trial_check("clCreateKernel", status) ? kernel : NULL;
}

// As most programs do, it asks for neither profiling nor an event.
static void run_on(cl_device_id device)
{
    char name[TRIAL_NAME_SIZE] = "";
    cl.clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name - 1, name, NULL);
    trial_on(name);
    cl_int status;
    cl_context context = cl.clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    if (!trial_check("clCreateContext", status))
        return;
    cl_command_queue queue = cl.clCreateCommandQueue(context, device, 0, &status);
    cl_kernel kernel = trial_check("clCreateCommandQueue", status) ? build_kernel(context, device) : NULL;
    const size_t items = 1;
    if (kernel && TRIAL_CALL(cl, clEnqueueNDRangeKernel, queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL) &&
        TRIAL_CALL(cl, clFinish, queue))
        trial_ran("a kernel");
}

void trial_run(void)
{
    cl_platform_id platforms[LIST_MAX];
    cl_uint platform_count = 0;
    if (!load() || !TRIAL_CALL(cl, clGetPlatformIDs, LIST_MAX, platforms, &platform_count))
        return;
    for (cl_uint platform = 0; platform < platform_count && platform < LIST_MAX; platform++) {
        cl_device_id devices[LIST_MAX];
        cl_uint count = 0;
        if (cl.clGetDeviceIDs(platforms[platform], CL_DEVICE_TYPE_ALL, LIST_MAX, devices, &count) != CL_SUCCESS)
            continue;
        for (cl_uint device = 0; device < count && device < LIST_MAX; device++)
            run_on(devices[device]);
    }
}
