// Records a second loader in one process, as when a Python wheel brings its own.
//
// A loader passes most calls to the table that their first argument points to, so the first loader serves as well as
// the second, and the wrappers need not know which was called. The exceptions are the calls that use a loader's own
// list of platforms. Those go to the loader that the program called.
#ifndef INJECT_OPENCL_SECOND_LOADER_H
#define INJECT_OPENCL_SECOND_LOADER_H

#include "inject/opencl/route.h"

// Adapts `wrappers` to the loader at `caller`, whose `target` is not the route's. False where the two loaders are
// not interchangeable.
bool second_loader_join(const void *caller, const union dispatch *target, union dispatch *wrappers);

#endif
