// nvtx_scenarios NAME [ARG]: uses NVTX in one way, and prints what push and pop return.
#include <nvtx3/nvToolsExt.h>

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include <wchar.h>

#define THREADS 8
#define MANY_DOMAINS 40

static const char *argument;

static void show(int level)
{
    printf("%d ", level);
}

// Valid until this thread's next call.
static nvtxEventAttributes_t *titled(const char *name)
{
    static _Thread_local nvtxEventAttributes_t attributes;
    attributes = (nvtxEventAttributes_t){.version = NVTX_VERSION, .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE};
    attributes.messageType = NVTX_MESSAGE_TYPE_ASCII;
    attributes.message.ascii = name;
    return &attributes;
}

static void *end_range(void *id)
{
    nvtxRangeEnd(*(nvtxRangeId_t *)id);
    return NULL;
}

static void ranges(void)
{
    nvtxRangeId_t handed_over = nvtxRangeStartA("handed over");
    show(nvtxRangePushA("outer"));
    nvtxRangeId_t crossing = nvtxRangeStartEx(titled("crossing"));
    char reused[16];
    for (int i = 0; i < 3; i++) {
        snprintf(reused, sizeof reused, "inner %d", i % 2);
        show(i ? nvtxRangePushA(reused) : nvtxRangePushEx(titled(reused)));
        show(nvtxRangePop());
    }
    nvtxMarkA("plain mark");
    nvtxMarkEx(titled("full mark"));
    show(nvtxRangePop());
    nvtxRangeEnd(crossing);
    pthread_t thread;
    pthread_create(&thread, NULL, end_range, &handed_over);
    pthread_join(thread, NULL);
}

static void domains(void)
{
    nvtxDomainHandle_t io = nvtxDomainCreateA("io"), net = nvtxDomainCreateW(L"n\u00e9t");
    show(nvtxDomainRangePushEx(io, titled("read")));
    show(nvtxDomainRangePushEx(net, titled("send")));
    show(nvtxRangePushA("default"));
    show(nvtxDomainRangePushEx(net, titled("retry")));
    show(nvtxDomainRangePop(io));
    show(nvtxDomainRangePop(net));
    show(nvtxDomainRangePop(net));
    show(nvtxDomainRangePop(NULL));
    nvtxDomainRangeEnd(io, nvtxDomainRangeStartEx(io, titled("async")));

    nvtxNameCategoryA(1, "one");
    nvtxNameCategoryW(2, L"two");
    nvtxDomainNameCategoryA(io, 1, "disk");
    nvtxDomainNameCategoryW(io, 2, L"tape");
    for (uint32_t category = 1; category <= 3; category++) {
        nvtxEventAttributes_t *attributes = titled("sorted");
        attributes->category = category;
        nvtxMarkEx(attributes);
        nvtxDomainMarkEx(io, attributes);
    }
    nvtxDomainDestroy(io);
}

static void many_domains(void)
{
    nvtxDomainHandle_t handles[MANY_DOMAINS];
    for (int i = 0; i < MANY_DOMAINS; i++) {
        char name[24];
        snprintf(name, sizeof name, "domain %d", i);
        handles[i] = nvtxDomainCreateA(name);
        nvtxDomainRangePushEx(handles[i], titled("open"));
    }
    for (int i = 0; i < MANY_DOMAINS; i++)
        nvtxDomainRangePop(handles[i]);
}

static void strings(void)
{
    nvtxEventAttributes_t *attributes = titled(NULL);
    attributes->messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    attributes->message.registered = nvtxDomainRegisterStringA(NULL, "registered");
    nvtxMarkEx(attributes);
    attributes->message.registered = nvtxDomainRegisterStringW(NULL, L"registered \u00b5");
    nvtxMarkEx(attributes);
    attributes->messageType = NVTX_MESSAGE_TYPE_UNICODE;
    attributes->message.unicode = L"\u65e5\u672c";
    nvtxMarkEx(attributes);
    nvtxRangePushW(L"pushed \U0001f600");
    nvtxRangePop();
    nvtxRangeEnd(nvtxRangeStartW(L"started"));
    nvtxMarkW((wchar_t[]){'x', 0xd800, -1, 0});
    static wchar_t long_name[1001];
    nvtxMarkW(wmemset(long_name, 0x20ac, 1000));
}

static void push_payload(int32_t type, union payload_t payload)
{
    nvtxEventAttributes_t *attributes = titled("payload");
    attributes->payloadType = type;
    attributes->payload = payload;
    nvtxRangePushEx(attributes);
    nvtxRangePop();
}

static void payloads(void)
{
    push_payload(NVTX_PAYLOAD_TYPE_UNSIGNED_INT64, (union payload_t){.ullValue = INT64_MAX});
    push_payload(NVTX_PAYLOAD_TYPE_UNSIGNED_INT64, (union payload_t){.ullValue = UINT64_C(3) << 62});
    push_payload(NVTX_PAYLOAD_TYPE_INT64, (union payload_t){.llValue = -5});
    push_payload(NVTX_PAYLOAD_TYPE_INT64, (union payload_t){.llValue = INT64_MIN});
    push_payload(NVTX_PAYLOAD_TYPE_DOUBLE, (union payload_t){.dValue = 0.1});
    push_payload(NVTX_PAYLOAD_TYPE_UNSIGNED_INT32, (union payload_t){.uiValue = UINT32_MAX});
    push_payload(NVTX_PAYLOAD_TYPE_INT32, (union payload_t){.iValue = -7});
    push_payload(NVTX_PAYLOAD_TYPE_FLOAT, (union payload_t){.fValue = 1.5F});
    push_payload(99, (union payload_t){.llValue = 1});
}

static void odd_arguments(void)
{
    show(nvtxRangePop());
    errno = EDOM;
    nvtxDomainRangePop(nvtxDomainCreateA("never pushed"));
    nvtxRangeEnd(0);
    nvtxRangeEnd(12345);
    nvtxNameOsThreadA(0, NULL);
    nvtxNameOsThreadW(0, NULL);
    nvtxNameCategoryA(4, NULL);
    nvtxDomainResourceDestroy(nvtxDomainResourceCreate(NULL, NULL));
    nvtxDomainRegisterStringW(NULL, NULL);
    nvtxRangePushA(NULL);
    nvtxRangePushW(NULL);
    nvtxDomainRangePushEx(nvtxDomainCreateA(NULL), NULL);
    nvtxRangePushEx(&(nvtxEventAttributes_t){.messageType = 99, .message.ascii = (char *)1});
    nvtxRangePushEx(&(nvtxEventAttributes_t){.size = 8, .messageType = 1, .message.ascii = (char *)1});
    nvtxRangePushEx(&(nvtxEventAttributes_t){.messageType = NVTX_MESSAGE_TYPE_ASCII, .message.ascii = "no size"});
    for (int i = 0; i < 6; i++)
        nvtxRangePop();
    show(errno == EDOM);
}

static pthread_barrier_t together;

static void name_this_thread(long number, const char *name)
{
    nvtxResourceAttributes_t resource = {.messageType = NVTX_MESSAGE_TYPE_ASCII, .message.ascii = name};
    resource.identifierType = NVTX_RESOURCE_TYPE_GENERIC_THREAD_POSIX;
    resource.identifier.ullValue = pthread_self();
    if (number == 0)
        nvtxNameOsThreadW((uint32_t)gettid(), L"worker 0");
    else if (number == 1)
        nvtxDomainResourceCreate(NULL, &resource);
    else
        nvtxNameOsThreadA(number == 2 ? (uint32_t)pthread_self() : (uint32_t)gettid(), name);
}

static void *work(void *number)
{
    char name[32];
    snprintf(name, sizeof name, "worker %ld", (long)number);
    pthread_barrier_wait(&together);
    nvtxDomainHandle_t domain = nvtxDomainCreateA("shared");
    nvtxDomainNameCategoryA(domain, 1, "jobs");
    nvtxEventAttributes_t *attributes = titled(name);
    attributes->category = 1;
    for (int i = 0; i < 500; i++)
        if (nvtxDomainRangePushEx(domain, attributes) != 0 || nvtxDomainRangePop(domain) != 0)
            abort();
    name_this_thread((long)number, name);
    return NULL;
}

static void threads(void)
{
#ifdef __SANITIZE_THREAD__
    nvtxInitialize(NULL); // NVTX's own start-up races by design
#endif
    pthread_t workers[THREADS];
    pthread_barrier_init(&together, NULL, THREADS);
    for (long i = 0; i < THREADS; i++)
        pthread_create(&workers[i], NULL, work, (void *)i);
    for (long i = 0; i < THREADS; i++)
        pthread_join(workers[i], NULL);
}

static void modules(void)
{
    nvtxRangePushA("default");
    nvtxDomainRangePushEx(nvtxDomainCreateA("both"), titled("in a domain"));
    for (int i = 0; i < 2; i++) {
        void *plugin = dlopen(argument, RTLD_NOW);
        int (*pop_in_plugin)(const char *) = plugin ? (int (*)(const char *))dlsym(plugin, "pop_in_plugin") : NULL;
        if (!pop_in_plugin)
            abort();
        show(pop_in_plugin(i ? "both" : NULL));
        dlclose(plugin);
    }
}

static void forks(void)
{
    nvtxDomainHandle_t domain = nvtxDomainCreateA("inherited");
    nvtxEventAttributes_t *attributes = titled(NULL);
    attributes->messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    attributes->message.registered = nvtxDomainRegisterStringA(domain, "in both");
    pid_t child = fork();
    nvtxDomainRangePushEx(domain, attributes);
    nvtxDomainRangePop(domain);
    if (child == 0)
        _exit(0);
    waitpid(child, NULL, 0);
}

// Names of every length in turn, each twice, in two buffers that are reused. The second ends where a mapping does.
static void reused_buffers(void)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *memory = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(memory + page, page, PROT_NONE);
    for (size_t size = 1; size <= 40; size++) {
        for (int turn = 0; turn < 8; turn++) {
            char *name = turn < 4 ? memory : memory + page - size - 1;
            memset(name, 'a', size);
            name[size - 1] = turn % 4 < 2 ? 'a' : 'b';
            name[size] = 0;
            nvtxRangePushA(name);
            nvtxRangePop();
        }
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {
        {"ranges", ranges},
        {"domains", domains},
        {"many_domains", many_domains},
        {"strings", strings},
        {"payloads", payloads},
        {"odd_arguments", odd_arguments},
        {"threads", threads},
        {"modules", modules},
        {"forks", forks},
        {"reused_buffers", reused_buffers},
    };
    for (size_t i = 0; argc > 1 && i < sizeof scenarios / sizeof *scenarios; i++) {
        if (strcmp(argv[1], scenarios[i].name) == 0) {
            argument = argv[2];
            scenarios[i].run();
            return 0;
        }
    }
    return 2;
}
