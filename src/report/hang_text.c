#include "report/hang_text.h"

#include "timeline/stacks.h"

#define FRAMES_SHOWN 8

// From the program's own line outwards: the sentence has named what that called.
static void write_callers(struct paragraph *line, struct trace *trace, uint32_t stack)
{
    uint32_t own_line = stack_gist_of(trace, stack).line;
    struct stack_frame own = *stack_frame(trace, own_line);
    while (stack &&
           (stack_frame(trace, stack)->function != own.function || stack_frame(trace, stack)->line != own.line))
        stack = stack_frame(trace, stack)->caller;
    for (size_t shown = 0; (stack = stack_frame(trace, stack)->caller) && shown < FRAMES_SHOWN; shown++) {
        buffer_append_text(&line->text, "    called from ");
        stack_append_frame(trace, stack, &line->text);
        paragraph_end(line);
    }
}

void hang_text_write(struct output *output, const struct terminal *terminal, struct trace *trace,
                     const struct hang *hang)
{
    struct paragraph line = {.output = output, .terminal = terminal, .indent = 4};
    for (size_t i = 0; i < hang->lines.count; i++) {
        struct bytes text = catalog_bytes(trace_catalog(trace), hang->lines.items[i].text);
        buffer_append_text(&line.text, i ? "  " : "");
        buffer_append(&line.text, text.data, text.size);
        paragraph_write(&line, i ? STYLE_PLAIN : STYLE_BAD);
        paragraph_end(&line);
        write_callers(&line, trace, hang->lines.items[i].stack);
    }
    buffer_append_text(&line.text, "  Whole stacks are in --table hang and --table threads.");
    paragraph_write(&line, STYLE_FAINT);
    paragraph_end(&line);
    output_char(output, '\n');
}
