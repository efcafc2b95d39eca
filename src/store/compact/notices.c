#include "store/compact/notices.h"

#include "store/compact/spool_folder.h"
#include "store/define.h"

#include <errno.h>
#include <unistd.h>

static const struct {
    const char *title;
    const char *backend; // whose place in --trace shows that the user wanted it
    const char *remedy;  // where no back end got in
} apis[] = {
    [API_CUDA] = {"CUDA", "cuda", ""},
    [API_HIP] = {"HIP", "hip", ""},
    [API_OPENCL] = {"OpenCL", "opencl", "Install ocl-icd 2.3 or a Khronos loader, and check it with gpuline doctor."},
    [API_VULKAN] = {"Vulkan", "vulkan", "Close Vulkan Configurator, and run with VK_LOADER_DEBUG=layer to see why."},
    [API_OPENGL] =
        {"OpenGL", "vulkan",
         "Run it on zink, Mesa's OpenGL on Vulkan: set MESA_LOADER_DRIVER_OVERRIDE=zink "
         "GALLIUM_DRIVER=zink __GLX_VENDOR_LIBRARY_NAME=mesa, and with no GPU LIBGL_ALWAYS_SOFTWARE=1. "
         "A program that opens OpenGL only to list adapters, as wgpu does, lacks nothing: limit it to Vulkan."},
    [API_LEVEL_ZERO] = {"Level Zero", "opencl",
                        "A SYCL program can run on OpenCL instead: set ONEAPI_DEVICE_SELECTOR='opencl:*'."},
};
_Static_assert(COUNT_OF(apis) == API_COUNT, "one for each API");

static void explain_other_user(const struct notice *notice, struct buffer *text)
{
    buffer_printf(text,
                  "it ran as another user (uid %u), and a recording is open only to the user who makes it. Change the "
                  "user first, and run gpuline record as that user.",
                  notice->user);
}

static void explain_no_spool(const struct notice *notice, struct buffer *text)
{
    if (notice->error == EACCES && notice->user != geteuid())
        explain_other_user(notice, text);
    else if (notice->error == ENOENT)
        buffer_append_text(text, "the spool folder was not there for it: it was removed or moved, or a sandbox hides "
                                 "it. Give --spool-dir a folder that stays, and that the process can see.");
    else
        buffer_printf(text, "it could not use the spool (%s). Check its limits and permissions.",
                      strerror(notice->error));
}

static void explain_no_loader(const struct notice *notice, struct buffer *text)
{
    buffer_append_text(text, "it opened that driver itself, without the loader that brings gpuline in. ");
    buffer_append_text(text, notice->api == API_VULKAN
                                 ? "Have it use libvulkan.so.1; ncnn does when VK_ICD_FILENAMES is not set."
                                 : "Have it use libOpenCL.so.1.");
}

static void explain(const struct notice *notice, struct buffer *text)
{
    static const char *const fixed[ABSENCE_COUNT] = {
        [ABSENCE_PRIVILEGED] = "it is setuid, setgid or has file capabilities, so it takes no library from us, and any "
                               "GPU work of its own is missing. Run a copy of it that has none of them.",
        [ABSENCE_NO_ENVIRONMENT] = "it was started without gpuline's environment variables. Have its parent pass the "
                                   "environment on, or put gpuline record directly in front of it.",
        [ABSENCE_NO_RECORDER] = "it cannot see gpuline's libraries, as in a container or a sandbox. Run gpuline record "
                                "inside that.",
        [ABSENCE_32_BIT] = "it is a 32-bit program, and gpuline's libraries are 64-bit. Use a 64-bit build of it.",
        [ABSENCE_SANDBOX] = "its sandbox hides the spool folder. Give --spool-dir a folder that the sandbox shares.",
        [ABSENCE_OTHER_RECORDING] =
            "it belongs to another gpuline record, and goes into that one's trace. Use one of the two.",
        [ABSENCE_NO_ROCM_SDK] =
            "it was given no rocprofiler-sdk, which HIP is recorded through. gpuline doctor says how "
            "to get one.",
        [ABSENCE_HIP_WITHOUT_REGISTER] = "that library cannot load a profiler: it is older than ROCm 6.2, or was built "
                                         "without rocprofiler-register. Use AMD's build.",
    };
    const char *remedy = notice->api < API_COUNT ? apis[notice->api].remedy : "";
    if (fixed[notice->cause])
        buffer_append_text(text, fixed[notice->cause]);
    else if (notice->cause == ABSENCE_NO_SPOOL)
        explain_no_spool(notice, text);
    else if (notice->cause == ABSENCE_OTHER_USER)
        explain_other_user(notice, text);
    else if (notice->cause == ABSENCE_NO_LOADER)
        explain_no_loader(notice, text);
    else if (notice->cause == ABSENCE_VARIABLE)
        buffer_printf(text, "%s in its environment keeps gpuline out. Do not set or change that variable.",
                      notice->detail);
    else if (notice->cause == ABSENCE_LAYER_REJECTED)
        buffer_printf(text, "its loader, %s, did not take gpuline's layer. %s", notice->detail, remedy);
    else
        buffer_printf(text, "gpuline has no back end for it. %s", remedy);
}

bool notices_define_one(const struct notice *notice, const struct control *control, struct buffer *out)
{
    bool names_api = notice->api < API_COUNT;
    if (names_api && !backend_is_traced(control->traced, apis[notice->api].backend))
        return false;
    struct buffer text = {0};
    buffer_printf(&text, "%s (pid %u) ", notice->program, notice->pid);
    if (names_api)
        buffer_printf(&text, "used %s (%s), which is not recorded: ", apis[notice->api].title, notice->library);
    else
        buffer_append_text(&text, "is not recorded: ");
    explain(notice, &text);
    define_problem(out, notice->cause < ABSENCE_NO_BACK_END ? PROBLEM_PROCESS_NOT_RECORDED : PROBLEM_API_NOT_RECORDED,
                   1, "%s", buffer_text(&text));
    buffer_free(&text);
    return true;
}

size_t notices_define_all(int folder_fd, const struct control *control, struct buffer *out)
{
    DIR *listing = spool_folder_list(folder_fd);
    if (!listing)
        return 0;
    size_t count = 0;
    struct notice notice;
    for (const struct dirent *entry; (entry = readdir(listing));)
        count += notice_parse(entry->d_name, &notice) && notices_define_one(&notice, control, out);
    closedir(listing);
    return count;
}
