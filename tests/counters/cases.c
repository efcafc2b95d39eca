// counter_cases CASE [NUMBER] runs one small OpenCL program, and fails if its results are not what they would be alone.
#include "vendor/opencl_api.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define ITEMS 1024
#define FRESH_PAGES 2000
#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))

static const char source[] = "kernel void add(global int *a) { a[get_global_id(0)] += 1; }\n"
                             "kernel void twice(global int *a) { a[get_global_id(0)] *= 2; }\n"
                             "kernel void touch(global char *a, int page) { a[get_global_id(0) * page] = 1; }\n"
                             "kernel void churn(global uint *a, int rounds) {\n"
                             "    uint x = a[get_global_id(0)];\n"
                             "    for (int i = 0; i < rounds; i++) x = (x ^ x >> 7) * 2654435761u + 1;\n"
                             "    a[get_global_id(0)] = x;\n"
                             "}\n"
                             "kernel void brighten(read_only image2d_t in, write_only image2d_t out) {\n"
                             "    int2 at = (int2)(get_global_id(0), 0);\n"
                             "    write_imagei(out, at, read_imagei(in, at) + 1);\n"
                             "}\n";

static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static cl_program program;
static cl_mem numbers;
static long number;

static cl_program build(const char *text)
{
    cl_program built = clCreateProgramWithSource(context, 1, &text, NULL, NULL);
    CHECK(clBuildProgram(built, 0, NULL, "", NULL, NULL) == CL_SUCCESS);
    return built;
}

static cl_mem zeros(void)
{
    static int nothing[ITEMS];
    return clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof nothing, nothing, NULL);
}

static cl_kernel kernel_on(const char *name, cl_mem buffer)
{
    cl_kernel kernel = clCreateKernel(program, name, NULL);
    CHECK(clSetKernelArg(kernel, 0, sizeof(cl_mem), (const void *)&buffer) == CL_SUCCESS);
    return kernel;
}

static void launch_on(cl_command_queue on, cl_kernel kernel, size_t items, cl_event after, cl_event *event)
{
    CHECK(!clEnqueueNDRangeKernel(on, kernel, 1, NULL, &items, NULL, after != NULL, after ? &after : NULL, event));
}

static void launch(cl_kernel kernel, size_t items)
{
    launch_on(queue, kernel, items, NULL, NULL);
}

static void expect_in(cl_mem buffer, size_t index, int expected)
{
    int found;
    CHECK(!clEnqueueReadBuffer(queue, buffer, CL_TRUE, index * sizeof found, sizeof found, &found, 0, NULL, NULL));
    CHECK(found == expected);
}

// ---- Cases

static void in_place(void)
{
    cl_kernel add = kernel_on("add", numbers), twice = kernel_on("twice", numbers);
    for (int i = 0; i < 3; i++) {
        launch(add, ITEMS);
        launch(twice, ITEMS);
    }
    CHECK(clEnqueueNDRangeKernel(queue, add, 0, NULL, NULL, NULL, 0, NULL, NULL) != CL_SUCCESS);
    launch(add, ITEMS);
    expect_in(numbers, ITEMS - 1, 15);
}

static void sub_buffer(void)
{
    cl_buffer_region half = {ITEMS / 2 * sizeof(int), ITEMS / 2 * sizeof(int)};
    cl_mem part = clCreateSubBuffer(numbers, 0, CL_BUFFER_CREATE_TYPE_REGION, &half, NULL);
    launch(kernel_on("add", part), ITEMS / 2);
    expect_in(numbers, 0, 0);
    expect_in(numbers, ITEMS - 1, 1);
}

static void image(void)
{
    int pixels[64][4] = {{0}};
    cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 64, .image_height = 1};
    cl_mem picture = clCreateImage(context, CL_MEM_COPY_HOST_PTR, &(cl_image_format){CL_RGBA, CL_SIGNED_INT32}, &shape,
                                   pixels, NULL);
    cl_kernel brighten = kernel_on("brighten", picture);
    CHECK(!clSetKernelArg(brighten, 1, sizeof(cl_mem), (const void *)&picture));
    launch(brighten, 64);
    CHECK(!clEnqueueReadImage(queue, picture, CL_TRUE, (size_t[3]){0}, (size_t[]){64, 1, 1}, 0, 0, pixels, 0, NULL,
                              NULL));
    CHECK(pixels[63][0] == 1);
}

static void shared_memory(void)
{
    int *shared = clSVMAlloc(context, CL_MEM_READ_WRITE, ITEMS * sizeof(int), 0);
    cl_kernel add = clCreateKernel(program, "add", NULL);
    CHECK(shared && !clSetKernelArgSVMPointer(add, 0, shared));
    CHECK(!clEnqueueSVMMemFill(queue, shared, &(int){0}, sizeof(int), ITEMS * sizeof(int), 0, NULL, NULL));
    launch(add, ITEMS);
    CHECK(!clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_READ, shared, sizeof(int), 0, NULL, NULL) && *shared == 1);
}

static void prints(void)
{
    program = build("kernel void greet(global int *a) { printf(\"hello\\n\"); }");
    launch(kernel_on("greet", numbers), 1);
}

static void user_event(void)
{
    cl_kernel add = kernel_on("add", numbers);
    cl_event gate = clCreateUserEvent(context, NULL);
    launch(add, ITEMS);
    launch_on(queue, add, ITEMS, gate, NULL);
    launch(add, ITEMS);
    CHECK(!clSetUserEventStatus(gate, CL_COMPLETE) && !clFinish(queue));
    launch(add, ITEMS);
    expect_in(numbers, 0, 4);
}

// The kernel waits for a copy on another queue, which waits for the user event.
static void hidden_user_event(void)
{
    cl_event gate = clCreateUserEvent(context, NULL), written;
    cl_command_queue other = clCreateCommandQueue(context, device, 0, NULL);
    static const int five = 5;
    CHECK(!clEnqueueWriteBuffer(other, numbers, CL_FALSE, 0, sizeof five, &five, 1, &gate, &written));
    launch_on(queue, kernel_on("add", numbers), ITEMS, written, NULL);
    CHECK(!clSetUserEventStatus(gate, CL_COMPLETE));
    expect_in(numbers, 0, 6);
}

static atomic_bool is_over;

static void CL_CALLBACK launch_again(cl_event event, cl_int execution, void *kernel)
{
    (void)event, (void)execution;
    launch(kernel, ITEMS);
    is_over = true;
}

static void from_callback(void)
{
    cl_event gate = clCreateUserEvent(context, NULL), marker;
    CHECK(!clEnqueueMarkerWithWaitList(queue, 1, &gate, &marker));
    CHECK(!clSetEventCallback(marker, CL_COMPLETE, launch_again, kernel_on("add", numbers)));
    CHECK(!clSetUserEventStatus(gate, CL_COMPLETE));
    while (!is_over)
        usleep(1000);
    expect_in(numbers, 0, 1);
}

static void *launch_many(void *buffer)
{
    cl_command_queue own = clCreateCommandQueue(context, device, 0, NULL);
    cl_kernel add = kernel_on("add", buffer);
    for (int i = 0; i < 10; i++)
        launch_on(own, add, ITEMS, NULL, NULL);
    CHECK(!clFinish(own) && !clReleaseCommandQueue(own));
    return NULL;
}

static void threads(void)
{
    pthread_t thread;
    cl_mem other = zeros();
    CHECK(!pthread_create(&thread, NULL, launch_many, other));
    launch_many(numbers);
    CHECK(!pthread_join(thread, NULL));
    expect_in(numbers, 0, 10);
    expect_in(other, 0, 10);
}

static char *fresh_pages(void)
{
    size_t size = FRESH_PAGES * (size_t)getpagesize();
    char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED);
    madvise(pages, size, MADV_NOHUGEPAGE);
    return pages;
}

static void *fault_forever(void *unused)
{
    for (char *page = fresh_pages(); !is_over; madvise(page, 1, MADV_DONTNEED))
        *(volatile char *)page = 1;
    return unused;
}

// Touches fresh pages, twice, then works for 1 and for 8 units of time. Meanwhile a thread of the program's faults.
static void known_work(void)
{
    pthread_t thread;
    int page = getpagesize();
    CHECK(!pthread_create(&thread, NULL, fault_forever, NULL));
    cl_mem pages = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, FRESH_PAGES * (size_t)page, fresh_pages(), NULL);
    cl_kernel touch = kernel_on("touch", pages), churn = kernel_on("churn", numbers);
    CHECK(!clSetKernelArg(touch, 1, sizeof page, &page));
    launch(touch, FRESH_PAGES);
    launch(touch, FRESH_PAGES);
    for (int rounds = 5000; rounds <= 40000; rounds *= 8) {
        CHECK(!clSetKernelArg(churn, 1, sizeof rounds, &rounds));
        launch(churn, ITEMS);
    }
    is_over = true;
    CHECK(!clFinish(queue) && !pthread_join(thread, NULL));
}

// From its second run in a folder, the second launch has another size.
static void changes(void)
{
    bool is_first = access("has-run", F_OK) != 0;
    CHECK(!fclose(fopen("has-run", "w")));
    cl_kernel add = kernel_on("add", numbers);
    launch(add, ITEMS);
    launch(add, is_first ? ITEMS : (size_t)number);
}

int main(int count, char **words)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {
#define CASE(name) {#name, name}
        CASE(in_place),      CASE(sub_buffer), CASE(image),      CASE(shared_memory),
        CASE(prints),        CASE(user_event), CASE(changes),    CASE(hidden_user_event),
        CASE(from_callback), CASE(threads),    CASE(known_work),
    };
    cl_platform_id platforms[8];
    cl_uint platform_count = 0;
    CHECK(!clGetPlatformIDs(8, platforms, &platform_count));
    for (cl_uint i = 0; i < platform_count && i < 8 && !device; i++)
        clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_CPU, 1, &device, NULL);
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueue(context, device, 0, NULL);
    program = build(source);
    numbers = zeros();
    number = count > 2 ? strtol(words[2], NULL, 10) : 0;
    for (size_t i = 0; count > 1 && i < sizeof cases / sizeof *cases; i++) {
        if (strcmp(words[1], cases[i].name) == 0) {
            cases[i].run();
            CHECK(!clFinish(queue));
            puts("done");
            return 0;
        }
    }
    return 2;
}
