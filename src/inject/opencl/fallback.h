// What the probe library calls in the recorder, once it has seen an OpenCL library in the process.
#ifndef INJECT_OPENCL_FALLBACK_H
#define INJECT_OPENCL_FALLBACK_H

#define FALLBACK_ENTRY_NAME "gpuline_opencl_fallback"

// If the program is looking up `name` and would get `found`, the result is what it should get instead, or NULL for no
// change. Both may be NULL.
typedef void *fallback_entry(const char *name, void *found);

#endif
