#include "inject/vulkan/pass_names.h"

#include "inject/vulkan/formats.h"
#include "inject/vulkan/hash.h"

#include <stdio.h>

#define FORMATS_SIZE 640
// A game's passes may use other shaders or sizes in every frame, and names must not grow with the length of the run.
#define NAMES_MAX 4096

static const void *key_of(uint64_t hash)
{
    return (const void *)(uintptr_t)(hash | 1);
}

void vulkan_attachments_add(struct attachments *attachments, VkFormat format, uint32_t samples)
{
    if (attachments->count < COUNT_OF(attachments->formats))
        attachments->formats[attachments->count++] = format;
    if (samples > 1 && samples > attachments->samples)
        attachments->samples = samples;
}

static char *new_text(const struct attachments *attachments)
{
    char text[FORMATS_SIZE] = "";
    int size = 0;
    for (uint32_t i = 0; i < attachments->count; i++) {
        const char *name = vulkan_format_name(attachments->formats[i]);
        size += sprintf(text + size, "%s%.60s", i ? "+" : " ", name ? name : "?");
    }
    if (attachments->samples)
        sprintf(text + size, " %ux MSAA", attachments->samples);
    return strdup(text);
}

const char *vulkan_attachments_text(struct vulkan_device *device, const struct attachments *attachments)
{
    const void *key = key_of(hash_more(HASH_START, attachments, sizeof *attachments));
    vulkan_lock_objects();
    char *text = handle_map_get(&device->format_texts, key);
    if (!text && (text = new_text(attachments)) && !handle_map_put(&device->format_texts, key, text)) {
        free(text);
        text = NULL;
    }
    vulkan_unlock_objects();
    return text;
}

static int compare_hashes(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

// Neither the order of the draws nor their number makes another pass.
static uint64_t hash_set(uint64_t *members, size_t count)
{
    uint64_t hash = HASH_START;
    if (count > 1)
        qsort(members, count, sizeof *members, compare_hashes);
    for (size_t i = 0; i < count; i++)
        if (!i || members[i] != members[i - 1])
            hash = hash_number(hash, members[i]);
    return hash;
}

uint32_t vulkan_pass_name(struct vulkan_device *device, const struct pass_target *target, uint64_t *shaders,
                          size_t count)
{
    uint64_t set = hash_set(shaders, count);
    const void *key =
        key_of(hash_number(hash_more(set, target->size, sizeof target->size), (uintptr_t)target->formats));
    uint32_t name = (uint32_t)(uintptr_t)handle_map_get(&device->pass_names, key);
    if (name)
        return name;
    const char *formats = target->formats ? target->formats : "";
    char text[FORMATS_SIZE + 80], layers[16] = "", digits[16] = "";
    if (device->pass_names.count >= NAMES_MAX) {
        snprintf(text, sizeof text, "Render pass%s", formats);
        return vulkan_work_name(text);
    }
    if (target->size[2] > 1)
        snprintf(layers, sizeof layers, "x%u", target->size[2]);
    if (count)
        snprintf(digits, sizeof digits, " #%08x", hash_digits(set));
    snprintf(text, sizeof text, "Render pass %ux%u%s%s%s", target->size[0], target->size[1], layers, formats, digits);
    name = vulkan_work_name(text);
    if (name)
        handle_map_put(&device->pass_names, key, (void *)(uintptr_t)name);
    return name;
}

void vulkan_pass_names_end(struct vulkan_device *device)
{
    for (size_t i = 0; i < device->format_texts.capacity; i++)
        free(device->format_texts.slots[i].value);
    free(device->format_texts.slots);
    free(device->pass_names.slots);
}
