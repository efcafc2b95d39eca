#ifndef INJECT_OPENCL_LAYER_H
#define INJECT_OPENCL_LAYER_H

#include <stdbool.h>

// Whether the library at this address has taken us as a layer.
bool layer_is_in(const void *address);

#endif
