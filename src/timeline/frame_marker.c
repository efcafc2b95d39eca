#include "timeline/frame_marker.h"

#include "base/nearest.h"
#include "dialect/marker_pattern.h"

#include <inttypes.h>

#define NAMES_LISTED 6
#define NAME_SHOWN_MAX 60

enum verdict {
    VERDICT_UNKNOWN,
    VERDICT_MATCHES,
    VERDICT_DIFFERS,
};

static bool text_matches(struct bytes text, const char *pattern)
{
    return marker_pattern_matches(pattern, (const char *)text.data);
}

bool frame_marker_matches(struct frame_marker *marker, uint32_t name)
{
    uint8_t spare = VERDICT_UNKNOWN;
    uint8_t *verdict = array_cover(&marker->verdicts, name) ? &marker->verdicts.items[name] : &spare;
    if (*verdict == VERDICT_UNKNOWN) {
        bool matches = text_matches(catalog_bytes(trace_catalog(marker->trace), name), marker->pattern) ||
                       text_matches(names_bytes(trace_names(marker->trace), name), marker->pattern);
        *verdict = matches ? VERDICT_MATCHES : VERDICT_DIFFERS;
    }
    return *verdict == VERDICT_MATCHES;
}

void frame_marker_free(struct frame_marker *marker)
{
    array_free(&marker->verdicts);
}

// ---- When nothing matches

struct candidate {
    const char *text;
    int64_t count;
    bool near;
};

struct candidates {
    const struct strings *strings;
    ARRAY(struct candidate) by_name;
};

static bool count_names(void *context, const struct batch *batch)
{
    struct candidates *candidates = context;
    for (size_t row = 0; row < batch->count; row++) {
        int64_t name = batch->column[COL_NAME][row];
        if (!array_cover(&candidates->by_name, name))
            return false;
        candidates->by_name.items[name].text = strings_text(candidates->strings, name);
        candidates->by_name.items[name].count++;
    }
    return true;
}

static bool is_near(const char *typed, const char *name)
{
    struct nearest nearest = {.typed = typed};
    nearest_consider(&nearest, name);
    return nearest.name || strcasestr(name, typed);
}

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    if (a->near != b->near)
        return a->near ? -1 : 1;
    if (a->count != b->count)
        return a->count > b->count ? -1 : 1;
    return a->count ? strcmp(a->text, b->text) : 0;
}

static void list_candidates(struct buffer *list, struct candidate *items, size_t count, const char *typed)
{
    for (size_t i = 0; i < count; i++)
        items[i].near = items[i].count && is_near(typed, items[i].text);
    qsort(items, count, sizeof *items, compare_candidates);
    buffer_append_text(list, items[0].near ? "The nearest names are" : "The most frequent names are");
    for (size_t i = 0; i < count && i < NAMES_LISTED && items[i].count && items[i].near == items[0].near; i++)
        buffer_printf(list, "%s '%.*s' (%" PRId64 ")", i ? "," : "", NAME_SHOWN_MAX, items[i].text, items[i].count);
}

bool frame_marker_fail(struct frame_marker *marker)
{
    struct trace *trace = marker->trace;
    uint32_t markers = KINDS_RANGES | ONLY(MARK);
    struct selection selection = {.kinds = trace_count(trace, markers) ? markers : ONLY(CALL)};
    struct candidates candidates = {.strings = &trace_catalog(trace)->strings};
    struct buffer list = {0};
    if (trace_visit(trace, &selection, 0, count_names, &candidates)) {
        if (candidates.by_name.count)
            list_candidates(&list, candidates.by_name.items, candidates.by_name.count, marker->pattern);
        else
            buffer_append_text(&list, "The trace holds none at all");
        error_set("--frame-marker: no range, mark or API call is named '%s'. %s.", marker->pattern, buffer_text(&list));
    }
    array_free(&candidates.by_name);
    buffer_free(&list);
    return false;
}
