// A range through our own header, which loads the recorder as NVTX does.
#include "trials/trial.h"

#include <gpuline/annotate.h>

void trial_run(void)
{
    GPULINE_RANGE_BEGIN("trial");
    GPULINE_RANGE_END();
    trial_ran("a range");
}
