// The kernels that have been enqueued and have no record yet, so that one that hangs can be named.
#ifndef INJECT_ROCM_IN_FLIGHT_H
#define INJECT_ROCM_IN_FLIGHT_H

#include "inject/rocm/sdk.h"

#pragma GCC visibility push(hidden)

// On the launching thread, before the SDK writes to the queue, which may block. It takes no lock.
void rocm_in_flight_add(const struct rocp_dispatch *dispatch, const struct rocp_correlation *correlation);

// The rest need the records' lock.

void rocm_in_flight_remove(const struct rocp_record *record);
// For when some will never get a record.
void rocm_in_flight_forget(void);
// After a flush.
void rocm_in_flight_name_overdue(void);

#pragma GCC visibility pop

#endif
