#include "model/strings.h"

#include "base/error.h"

#include <sys/mman.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define PAGE_SIZE (64U << 10)
#define HUGE_PAGE_SIZE ((size_t)2 << 20)

// A slot holds an id in the bits that index the slots, and the rest of its hash above them. With millions of names,
// looking at an entry is a cache miss, which that mostly saves.
static uint32_t id_bits(const struct strings *strings)
{
    return (uint32_t)(strings->slot_count - 1);
}

static uint32_t *probe(const struct strings *strings, struct bytes text, uint32_t hash)
{
    uint32_t mask = id_bits(strings);
    for (size_t at = hash & mask;; at = (at + 1) & mask) {
        uint32_t slot = strings->slots[at];
        if (!slot)
            return &strings->slots[at];
        const struct string_entry *entry = &strings->entries.items[(slot & mask) - 1];
        if ((slot ^ hash) <= mask && entry->hash == hash && entry->size == text.size &&
            memcmp(entry->text, text.data, text.size) == 0)
            return &strings->slots[at];
    }
}

static bool grow_slots(struct strings *strings)
{
    size_t count = strings->slot_count ? strings->slot_count * 2 : 256;
    uint32_t *slots = calloc(count, sizeof *slots);
    if (!slots)
        return false;
    // Slots are reached at random, so a large table would spend its time on page table walks.
    size_t skipped = -(uintptr_t)slots % HUGE_PAGE_SIZE;
    if (count * sizeof *slots >= 2 * HUGE_PAGE_SIZE)
        madvise((char *)slots + skipped, count * sizeof *slots - HUGE_PAGE_SIZE, MADV_HUGEPAGE);
    for (size_t i = 0; i < strings->entries.count; i++) {
        size_t at = strings->entries.items[i].hash & (count - 1);
        while (slots[at])
            at = (at + 1) & (count - 1);
        slots[at] = (strings->entries.items[i].hash & ~(uint32_t)(count - 1)) | ((uint32_t)i + 1);
    }
    free(strings->slots);
    strings->slots = slots;
    strings->slot_count = count;
    return true;
}

static const char *keep(struct strings *strings, struct bytes text)
{
    if (text.size >= strings->room_size) {
        size_t size = text.size < PAGE_SIZE ? PAGE_SIZE : text.size + 1;
        char *page = malloc(size);
        if (!page || !array_push(&strings->pages, page)) {
            free(page);
            return NULL;
        }
        strings->room = page;
        strings->room_size = size;
    }
    char *kept = strings->room;
    memcpy(kept, text.data, text.size);
    kept[text.size] = 0;
    strings->room += text.size + 1;
    strings->room_size -= text.size + 1;
    return kept;
}

static uint32_t give_up(struct strings *strings)
{
    strings->failed = !fail_out_of_memory();
    return 0;
}

uint32_t strings_intern(struct strings *strings, struct bytes text)
{
    if (!text.size)
        return 0;
    if (text.size > UINT32_MAX || (strings->entries.count * 3 >= strings->slot_count * 2 && !grow_slots(strings)))
        return give_up(strings);
    uint32_t hash = (uint32_t)XXH3_64bits(text.data, text.size);
    uint32_t *slot = probe(strings, text, hash);
    if (!*slot) {
        const char *kept = keep(strings, text);
        if (!kept || !array_push(&strings->entries, (struct string_entry){kept, (uint32_t)text.size, hash}))
            return give_up(strings);
        *slot = (hash & ~id_bits(strings)) | (uint32_t)strings->entries.count;
    }
    return *slot & id_bits(strings);
}

uint32_t strings_find(const struct strings *strings, struct bytes text)
{
    if (!text.size || !strings->slot_count)
        return 0;
    return *probe(strings, text, (uint32_t)XXH3_64bits(text.data, text.size)) & id_bits(strings);
}

void strings_free(struct strings *strings)
{
    for (size_t i = 0; i < strings->pages.count; i++)
        free(strings->pages.items[i]);
    array_free(&strings->pages);
    array_free(&strings->entries);
    free(strings->slots);
    *strings = (struct strings){0};
}
