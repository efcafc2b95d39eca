// CUPTI's host library, loaded at run time. It knows every chip's metrics and passes without a GPU.
#ifndef COUNTERS_CUPTI_HOST_H
#define COUNTERS_CUPTI_HOST_H

#include "counters/catalog.h"
#include "vendor/cupti_profiler_abi.h"

struct installed_gpu {
    char name[128]; // the chip's, or else the product's; empty if there is none
    bool refused;   // this user may not read its counters
};

// Tries the library in a child process first, since some versions crash where there is no driver. It stays loaded.
const struct profiler_api *cupti_host_load(const struct counter_sources *sources);
// The driver starts only in a child process.
const struct installed_gpu *cupti_installed_gpu(const struct counter_sources *sources);

// NULL, with the error set, on failure.
void *cupti_host_open(const struct profiler_api *api, const char *chip);
void cupti_host_close(const struct profiler_api *api, void *host);
bool cupti_count_passes(const struct profiler_api *api, const char *chip, const char **metrics, size_t count,
                        size_t *passes);

#endif
