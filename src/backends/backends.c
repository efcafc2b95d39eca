#include "backends/backend.h"

extern const struct backend cuda_backend;
extern const struct backend hip_backend;
extern const struct backend hsa_backend;
extern const struct backend roctx_backend;
extern const struct backend opencl_backend;
extern const struct backend vulkan_backend;
extern const struct backend markers_backend;

const struct backend *const backends[] = {
    &cuda_backend, &hip_backend, &hsa_backend, &roctx_backend, &opencl_backend, &vulkan_backend, &markers_backend,
};
const size_t backend_count = COUNT_OF(backends);

void diagnosis_fail(struct diagnosis *diagnosis, const char *cause, const char *remedy)
{
    if (diagnosis->cause.size)
        return;
    diagnosis->readiness = NOT_READY;
    buffer_append_text(&diagnosis->cause, cause);
    buffer_append_text(&diagnosis->remedy, remedy);
}
