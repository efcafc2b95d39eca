#ifndef INJECT_OPENCL_LAYER_H
#define INJECT_OPENCL_LAYER_H

#include <stdbool.h>

// For doctor: whether any loader has started the layer, recording or not.
#define LAYER_STARTED_NAME "gpuline_opencl_layer_started"
typedef bool layer_started(void);

// Whether the library at this address has taken us as a layer.
bool layer_is_in(const void *address);

#endif
