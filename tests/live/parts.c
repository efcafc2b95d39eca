// live_parts TRACE EDGE... takes the time between each two edges as a part of a run that goes on, adds the parts up,
// and prints the metrics.
#include "report/prometheus.h"
#include "timeline/work/work.h"

#include <stdio.h>
#include <unistd.h>

static bool add_part(struct running_totals *totals, const char *path, struct span part)
{
    struct trace_options options = TRACE_OPTIONS_DEFAULT;
    options.is_mid_run = true;
    struct pulse pulse = {.trace = trace_open(&path, 1, &options), .begins_with_first_work = true};
    bool ok = pulse.trace && work_table_of(pulse.trace);
    if (ok)
        trace_narrow(pulse.trace, part);
    ok = ok && running_totals_add(totals, &pulse);
    pulse_close(&pulse);
    return ok;
}

int main(int count, char **words)
{
    static struct output output;
    struct running_totals totals = {0};
    bool ok = true;
    for (int i = 3; ok && i < count; i++)
        ok = add_part(&totals, words[1], (struct span){strtoll(words[i - 1], NULL, 10), strtoll(words[i], NULL, 10)});
    output_init(&output, STDOUT_FILENO, "standard output");
    struct metrics metrics = {"parts", false, &(struct vitals){0}, &totals, NULL};
    ok = ok && prometheus_write(&output, &metrics) && output_flush(&output);
    running_totals_free(&totals);
    if (!ok)
        fprintf(stderr, "%s\n", error_message());
    return !ok;
}
