// A running recording in Prometheus's text format. docs/live.md lists the metrics.
#ifndef REPORT_PROMETHEUS_H
#define REPORT_PROMETHEUS_H

#include "analysis/running_totals.h"
#include "base/output.h"

struct metrics {
    const char *recording; // a label of every sample, since a collector joins the files of a folder
    bool is_running;
    const struct vitals *vitals;
    const struct running_totals *totals;
    struct trace *trace; // of the latest pulse, for telemetry; or NULL
};

bool prometheus_write(struct output *output, const struct metrics *metrics);

#endif
