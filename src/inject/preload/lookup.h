// The preloaded library goes into every recorded process. It defines no function of any GPU API, so a program that
// probes for one finds just what it would have found. It looks once at start-up, and again in each dlsym(), since that
// is how a program gets at whatever it has opened since.
#ifndef INJECT_PRELOAD_LOOKUP_H
#define INJECT_PRELOAD_LOOKUP_H

typedef void *lookup(void *handle, const char *name);

lookup *real_dlsym(void);

// opencl_probe.c. Returns what the program should get for `name`, or NULL to leave the answer to the C library.
void *opencl_probe(void *handle, const char *name);

// witness.c. A driver is opened and then asked for its entry points, so none goes unseen.
void witness_lookup(void *handle, const char *name, const void *caller);

#endif
