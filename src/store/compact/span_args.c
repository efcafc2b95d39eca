// Holds the arguments of ranges until they end. Few ranges have any, so they are kept apart from the spans.
#include "store/compact/state.h"
#include "store/define.h"

// A program that never ends such ranges must not fill our memory, nor each checkpoint.
#define HELD_BYTES_MAX (8U << 20)

struct args_key span_args_key(const struct open_span *span, uint32_t track)
{
    return (struct args_key){(int64_t)record_pair(span->name, track), span->start_ns};
}

static struct held_args *find(const struct span_args *all, struct args_key key)
{
    const int64_t *index = all->list.count ? map_find(&all->index, key.first, key.second) : NULL;
    return index ? &all->list.items[*index] : NULL;
}

static struct held_args *add(struct span_args *all, struct args_key key)
{
    int64_t *index =
        array_reserve(&all->list, all->list.count + 1) ? map_slot(&all->index, key.first, key.second) : NULL;
    if (!index)
        return NULL;
    *index = (int64_t)all->list.count++;
    all->list.items[*index] = (struct held_args){.key = key};
    return &all->list.items[*index];
}

static void report_overflow(struct compactor *compactor)
{
    if (!compactor->span_args.has_overflowed)
        define_problem(&compactor->definitions, PROBLEM_RANGE_ARGUMENTS_DROPPED, 1, NULL);
    compactor->span_args.has_overflowed = true;
}

// A key that comes again, as at a range's end, replaces the one that is held.
static void drop_replaced(struct span_args *all, struct held_args *held, struct bytes newer)
{
    struct bytes rest = {held->data, held->size};
    size_t kept = 0;
    struct arg old, new;
    for (const uint8_t *start = rest.data; args_next(&rest, &old); start = rest.data) {
        size_t size = args_find_bytes(newer, old.key, &new) ? 0 : (size_t)(rest.data - start);
        memmove(held->data + kept, start, size);
        kept += size;
    }
    all->bytes -= held->size - kept;
    held->size = kept;
}

void span_args_add(struct compactor *compactor, struct args_key key, struct bytes args)
{
    struct span_args *all = &compactor->span_args;
    if (all->bytes + args.size + all->list.count * sizeof *all->list.items > HELD_BYTES_MAX) {
        report_overflow(compactor);
        return;
    }
    struct held_args *held = find(all, key);
    if (held)
        drop_replaced(all, held, args);
    held = held ? held : add(all, key);
    uint8_t *grown = held ? realloc(held->data, held->size + args.size + 1) : NULL;
    compactor->out_of_memory |= !grown;
    if (!grown)
        return;
    bytes_copy(grown + held->size, args.data, args.size);
    held->data = grown;
    held->size += args.size;
    all->bytes += args.size;
}

struct bytes span_args_of(const struct compactor *compactor, struct args_key key)
{
    const struct held_args *held = find(&compactor->span_args, key);
    return held ? (struct bytes){held->data, held->size} : (struct bytes){NULL, 0};
}

void span_args_drop(struct compactor *compactor, struct args_key key)
{
    struct span_args *all = &compactor->span_args;
    struct held_args *held = find(all, key);
    if (!held)
        return;
    all->bytes -= held->size;
    free(held->data);
    *held = all->list.items[--all->list.count];
    *map_find(&all->index, held->key.first, held->key.second) = held - all->list.items;
    map_remove(&all->index, key.first, key.second);
}

void span_args_save(const struct compactor *compactor, struct buffer *out)
{
    for (size_t i = 0; i < compactor->span_args.list.count; i++) {
        const struct held_args *held = &compactor->span_args.list.items[i];
        buffer_append(out, &held->key, sizeof held->key);
        buffer_append_varint(out, held->size);
        buffer_append(out, held->data, held->size);
    }
}

bool span_args_restore(struct compactor *compactor, struct bytes rest)
{
    while (rest.size) {
        struct args_key key;
        uint64_t size;
        struct bytes args;
        if (!bytes_read(&rest, &key, sizeof key) || !bytes_read_varint(&rest, &size) || !bytes_take(&rest, size, &args))
            return false;
        span_args_add(compactor, key, args);
    }
    return true;
}

void span_args_free(struct span_args *all)
{
    for (size_t i = 0; i < all->list.count; i++)
        free(all->list.items[i].data);
    array_free(&all->list);
    map_free(&all->index);
}
