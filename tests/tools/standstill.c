// standstill full|brief TRACE [END_NS] prints where the trace's program stands, as a stall's report and `top` do.
#include "report/standstill_text.h"

#include <stdio.h>
#include <unistd.h>

int main(int count, const char **words)
{
    static struct output output;
    struct trace_options options = TRACE_OPTIONS_DEFAULT;
    options.end_ns = count > 3 ? strtoll(words[3], NULL, 10) : VALUE_NULL;
    struct trace *trace = count > 2 ? trace_open(words + 2, 1, &options) : NULL;
    const struct standstill *standstill = trace ? standstill_of(trace) : NULL;
    struct terminal terminal = terminal_of(STDOUT_FILENO);
    output_init(&output, STDOUT_FILENO, "the output");
    if (standstill)
        standstill_text_write(&output, &terminal, trace, standstill, strcmp(words[1], "brief") == 0);
    else
        fprintf(stderr, "standstill: %s\n", error_message());
    trace_close(trace);
    return !standstill || !output_flush(&output);
}
