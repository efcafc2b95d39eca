#include "inject/nvtx/names.h"

#include "base/utf8.h"
#include "dialect/nccl_terms.h"
#include "inject/nvtx/slots.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <wchar.h>

// Some programs register every name that they use. Only payloads need the texts, and few of them.
#define TEXTS_MAX 4096
#define TEXT_SIZE_MAX 1024

// A key is domain|category. With category 0 the value is a copy of the domain's name, and otherwise the id of the
// category's whole name. A category that finds no slot shows as its domain alone.
static struct slots categories;
static struct slots registered_texts; // copies, by handle
static _Atomic uint32_t text_count;

_Atomic uint32_t nvtx_nccl_domain;

const char *nvtx_text_from_wide(struct nvtx_text *text, const wchar_t *wide)
{
    text->allocated = NULL;
    if (!wide)
        return NULL;
    size_t length = wcslen(wide), size = 0;
    if (length * UTF8_SIZE_MAX >= sizeof text->room) {
        int saved_errno = errno;
        text->allocated = malloc(length * UTF8_SIZE_MAX + 1);
        errno = saved_errno;
        length = text->allocated ? length : (sizeof text->room - 1) / UTF8_SIZE_MAX;
    }
    char *utf8 = text->allocated ? text->allocated : text->room;
    for (size_t i = 0; i < length; i++)
        size += utf8_encode((uint32_t)wide[i], (uint8_t *)utf8 + size);
    utf8[size] = 0;
    return utf8;
}

void nvtx_text_close(struct nvtx_text *text)
{
    int saved_errno = errno;
    free(text->allocated);
    errno = saved_errno;
}

uint32_t nvtx_wide_name(const wchar_t *wide)
{
    struct nvtx_text text;
    uint32_t name = recorder_name(nvtx_text_from_wide(&text, wide));
    nvtx_text_close(&text);
    return name;
}

static struct slot *slot_of(uint32_t domain, uint32_t category)
{
    return slots_claim(&categories, domain, category);
}

static void keep_copy(struct slot *slot, const char *text)
{
    if (!slot || atomic_load(&slot->value))
        return;
    int saved_errno = errno;
    char *copy = strdup(text);
    if (!atomic_compare_exchange_strong(&slot->value, &(uintptr_t){0}, (uintptr_t)copy))
        free(copy);
    errno = saved_errno; // NOLINT(clang-analyzer-unix.Malloc): the slot keeps the copy
}

uint32_t nvtx_create_domain(const char *name)
{
    uint32_t domain = recorder_name(name);
    keep_copy(slot_of(domain, 0), name);
    if (name && strcmp(name, NCCL_DOMAIN) == 0)
        atomic_store(&nvtx_nccl_domain, domain);
    return domain;
}

nv_handle nvtx_register(uint32_t domain, const char *text)
{
    uint32_t name = recorder_name(text);
    bool is_new = name && name < NAME_IGNORED && strlen(text) <= TEXT_SIZE_MAX && !nvtx_registered_text(name);
    if (is_new && (nvtx_is_nccl(domain) || atomic_fetch_add(&text_count, 1) < TEXTS_MAX))
        keep_copy(slots_claim(&registered_texts, name, 0), text);
    return name;
}

const char *nvtx_registered_text(nv_handle handle)
{
    return (const char *)slots_value(&registered_texts, nvtx_registered_name(handle), 0);
}

static COLD uint32_t define_category(uint32_t domain, uint32_t category, const char *name)
{
    struct slot *slot = slot_of(domain, 0);
    const char *domain_name = slot ? (const char *)atomic_load(&slot->value) : NULL;
    int saved_errno = errno;
    char number[16], whole[512];
    snprintf(number, sizeof number, "%u", (unsigned)category);
    snprintf(whole, sizeof whole, "%.255s%s%.255s", domain_name ? domain_name : "", domain_name ? "/" : "",
             name && *name ? name : number);
    errno = saved_errno;
    return recorder_name(whole);
}

void nvtx_name_category(uint32_t domain, uint32_t category, const char *name)
{
    struct slot *slot = category ? slot_of(domain, category) : NULL;
    if (slot)
        atomic_store(&slot->value, define_category(domain, category, name));
}

uint32_t nvtx_category(uint32_t domain, uint32_t category)
{
    struct slot *slot = category ? slot_of(domain, category) : NULL;
    if (!slot)
        return domain;
    if (UNLIKELY(!atomic_load(&slot->value)))
        atomic_compare_exchange_strong(&slot->value, &(uintptr_t){0}, define_category(domain, category, NULL));
    return (uint32_t)atomic_load(&slot->value);
}
