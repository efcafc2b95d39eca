// amdgpu's gpu_metrics file, which a newer kernel may lay out in any way.
#include "exercise.h"
#include "vendor/amdgpu_metrics.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct amdgpu_metrics metrics = amdgpu_metrics_parse((struct bytes){data, size});
    exercise_require(!(metrics.energy_joules < 0) && !(metrics.thermal_cycles < 0), "giving no negative count");
    exercise_require(!metrics.has_throttlers || metrics.throttlers != UINT64_MAX, "leaving out an unset status");
    return 0;
}
