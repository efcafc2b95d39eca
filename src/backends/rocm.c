// HIP, HSA and ROCTx. ROCm's run times load rocprofiler-sdk, which loads the tools that the environment names.
//
// Once a tool is named, they abort the program if they cannot load the SDK. So ours is named only after a child process
// has loaded an SDK, and they are told to load that very one. vendor/rocm_choice.h says how a process may choose
// another.
#include "backends/backend.h"

#include "backends/rocm_program.h"
#include "base/child_call.h"
#include "spool/control.h"
#include "vendor/rocm_installations.h"
#include "vendor/rocm_power_level.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define PROBE_LIMIT_NS INT64_C(20000000000)
#define CAUSE_SIZE (PATH_MAX + 512)

struct sdk {
    char path[PATH_MAX]; // empty where there is none
    bool is_users_choice;
    uint32_t version;
    char cause[CAUSE_SIZE]; // empty where it can be used
};

static struct sdk chosen;
static struct rocm_program program;
static bool preloads_roctx;

// ---- Finding the SDK

static bool has_sdk_library(const char *folder, char path[PATH_MAX])
{
    return rocm_library_in(folder, ROCM_SDK_LIBRARY, path);
}

static void locate(char *const *words)
{
    const char *named = getenv(ROCM_SDK_VARIABLE);
    chosen.is_users_choice = named && *named;
    bool has_sdk = chosen.is_users_choice || rocm_find(has_sdk_library, chosen.path);
    rocm_program_examine(words, has_sdk, &program);
    // An executable that opens HIP later has nothing to do with a Python that happens to be on the PATH.
    if (!program.is_known && (program.has_script || !*words))
        rocm_program_assume_python(&program);
    const char *preferred = named && *named ? named : program.libraries.sdk;
    if (*preferred)
        snprintf(chosen.path, sizeof chosen.path, "%s", preferred);
}

// Answers with the version, or with 0 and a reason.
static void probe(const void *path, struct buffer *answer)
{
    unsetenv(ROCM_TOOLS_VARIABLE);
    void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    int (*get_version)(uint32_t *, uint32_t *, uint32_t *) = NULL;
    if (library && dlsym(library, "rocprofiler_set_api_table"))
        get_version = (__typeof__(get_version))dlsym(library, "rocprofiler_get_version");
    const char *reason = get_version ? "it gives no version" : dlerror();
    uint32_t major = 0, minor = 0, patch = 0;
    if (get_version)
        get_version(&major, &minor, &patch);
    buffer_printf(answer, "%u %s", major * 10000 + minor * 100 + patch, reason ? reason : "");
}

static void examine(struct sdk *sdk)
{
    struct buffer answer = {0};
    bool answered = child_call(probe, sdk->path, PROBE_LIMIT_NS, &answer).outcome == CHILD_ANSWERED;
    char *reason = NULL;
    sdk->version = answered ? (uint32_t)strtoul(buffer_text(&answer), &reason, 10) : 0;
    if (!sdk->version)
        snprintf(sdk->cause, sizeof sdk->cause, "rocprofiler-sdk (%s) does not load:%.400s.", sdk->path,
                 reason ? reason : " it crashed or hung");
    else if (!rocp_version_is_known(sdk->version))
        snprintf(sdk->cause, sizeof sdk->cause, "rocprofiler-sdk %u.%u (%s) is too %s for this gpuline.",
                 sdk->version / 10000, sdk->version / 100 % 100, sdk->path, sdk->version < ROCP_6_2 ? "old" : "new");
    buffer_free(&answer);
}

static const struct sdk *examined_sdk(void)
{
    if (!chosen.path[0])
        snprintf(chosen.cause, sizeof chosen.cause, "rocprofiler-sdk (" ROCM_SDK_LIBRARY ") is missing.");
    else if (!chosen.version && !chosen.cause[0])
        examine(&chosen);
    return &chosen;
}

// ---- Recording

// For all three rows.
static bool choose_sdk(const struct backend_request *request)
{
    const char *traced = request->traced;
    if (!backend_is_traced(traced, "hip") && !backend_is_traced(traced, "hsa") && !backend_is_traced(traced, "roctx"))
        return true;
    locate(request->words);
    // A preloaded library and its C++ run time get into every process, so there has to be a reason.
    preloads_roctx = comma_list_has(traced, "roctx") || program.libraries.has_old_roctx;
    return rocm_note_choice(chosen.is_users_choice ? "" : chosen.path) || fail_out_of_memory();
}

static bool prepare(const struct installation *installation)
{
    const struct sdk *sdk = examined_sdk();
    if (sdk->cause[0])
        return true;
    char tool[PATH_MAX + sizeof ROCM_TOOL_LIBRARY];
    snprintf(tool, sizeof tool, "%s/" ROCM_TOOL_LIBRARY, installation->library_folder);
    if (access(tool, R_OK) != 0)
        return fail("cannot read %s. Install gpuline again.", tool);
    return environment_can_list(ROCM_TOOLS_VARIABLE, tool) && (rocm_name_sdk(sdk->path, tool) || fail_out_of_memory());
}

// The SDK does not see the older ROCTx library. Its own has the same functions, and takes their place.
static bool prepare_roctx(const struct installation *installation)
{
    char roctx[PATH_MAX];
    if (!prepare(installation))
        return false;
    return !preloads_roctx || chosen.cause[0] || !rocm_library_beside(chosen.path, ROCM_ROCTX_LIBRARY, roctx) ||
           environment_preload_path(roctx);
}

static const char *explain_absence(const struct backend_request *request, uint32_t vendors_seen)
{
    static char explanation[CAUSE_SIZE + 512];
    if ((vendors_seen & 1U << VENDOR_ROCM) || !program.libraries.has_hip ||
        !(backend_is_traced(request->traced, "hip") || backend_is_traced(request->traced, "hsa")))
        return NULL;
    if (examined_sdk()->cause[0])
        snprintf(explanation, sizeof explanation, "HIP was not recorded. %s " ROCM_SDK_REMEDY, chosen.cause);
    else if (program.is_python || program.libraries.has_register)
        snprintf(explanation, sizeof explanation,
                 "HIP was not recorded. The program has ROCm, but nothing started rocprofiler-sdk (%s). If it did use "
                 "the GPU, see that it keeps the variable " ROCM_TOOLS_VARIABLE ".",
                 chosen.path);
    else
        return "HIP was not recorded. The program's HIP library never loaded rocprofiler-sdk: it is older than ROCm "
               "6.2, or was built without rocprofiler-register, as Debian's and conda-forge's are. Use AMD's build.";
    return explanation;
}

// ---- Doctor

static int list_gpus(uint32_t version, const void **agents, size_t count, void *found)
{
    (void)version;
    for (size_t i = 0; i < count; i++) {
        const struct rocp_agent *agent = agents[i];
        if (agent->size < sizeof *agent || agent->type != ROCP_AGENT_TYPE_GPU)
            continue;
        buffer_printf(found, "  device %d: %s, %s\n", agent->logical_node_id,
                      agent->product_name ? agent->product_name : "", agent->name ? agent->name : "");
        char warning[POWER_WARNING_SIZE];
        if (rocm_power_level_zeroes_counters(agent, warning))
            buffer_printf(found, "  %s\n", warning);
    }
    return ROCP_STATUS_SUCCESS;
}

static bool describe_gpus(const struct sdk *sdk, struct buffer *found)
{
    unsetenv(ROCM_TOOLS_VARIABLE);
    void *library = dlopen(sdk->path, RTLD_LAZY | RTLD_LOCAL);
    int (*query)(uint32_t, rocp_agents_callback *, size_t, void *) =
        library ? (__typeof__(query))dlsym(library, "rocprofiler_query_available_agents") : NULL;
    buffer_printf(found, "rocprofiler-sdk %u.%u, %s\n", sdk->version / 10000, sdk->version / 100 % 100, sdk->path);
    size_t before = found->size;
    if (query)
        query(ROCP_AGENT_INFO_VERSION_0, list_gpus, sizeof(struct rocp_agent), found);
    return found->size > before;
}

static void diagnose(const struct installation *installation, struct diagnosis *diagnosis)
{
    (void)installation;
    locate((char *const[]){NULL});
    const struct sdk *sdk = examined_sdk();
    if (sdk->cause[0])
        diagnosis_fail(diagnosis, sdk->cause, ROCM_SDK_REMEDY);
    else if (!describe_gpus(sdk, &diagnosis->found))
        diagnosis_fail(
            diagnosis, "rocprofiler-sdk finds no AMD GPU.",
            "Check rocminfo, or in a container pass the GPU in (docker run --device /dev/kfd --device /dev/dri).");
    else
        diagnosis->readiness = READY;
}

const struct backend hip_backend = {"hip", "HIP", NULL, choose_sdk, prepare, explain_absence, diagnose};
const struct backend hsa_backend = {"hsa", "HSA", .prepare = prepare};
const struct backend roctx_backend = {"roctx", "ROCTx", .prepare = prepare_roctx};
