// The energy that a step's devices used in its step time.
#ifndef ANALYSIS_TELEMETRY_STEP_ENERGY_H
#define ANALYSIS_TELEMETRY_STEP_ENERGY_H

#include "timeline/trace.h"

// A zeroed one is closed.
struct step_energies {
    struct sorter *edges;
    struct lookahead edge;
    int64_t steps_taken;
};

// `frames` is what frame_rows_of() gives. Close it after a failure too.
bool step_energies_open(struct step_energies *energies, struct trace *trace, struct sorter *frames);
// Call it once for each of those rows, in order. It gives NaN where the energy is not known.
bool step_energies_next(struct step_energies *energies, double *joules);
void step_energies_close(struct step_energies *energies);

#endif
