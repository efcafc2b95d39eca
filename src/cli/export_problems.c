#include "cli/export_problems.h"

#include "export/exporter.h"
#include "report/overview.h"

#include <inttypes.h>
#include <unistd.h>

void export_problems_print(struct trace *trace, const struct health *omissions)
{
    struct output output;
    struct terminal terminal = terminal_of(STDERR_FILENO);
    output_init(&output, STDERR_FILENO, "standard error");
    if (trace_catalog(trace)->health.problems.count)
        overview_write_health(&output, &terminal, trace);
    for (size_t i = 0; i < omissions->problems.count; i++) {
        const struct problem *omission = &omissions->problems.items[i];
        if (strcmp(omission->kind, OMISSION_GENERAL) == 0)
            output_text(&output, "gpuline: not exported: ");
        else
            output_printf(&output, "gpuline: not exported (%" PRId64 "): ", omission->count);
        terminal_write(&output, bytes_of(omission->message), SIZE_MAX);
        output_char(&output, '\n');
    }
    output_flush(&output);
}
