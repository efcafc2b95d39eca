#include "store/glimpse_names.h"

#include "base/file.h"
#include "schema/stack.h"
#include "store/block_walk.h"
#include "store/define.h"
#include "store/glimpse_layout.h"

#include <errno.h>
#include <sys/stat.h>

#define ENTRIES_AT_ONCE 512
#define REMEMBERED_MAX (1U << 16)
#define REMEMBERED_BYTES_MAX (4U << 20)
#define UNDEFINED DEFINE_TAG_COUNT

struct wanted_name {
    uint32_t id, tag;
    size_t offset, size;  // of its content
    uint64_t entry_count; // that the index had when it was last looked for
};

static void name_set_free(struct name_set *set)
{
    map_free(&set->numbers);
    array_free(&set->list);
    buffer_free(&set->contents);
}

static struct bytes content_of(const struct name_set *set, const struct wanted_name *name)
{
    return (struct bytes){name->size ? set->contents.data + name->offset : NULL, name->size};
}

static struct wanted_name *name_of(const struct name_set *set, uint32_t id)
{
    const int64_t *number = map_find(&set->numbers, id, 0);
    return number ? &set->list.items[*number - 1] : NULL;
}

static void settle(struct name_set *set, struct wanted_name *name, uint32_t tag, struct bytes content)
{
    *name = (struct wanted_name){name->id, tag, set->contents.size, content.size, name->entry_count};
    buffer_append(&set->contents, content.data, content.size);
}

// A block that cannot be read gives none, and its names then show as lost.
static struct bytes read_definitions(struct glimpse_names *names, uint64_t offset)
{
    struct block_header header;
    if (!file_read_at(names->trace_fd, &header, sizeof header, offset) || !block_header_intact(&header) ||
        header.type != BLOCK_DEFINITIONS)
        return (struct bytes){NULL, 0};
    size_t prefix = block_prefix_size(&header);
    struct found_block block = {.header = header,
                                .fd = names->trace_fd,
                                .size = header.size - (uint32_t)prefix,
                                .offset = offset + sizeof header + prefix};
    return block_read_definitions(&block, "the trace", &names->block) ? buffer_bytes(&names->block)
                                                                      : (struct bytes){NULL, 0};
}

static bool read_entries(const struct glimpse_names *names, uint64_t first, size_t count,
                         struct definitions_entry *entries)
{
    return file_read_at(names->index_fd, entries, count * sizeof *entries, first * sizeof *entries) ||
           fail("cannot read the recording's index of names: %s", strerror(errno));
}

static void keep_others(struct glimpse_names *names, struct bytes definitions)
{
    struct definition_header header;
    for (struct bytes content; definitions_next(&definitions, &header, &content);)
        if (!definition_has_id_of_string(header.tag) && header.tag != DEFINE_CLOCK_SAMPLES)
            define_bytes(&names->others, (enum definition_tag)header.tag, header.id, content);
}

// NULL when memory runs out.
static struct wanted_name *add_name(struct name_set *set, uint32_t id)
{
    int64_t *number = array_reserve(&set->list, set->list.count + 1) ? map_slot(&set->numbers, id, 0) : NULL;
    if (number && !*number) {
        set->list.items[set->list.count++] = (struct wanted_name){.id = id, .tag = UNDEFINED};
        *number = (int64_t)set->list.count;
    }
    return number ? &set->list.items[*number - 1] : NULL;
}

static void remember(struct glimpse_names *names)
{
    struct name_set *before = &names->before;
    if (before->list.count > REMEMBERED_MAX || before->contents.size > REMEMBERED_BYTES_MAX)
        name_set_free(before);
    for (size_t i = 0; !names->failed && i < names->searched; i++) {
        const struct wanted_name *name = &names->now.list.items[i];
        struct wanted_name *kept = add_name(before, name->id);
        if (kept && (kept->tag != name->tag || !bytes_equal(content_of(before, kept), content_of(&names->now, name))))
            settle(before, kept, name->tag, content_of(&names->now, name));
        if (kept)
            kept->entry_count = names->entry_count;
    }
    if (before->contents.failed)
        name_set_free(before);
}

bool glimpse_names_begin(struct glimpse_names *names)
{
    remember(names);
    name_set_free(&names->now);
    names->searched = 0;
    names->failed = false;
    struct stat status;
    if (fstat(names->index_fd, &status) != 0)
        return fail("cannot read the recording's index of names: %s", strerror(errno));
    struct definitions_entry entries[ENTRIES_AT_ONCE];
    for (uint64_t total = (uint64_t)status.st_size / sizeof *entries; names->entry_count < total;) {
        size_t count = least_of(total - names->entry_count, ENTRIES_AT_ONCE);
        if (!read_entries(names, names->entry_count, count, entries))
            return false;
        for (size_t i = 0; i < count; i++)
            if (entries[i].has_others)
                keep_others(names, read_definitions(names, entries[i].offset));
        names->entry_count += count;
    }
    return !names->others.failed;
}

uint32_t glimpse_names_want(struct glimpse_names *names, uint32_t id)
{
    const struct wanted_name *name = id ? add_name(&names->now, id) : NULL;
    names->failed |= id && !name;
    return name ? (uint32_t)(name - names->now.list.items) + 1 : 0;
}

// ---- The search

typedef ARRAY(uint32_t) id_list;

static int compare_ids(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

static bool may_define(const struct definitions_entry *entry, const id_list *missing)
{
    size_t low = 0, high = missing->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (missing->items[middle] < entry->least_id)
            low = middle + 1;
        else
            high = middle;
    }
    return low < missing->count && missing->items[low] <= entry->most_id;
}

// Of two definitions in one block, the later holds.
static void take_from_block(struct glimpse_names *names, struct bytes definitions, id_list *missing)
{
    struct definition_header header;
    for (struct bytes content; definitions_next(&definitions, &header, &content);)
        if (definition_has_id_of_string(header.tag) &&
            bsearch(&header.id, missing->items, missing->count, sizeof header.id, compare_ids))
            settle(&names->now, name_of(&names->now, header.id), header.tag, content);
    size_t left = 0;
    for (size_t i = 0; i < missing->count; i++)
        if (name_of(&names->now, missing->items[i])->tag == UNDEFINED)
            missing->items[left++] = missing->items[i];
    missing->count = left;
}

// Back to the entry `first`. It leaves in the list those that it has not found.
static bool search(struct glimpse_names *names, id_list *missing, uint64_t first)
{
    struct definitions_entry entries[ENTRIES_AT_ONCE];
    array_sort(missing, compare_ids);
    for (uint64_t end = names->entry_count; end > first && missing->count;) {
        size_t count = least_of(end - first, ENTRIES_AT_ONCE);
        end -= count;
        if (!read_entries(names, end, count, entries))
            return false;
        while (count--)
            if (may_define(&entries[count], missing))
                take_from_block(names, read_definitions(names, entries[count].offset), missing);
    }
    return true;
}

// A place that has only its address is defined again once it has its names.
static bool is_final(const struct name_set *set, const struct wanted_name *name)
{
    return name->tag != UNDEFINED &&
           (name->tag != DEFINE_PLACE || args_integer(content_of(set, name), PLACE_ADDRESS, VALUE_NULL) == VALUE_NULL);
}

static bool is_made_of_ids(uint32_t tag)
{
    return tag == DEFINE_ORIGIN || tag == DEFINE_STACK;
}

// Each round wants the parts of what the one before has found.
static bool find_round(struct glimpse_names *names)
{
    struct name_set *set = &names->now;
    id_list missing = {0}, unsettled = {0};
    size_t first = names->searched, end = names->searched = set->list.count;
    uint64_t looked_at = names->entry_count;
    bool ok = true;
    for (size_t i = first; ok && i < end; i++) {
        const struct wanted_name *known = name_of(&names->before, set->list.items[i].id);
        if (known && is_final(&names->before, known))
            continue;
        ok = array_push(known ? &unsettled : &missing, set->list.items[i].id);
        looked_at = known && known->entry_count < looked_at ? known->entry_count : looked_at;
    }
    ok = ok && search(names, &missing, 0) && search(names, &unsettled, looked_at);
    array_free(&missing);
    array_free(&unsettled);
    for (size_t i = first; ok && i < end; i++) {
        const struct wanted_name *known = name_of(&names->before, set->list.items[i].id);
        if (known && set->list.items[i].tag == UNDEFINED)
            settle(set, &set->list.items[i], known->tag, content_of(&names->before, known));
    }
    ok = ok && !set->contents.failed;
    for (size_t i = first; ok && i < end; i++) {
        struct bytes parts = content_of(set, &set->list.items[i]);
        for (uint32_t id; is_made_of_ids(set->list.items[i].tag) && bytes_read(&parts, &id, sizeof id);)
            glimpse_names_want(names, id);
    }
    return ok;
}

bool glimpse_names_find(struct glimpse_names *names)
{
    while (!names->failed && names->searched < names->now.list.count)
        names->failed |= !find_round(names);
    return !names->failed;
}

struct bytes glimpse_names_text(const struct glimpse_names *names, uint32_t number)
{
    const struct wanted_name *name =
        number && number <= names->now.list.count ? &names->now.list.items[number - 1] : NULL;
    return name && name->tag == DEFINE_STRING ? content_of(&names->now, name) : (struct bytes){NULL, 0};
}

// ---- Defining them

static void define_name(const struct name_set *set, uint32_t id, struct buffer *out)
{
    const struct wanted_name *name = name_of(set, id);
    if (name->tag == UNDEFINED)
        return;
    size_t at = out->size + sizeof(struct definition_header);
    struct bytes content = content_of(set, name);
    define_bytes(out, (enum definition_tag)name->tag, (uint32_t)(name - set->list.items) + 1, content);
    for (uint32_t part; !out->failed && is_made_of_ids(name->tag) && bytes_read(&content, &part, sizeof part);
         at += sizeof part) {
        part = part ? (uint32_t)*map_find(&set->numbers, part, 0) : 0;
        memcpy(out->data + at, &part, sizeof part);
    }
}

static bool is_first_stream(struct map *devices, struct bytes track)
{
    int64_t device = args_integer(track, "device", 0);
    return device && args_integer(track, "process", 0) && !map_find(devices, device, 0) && map_slot(devices, device, 0);
}

void glimpse_names_define(const struct glimpse_names *names, const struct map *tracks, struct buffer *out)
{
    struct map devices = {0};
    struct definition_header header;
    for (struct bytes rest = buffer_bytes(&names->others), content; definitions_next(&rest, &header, &content);)
        if (header.tag != DEFINE_TRACK || is_first_stream(&devices, content) || map_find(tracks, header.id, 0))
            define_bytes(out, (enum definition_tag)header.tag, header.id, content);
    map_free(&devices);

    // In the recording's order, since a stack must follow the one that it goes on from.
    id_list ids = {0};
    for (size_t i = 0; i < names->now.list.count; i++)
        out->failed |= !array_push(&ids, names->now.list.items[i].id);
    array_sort(&ids, compare_ids);
    for (size_t i = 0; i < ids.count; i++)
        define_name(&names->now, ids.items[i], out);
    array_free(&ids);
}

void glimpse_names_free(struct glimpse_names *names)
{
    name_set_free(&names->now);
    name_set_free(&names->before);
    buffer_free(&names->others);
    buffer_free(&names->block);
}
