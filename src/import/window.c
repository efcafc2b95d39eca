#include "import/window.h"

// A single NUL within the text may be part of a name.
static void find_end(struct window *window)
{
    uint8_t *nul = window->at, *last = window->data_end;
    while ((nul = memchr(nul, 0, (size_t)(last - nul))) && (nul + 1 < last ? nul[1] != 0 : !window->is_read))
        nul++;
    window->end = nul ? nul : last;
    window->is_final = nul || window->is_read;
}

static bool refill(struct window *window)
{
    size_t kept = (size_t)(window->data_end - window->at), room = 2 * window->reach - kept, size = room;
    memmove(window->data, window->at, kept);
    if (!text_read(&window->text, window->data + kept, &size))
        return false;
    window->at = window->data;
    window->data_end = window->data + kept + size;
    window->is_read = size < room;
    find_end(window);
    return true;
}

bool window_open(struct window *window, struct import_file *file, size_t reach)
{
    *window = (struct window){.file = file, .reach = reach};
    struct input *input = import_file_input(file);
    if (!input || !text_open(&window->text, input))
        return false;
    window->at = window->data_end = window->data = malloc(2 * reach);
    return window->data ? refill(window) : fail_out_of_memory();
}

static bool skip_nuls(struct window *window)
{
    for (;;) {
        while (window->at < window->data_end && !*window->at)
            window->at++;
        if (window->at < window->data_end || window->is_read)
            break;
        if (!refill(window))
            return false;
    }
    find_end(window);
    return true;
}

bool window_slide(struct window *window, struct import *import)
{
    for (;;) {
        if (!window->is_final && (size_t)(window->end - window->at) <= window->reach && !refill(window))
            return false;
        if (window->at < window->end || window->end == window->data_end)
            return true;
        import_fault(import, PROBLEM_NUL_BYTES, AT_BYTE(window->file->name, window_offset(window)));
        if (!skip_nuls(window))
            return false;
    }
}

void window_close(struct window *window)
{
    text_close(&window->text);
    free(window->data);
    if (window->file)
        import_file_close(window->file);
    *window = (struct window){0};
}
