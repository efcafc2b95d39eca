// Tells whether a Vulkan driver is in use. Being loaded shows too little: a loader opens all its drivers to list their
// extensions, and before an attempt at an instance that then fails. So until the matter is settled, whoever asks for a
// driver's entry point gets a stand-in, which sees whether it is ever given an instance.
#include "inject/preload/lookup.h"

#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <string.h>

#define STAND_INS 32

typedef void *entry_point(void *instance, const char *name);

static _Atomic(entry_point *) entry_points[STAND_INS];
static _Atomic enum vulkan_stage stage = VULKAN_UNTOUCHED;
static _Atomic(const char *) bypassing_driver;

static void note_instance(void)
{
    if (atomic_exchange(&stage, VULKAN_HAS_INSTANCE) != VULKAN_HAS_INSTANCE)
        witness_review();
}

static void *pass_on(size_t slot, void *instance, const char *name)
{
    if (instance)
        note_instance();
    return entry_points[slot](instance, name);
}

#define FOUR(each, row) each(row, 0) each(row, 1) each(row, 2) each(row, 3)
#define ALL(each)                                                                                                      \
    FOUR(each, 0) FOUR(each, 1) FOUR(each, 2) FOUR(each, 3) FOUR(each, 4) FOUR(each, 5) FOUR(each, 6) FOUR(each, 7)
#define DEFINE(row, column)                                                                                            \
    static void *stand_in_##row##column(void *instance, const char *name)                                              \
    {                                                                                                                  \
        return pass_on(4 * (row) + (column), instance, name);                                                          \
    }
#define LIST(row, column) stand_in_##row##column,

ALL(DEFINE)
static entry_point *const stand_ins[STAND_INS] = {ALL(LIST)};

static entry_point *stand_in_for(entry_point *real)
{
    for (size_t slot = 0; slot < STAND_INS; slot++) {
        entry_point *held = NULL;
        if (atomic_compare_exchange_strong(&entry_points[slot], &held, real) || held == real)
            return stand_ins[slot];
    }
    note_instance(); // we can no longer rule one out
    return NULL;
}

static bool is_in_loader(const void *code)
{
    Dl_info object;
    return dladdr(code, &object) && object.dli_fname && evidence_role_of(object.dli_fname) == ROLE_VULKAN_LOADER;
}

static void note_bypass(const struct link_map *driver)
{
    static char name[NOTICE_NAME_SIZE];
    static atomic_flag is_noted = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&is_noted))
        return;
    notice_set_name(name, driver->l_name);
    bypassing_driver = name;
    witness_review();
}

void *vulkan_drivers_lookup(void *handle, const char *name, const void *caller)
{
    // A program may try the name on any library, the loader included, to learn what it has opened.
    entry_point *real =
        strcmp(name, "vk_icdGetInstanceProcAddr") == 0 ? (entry_point *)real_dlsym()(handle, name) : NULL;
    if (!real)
        return NULL;
    if (!is_in_loader(caller))
        note_bypass(handle);
    enum vulkan_stage before = VULKAN_UNTOUCHED;
    if (atomic_compare_exchange_strong(&stage, &before, VULKAN_HAS_DRIVERS))
        witness_review();
    return before == VULKAN_HAS_INSTANCE ? NULL : (void *)stand_in_for(real);
}

void vulkan_drivers_describe(struct evidence *evidence)
{
    evidence->vulkan_stage = stage;
    evidence->bypasses_vulkan_loader = bypassing_driver != NULL;
    if (evidence->bypasses_vulkan_loader)
        notice_set_name(evidence->library[ROLE_VULKAN_DRIVER], bypassing_driver);
}
