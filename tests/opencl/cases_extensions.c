// Cases for extensions and builds. Each function is called with the type that Khronos's headers give it.
#include "cases.h"
#include "fake_icd.h"

#define ON(owner, function) ((__typeof__(&(function)))clGetExtensionFunctionAddressForPlatform(owner, #function))
#define FIND(function) ON(platform, function)
#define NO_EVENTS 0, NULL, NULL

static cl_program program_of(const char *source)
{
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    CHECK(!program);
    return program;
}

static cl_kernel kernel_of(const char *source, const char *name)
{
    cl_program program = program_of(source);
    CHECK(clBuildProgram(program, 1, &device, "", NULL, NULL));
    return clCreateKernel(program, name, NULL);
}

// Each copy has a size of its own, by which the test knows it.
static void usm(void)
{
    static char plain[4096];
    cl_command_queue queue = make_queue(0);
    cl_int status;
    char *on_host = FIND(clHostMemAllocINTEL)(context, NULL, 1024, 0, NULL);
    char *on_device = FIND(clDeviceMemAllocINTEL)(context, device, NULL, 2048, 0, NULL);
    char *shared = FIND(clSharedMemAllocINTEL)(context, NULL, NULL, 4096, 0, NULL);
    CHECK(FIND(clDeviceMemAllocINTEL)(context, device, NULL, 0, 0, &status) || status != CL_INVALID_BUFFER_SIZE);
    char *ends[][2] = {{plain, on_device},   {on_host + 512, on_device + 1024},
                       {on_device, shared},  {shared + 8, plain},
                       {on_device, on_host}, {plain, on_host}};
    for (size_t i = 0; i < sizeof ends / sizeof ends[0]; i++)
        CHECK(FIND(clEnqueueMemcpyINTEL)(queue, i == 0, ends[i][1], ends[i][0], 101 + i, NO_EVENTS));
    CHECK(FIND(clEnqueueMemFillINTEL)(queue, on_device, plain, 4, 2000, NO_EVENTS));
    CHECK(FIND(clEnqueueMemsetINTEL)(queue, shared, 7, 3000, NO_EVENTS));
    CHECK(FIND(clEnqueueMigrateMemINTEL)(queue, shared, 4000, CL_MIGRATE_MEM_OBJECT_HOST, NO_EVENTS));
    printf("advice %d\n", FIND(clEnqueueMemAdviseINTEL)(queue, shared, 4096, 0, NO_EVENTS));
    CHECK(clFinish(queue));
    printf("%d\n", shared[2999]);
    CHECK(FIND(clMemFreeINTEL)(context, on_host));
    CHECK(FIND(clMemBlockingFreeINTEL)(context, on_device));
}

static void usm_argument(void)
{
    cl_command_queue queue = make_queue(0);
    int *count = FIND(clSharedMemAllocINTEL)(context, device, NULL, 64 * sizeof *count, 0, NULL);
    cl_kernel kernel = kernel_of("kernel void add(global int *count) { count[get_global_id(0)]++; }", "add");
    *count = 0;
    CHECK(FIND(clSetKernelArgMemPointerINTEL)(kernel, 0, count));
    launch(queue, kernel, NULL, NULL);
    CHECK(clFinish(queue));
    printf("%d\n", *count);
}

// The fake's two devices, each with an allocation from before it has a queue.
static void usm_peers(void)
{
    cl_device_id devices[2];
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 2, devices, NULL));
    context = clCreateContext(NULL, 2, devices, NULL, NULL, NULL);
    void *from = FIND(clDeviceMemAllocINTEL)(context, devices[0], NULL, 1000, 0, NULL);
    void *to = FIND(clDeviceMemAllocINTEL)(context, devices[1], NULL, 2000, 0, NULL);
    CHECK(FIND(clEnqueueMemcpyINTEL)(make_queue(0), CL_TRUE, to, from, 500, NO_EVENTS));
    CHECK(FIND(clMemFreeINTEL)(context, from) || FIND(clMemFreeINTEL)(context, to));
}

// Both platforms' functions are looked up before either is called.
static void two_platforms(void)
{
    static char from[8], to[8];
    cl_platform_id platforms[2];
    CHECK(clGetPlatformIDs(2, platforms, NULL));
    clEnqueueMemcpyINTEL_fn copies[] = {ON(platforms[0], clEnqueueMemcpyINTEL), ON(platforms[1], clEnqueueMemcpyINTEL)};
    for (int i = 0; i < 1000; i++)
        CHECK(copies[0] != ON(platforms[0], clEnqueueMemcpyINTEL));
    for (size_t i = 0; i < 2; i++) {
        CHECK(clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, 1, &device, NULL));
        context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
        CHECK(copies[i](make_queue(0), CL_TRUE, to, from, 1 + i, NO_EVENTS));
    }
}

static void looks_up_a_novelty(void)
{
    CHECK(!FIND(clEnqueueNoveltyFAKE));
    CHECK(FIND(clEnqueueNoveltyFAKE)(make_queue(0), 0, 0, 0, 0, 0, 0, 0, 0, 0, NULL) != CL_INVALID_VALUE);
}

static void calls_a_novelty(void)
{
    cl_command_queue queue = make_queue(0);
    double sum = 0;
    for (int i = 0; i < 2; i++)
        CHECK(FIND(clEnqueueNoveltyFAKE)(queue, 0.5F, 1, 2, 3, 4, 5, 6, 0.25, 7, &sum));
    launch(queue, make_kernel("first"), NULL, NULL);
    CHECK(clFinish(queue));
    printf("%g\n", sum);
}

static void fake_command_buffer(void)
{
    cl_command_queue own = make_queue(0), other = make_queue(0);
    cl_command_buffer_khr buffer = FIND(clCreateCommandBufferKHR)(1, &own, NULL, NULL);
    CHECK(FIND(clEnqueueCommandBufferKHR)(0, NULL, buffer, NO_EVENTS));
    CHECK(clFinish(own));
    CHECK(FIND(clEnqueueCommandBufferKHR)(1, &other, buffer, NO_EVENTS));
    CHECK(clFinish(other));
}

// Runs a slow kernel by itself, and then three times a buffer that has it twice.
static void run_command_buffer(cl_command_queue_properties properties)
{
    const size_t one = 1;
    cl_command_queue queue = make_queue(properties);
    cl_mem data = clCreateBuffer(context, 0, sizeof(cl_int), NULL, NULL);
    cl_kernel slow = kernel_of(
        "kernel void slow(global volatile uint *p) { for (int i = 0; i < 4000000; i++) *p = *p * 3 + 1; }", "slow");
    CHECK(clSetKernelArg(slow, 0, sizeof(cl_mem), &data));
    for (int i = 0; i < 2; i++)
        CHECK(clEnqueueNDRangeKernel(queue, slow, 1, NULL, &one, NULL, NO_EVENTS) || clFinish(queue));
    cl_command_buffer_khr buffer = FIND(clCreateCommandBufferKHR)(1, &queue, NULL, NULL);
    cl_sync_point_khr first;
    CHECK(FIND(clCommandNDRangeKernelKHR)(buffer, NULL, NULL, slow, 1, NULL, &one, NULL, 0, NULL, &first, NULL));
    CHECK(FIND(clCommandNDRangeKernelKHR)(buffer, NULL, NULL, slow, 1, NULL, &one, NULL, 1, &first, NULL, NULL));
    CHECK(FIND(clFinalizeCommandBufferKHR)(buffer));
    for (int i = 0; i < 3; i++) {
        cl_int status;
        // PoCL 3.1 takes the buffer for pending until a callback of its own has run.
        while ((status = FIND(clEnqueueCommandBufferKHR)(0, NULL, buffer, NO_EVENTS)) == CL_INVALID_OPERATION)
            pause_ms(1);
        CHECK(status || clFinish(queue));
    }
}

static void command_buffer(void)
{
    run_command_buffer(0);
}

static void command_buffer_out_of_order(void)
{
    run_command_buffer(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
}

#define ONE "kernel void one(void) {}"
#define TWO "kernel void two(void) {}"

static void build_from_binary_of(cl_program original)
{
    size_t size;
    CHECK(clGetProgramInfo(original, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
    unsigned char *binary = malloc(size);
    CHECK(clGetProgramInfo(original, CL_PROGRAM_BINARIES, sizeof binary, (void *)&binary, NULL));
    cl_program copy =
        clCreateProgramWithBinary(context, 1, &device, &size, (const unsigned char **)&binary, NULL, NULL);
    CHECK(clBuildProgram(copy, 1, &device, "", NULL, NULL));
    free(binary);
}

static void compile_and_link(const char *header_text)
{
    const char *name = "part.h";
    cl_program header = program_of(header_text), program = program_of("#include \"part.h\"\n");
    CHECK(clCompileProgram(program, 1, &device, "", 1, &header, &name, NULL, NULL));
    CHECK(!clLinkProgram(context, 1, &device, "", 1, &program, NULL, NULL, NULL));
}

static void builds(void)
{
    const char *halves[] = {"kernel void IGNORED", "one(void) {}"};
    cl_program one = program_of(ONE), two = program_of(TWO);
    cl_program split = clCreateProgramWithSource(context, 2, halves, (size_t[]){sizeof "kernel void", 0}, NULL);
    CHECK(clBuildProgram(one, 1, &device, "", NULL, NULL));
    CHECK(clBuildProgram(two, 1, &device, "", NULL, NULL));
    CHECK(clBuildProgram(split, 0, NULL, NULL, NULL, NULL));
    CHECK(clBuildProgram(program_of(ONE), 1, &device, "-DOTHER", NULL, NULL));
    build_from_binary_of(one);
    build_from_binary_of(two);
    build_from_binary_of(one);
    compile_and_link(ONE);
    compile_and_link(TWO);
    compile_and_link(ONE);
}

static void device_side_enqueue(void)
{
    const cl_queue_properties on_device[] = {
        CL_QUEUE_PROPERTIES, CL_QUEUE_ON_DEVICE | CL_QUEUE_ON_DEVICE_DEFAULT | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE,
        0};
    CHECK(!clCreateCommandQueueWithProperties(context, device, on_device, NULL));
    cl_command_queue queue = make_queue(CL_QUEUE_PROFILING_ENABLE);
    cl_mem data = clCreateBuffer(context, 0, sizeof(cl_int), NULL, NULL);
    cl_program program =
        program_of("kernel void parent(global volatile uint *p) {"
                   "    enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(1),"
                   "                   ^{ for (int i = 0; i < 4000000; i++) *p = *p * 3 + 1; });"
                   "}");
    CHECK(clBuildProgram(program, 1, &device, "-cl-std=CL2.0", NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, "parent", NULL);
    cl_event event;
    cl_ulong start, complete;
    CHECK(clSetKernelArg(kernel, 0, sizeof(cl_mem), &data));
    CHECK(clEnqueueTask(queue, kernel, 0, NULL, &event) || clFinish(queue));
    CHECK(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL));
    CHECK(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_COMPLETE, sizeof complete, &complete, NULL));
    printf("%llu\n", (unsigned long long)(complete - start));
}

const struct named_case extension_cases[] = {
    {"usm", usm},
    {"usm_argument", usm_argument},
    {"usm_peers", usm_peers},
    {"two_platforms", two_platforms},
    {"looks_up_a_novelty", looks_up_a_novelty},
    {"calls_a_novelty", calls_a_novelty},
    {"fake_command_buffer", fake_command_buffer},
    {"command_buffer", command_buffer},
    {"command_buffer_out_of_order", command_buffer_out_of_order},
    {"builds", builds},
    {"device_side_enqueue", device_side_enqueue},
    {NULL, NULL},
};
