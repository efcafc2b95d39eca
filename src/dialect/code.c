#include "dialect/code.h"

#include "dialect/calls.h"
#include "dialect/words.h"

// Wherever they are installed: conda and wheels bring their own.
#define SYSTEM_MODULES                                                                                                 \
    "libc.so* libm.so* libpthread* libdl.so* librt.so* ld-linux* libstdc++* libc++* libgcc_s* libgomp* libomp.so* "    \
    "libiomp* libffi* libOpenCL.so* libOpenCL-* libpocl* libintelocl* libigdrcl* libvulkan.so* libvulkan_lvp* "        \
    "libvulkan_radeon* libvulkan_intel* libVkLayer* libLLVM* libcuda.so* libcudart* libcupti* libnvidia-* libamdhip* " \
    "libhsa-* librocprofiler* [vdso] "                                                                                 \
    "libmpi.so* libmpi_* libmpich* libopen-pal* libopen-rte* mca_*.so libpmix* libucp.so* libuct* libucs.so* "         \
    "libfabric.so*"
// These are often unpacked or built in a folder of the user's.
#define PACKAGE_MODULES                                                                                                \
    "libtorch* libc10* libcublas* libcudnn* libcufft* libnccl* libonnxruntime* libnvinfer* __triton_launcher*"

enum code_owner code_owner_of(struct bytes path)
{
    if (words_match(SYSTEM_MODULES, path_last_part(path)) || module_is_python(path))
        return CODE_SYSTEM;
    if (words_match(PACKAGE_MODULES, path_last_part(path)) ||
        words_match("*/site-packages/* */dist-packages/* /usr/bin/* /bin/* /usr/local/bin/* /nix/store/* "
                    "*/.cargo/registry/* */torchinductor_* */.triton/* */.cache/vllm/* */.conan* */vcpkg_installed/*",
                    path))
        return CODE_PACKAGE;
    // Libraries generate code under such names.
    if (bytes_start_with(path, "<") &&
        !words_match("<frozen* <stdin* " PYTHON_TEXT_FILE " <ipython-input* <python-input*", path))
        return CODE_PACKAGE;
    return words_match("/usr/lib* /lib/* /lib64/* /usr/include/* /usr/local/include/* /usr/local/lib* /usr/local/cuda* "
                       "/opt/rocm* /opt/intel/* */lib/python3* */lib64/python3* */include/c++/* /rustc/* /rust/deps/* "
                       "*/.rustup/* <frozen*",
                       path)
               ? CODE_SYSTEM
               : CODE_OWN;
}

bool module_is_python(struct bytes path)
{
    return words_match("python python3 python3.* libpython3.*", path_last_part(path));
}

bool module_is_gpuline(struct bytes path)
{
    return words_match("libgpuline-*", path_last_part(path));
}

bool module_starts_threads(struct bytes path)
{
    return words_match("libc.so* libc-2* libpthread* ld-linux* ld-2*", path_last_part(path));
}

bool function_is_python_plumbing(struct bytes name)
{
    return !words_match("PyEval_RestoreThread PyEval_AcquireThread", name) &&
           words_match(
               "_Py* Py* *vectorcall* *_call *_call.* *call_* slot_* wrap* method_* cfunction_* "
               "gen_send* pymain_* pyrun_* run_mod* run_eval* _TAIL_CALL_* "
               "os_* posix_* time_sleep* pysleep* _io_* _buffered* sock_* select_* lock_* rlock_* acquire_timed "
               "ffi_* _ctypes_* *pybind11* *nanobind*",
               name);
}

bool function_is_python_wrapper(struct bytes name)
{
    return words_match("__call__ *wrapper wrapped* *_call_impl decorate* inner run_single", name);
}

bool function_is_top_level(struct bytes name)
{
    return bytes_are(name, "<module>");
}

bool function_is_standard(struct bytes name, struct bytes symbol)
{
    // C++ programs have namespaces called core of their own.
    return words_match("std::* __gnu_cxx::*", name) ||
           (words_match("_R* _ZN*17h*E", symbol) &&
            words_match("core::* alloc::* hashbrown::* <std::* <core::* <alloc::* <hashbrown::*", name));
}

bool function_waits_for_gil(struct bytes name, struct bytes caller, bool caller_is_python)
{
    return bytes_are(name, GIL_FUNCTION) ||
           (bytes_contain(name, "pthread_cond_timedwait") && (caller_is_python || bytes_start_with(caller, "PyEval_")));
}

bool function_is_unnamed(struct bytes name)
{
    return !name.size || bytes_contain(name, "+0x");
}

bool function_is_launch_stub(struct bytes name, bool has_line)
{
    return words_match("*__device_stub_* *__cuda*", name) ||
           (!has_line && ((bytes_start_with(name, "cuda") && call_api(name)) ||
                          words_match("_Z*cudaLaunchKernel* libcudart_static*", name)));
}

bool function_is_inner_stub(struct bytes name)
{
    return bytes_contain(name, "__device_stub__Z");
}

enum blocker blocker_of(struct bytes name)
{
    // The first that fits decides.
    static const struct {
        const char *words;
        enum blocker blocker;
    } rules[] = {
        {GIL_FUNCTION, BLOCKER_GIL},
        {"*sleep*", BLOCKER_SLEEP},
        {"clFinish clWaitForEvents clEnqueue* pyopencl.* vk* cuda* cu*Synchronize cuMem* cuLaunch* hip* *.synchronize",
         BLOCKER_DEVICE},
        {"*sem_* *pthread_* *futex* *lock* *mutex* *condition_variable* *future* *join* *wait* *barrier* GOMP* "
         "libgomp* system queue.* threading.* multiprocessing.* subprocess.* *dataloader*",
         BLOCKER_PEER},
        {"*write* *send* *sync *flush* *print* *operator<< *dump* *save*", BLOCKER_WRITE},
        {"*read* *recv* *getline* *gets* *scanf* *load* *operator>>", BLOCKER_READ},
    };
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (words_match(rules[i].words, name))
            return rules[i].blocker;
    return BLOCKER_OTHER;
}

static struct bytes after_last(struct bytes text, const char *part)
{
    for (const uint8_t *found; text.size && (found = memmem(text.data, text.size, part, strlen(part)));)
        text = (struct bytes){found + strlen(part), (size_t)(text.data + text.size - found) - strlen(part)};
    return text;
}

static struct bytes without_suffix(struct bytes text, const char *suffix)
{
    size_t size = strlen(suffix);
    bool has_it = text.size >= size && memcmp(text.data + text.size - size, suffix, size) == 0;
    return (struct bytes){text.data, text.size - (has_it ? size : 0)};
}

struct bytes python_module_path(struct bytes file)
{
    if (bytes_start_with(file, "<frozen "))
        return without_suffix(after_last(file, "<frozen "), ">");
    struct bytes rest = after_last(file, "-packages/"), version;
    if (rest.size == file.size && (rest = after_last(file, "/python3")).size != file.size) {
        const uint8_t *slash = memchr(rest.data, '/', rest.size);
        bytes_take(&rest, slash ? (size_t)(slash + 1 - rest.data) : rest.size, &version);
    }
    if (bytes_start_with(rest, "<"))
        return bytes_of("");
    return without_suffix(without_suffix(bytes_start_with(rest, "/") ? path_last_part(rest) : rest, ".py"),
                          "/__init__");
}
