#include "analysis/idle/holdings.h"

// A running majority vote, which needs no count for each parent.
static void vote_for_parent(struct name_holdings *name, uint32_t parent, uint64_t ns)
{
    if (parent == name->parent) {
        name->parent_lead_ns += ns;
    } else if (ns >= name->parent_lead_ns) {
        name->parent = parent;
        name->parent_lead_ns = ns - name->parent_lead_ns;
    } else {
        name->parent_lead_ns -= ns;
    }
}

void holdings_close(struct holdings *holdings, const struct thread_span *span, const struct layer *around)
{
    struct name_holdings *name = holdings_of_name(holdings, span);
    if (--name->open)
        return;
    for (int holding = 0; holding < HOLDING_COUNT; holding++)
        name->ns[holding] += holdings->clocks[holding];
    if (span->kind == EVENT_CALL || (name->ns[HELD_IDLE] == name->idle_before_ns && name->parent))
        return;
    uint64_t gained_ns = name->ns[HELD_IDLE] - name->idle_before_ns;
    name->idle_before_ns = name->ns[HELD_IDLE];
    const thread_spans *outer = &around->spans;
    size_t depth = outer->count;
    while (depth && outer->count - depth < SEARCH_DEPTH && (outer->items[depth - 1].roles & RANGE_PYTHON))
        depth--;
    vote_for_parent(name, depth ? outer->items[depth - 1].name : 0, gained_ns);
}
