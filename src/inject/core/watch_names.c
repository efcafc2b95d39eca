// Tells which watches a name matches. dialect/marker_pattern.h has the definition.
#include "dialect/marker_pattern.h"
#include "inject/common/keep_errno.h"
#include "inject/core/capture.h"
#include "spool/counter_plan.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#define SHORT_NAME_SIZE 256

typedef bool name_matcher(const char *pattern, const char *name);

// A far quicker test, which passes whatever the definition would. It is exact for a short pattern with only * and ?.
HOT bool may_match(const char *pattern, const char *text, size_t size)
{
    const char *star = NULL, *may_continue = pattern + WATCH_PATTERN_SIZE - 1;
    size_t at = 0, resume = 0;
    while (at < size && text[at]) {
        if (*pattern == '*') {
            star = ++pattern;
            resume = at;
        } else if (*pattern == '[' || *pattern == '\\' || pattern == may_continue) {
            return true;
        } else if (*pattern == text[at] || *pattern == '?') {
            pattern++;
            at++;
        } else if (star) {
            pattern = star;
            at = ++resume;
        } else {
            return false;
        }
    }
    while (*pattern == '*')
        pattern++;
    return !*pattern;
}

static bool looks_mangled(const char *text, size_t size)
{
    return size > 2 && text[0] == '_' && text[1] == 'Z';
}

bool watches_may_match(const char *text, size_t size)
{
    const struct capture_rules *rules = &recorder_control->capture.rules;
    for (uint32_t i = 0; i < rules->watch_count && i < WATCHES_MAX; i++)
        if (may_match(rules->watches[i].pattern, text, size))
            return true;
    return rules->watch_count && looks_mangled(text, size);
}

// The demangler is in a library beside this one, which only a program with a mangled name has to load. Threads that
// race here get the same handle, so no lock of ours is held around the loader's.
static name_matcher *matcher_that_demangles(void)
{
    static name_matcher *_Atomic loaded;
    name_matcher *matcher = atomic_load(&loaded);
    Dl_info self;
    if (matcher || !dladdr((const void *)&loaded, &self) || !strrchr(self.dli_fname, '/'))
        return matcher ? matcher : marker_pattern_matches;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s/" MATCHER_LIBRARY_NAME, (int)(strrchr(self.dli_fname, '/') - self.dli_fname),
             self.dli_fname);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    matcher = library ? (name_matcher *)dlsym(library, "gpuline_marker_matches") : NULL;
    atomic_store(&loaded, matcher ? matcher : marker_pattern_matches);
    return atomic_load(&loaded);
}

static bool watch_matches(uint32_t index, name_matcher *matches, const char *name)
{
    const struct watch *watches = recorder_control->capture.rules.watches;
    char pattern[WATCHES_MAX * WATCH_PATTERN_SIZE], *end = pattern;
    if (watches[index].role == WATCH_CONTINUED)
        return false;
    for (uint32_t part = index; part == index || (part < WATCHES_MAX && watches[part].role == WATCH_CONTINUED); part++)
        end = mempcpy(end, watches[part].pattern, strnlen(watches[part].pattern, WATCH_PATTERN_SIZE - 1));
    *end = 0;
    return matches(pattern, name);
}

uint32_t watches_of_text(const char *text, size_t size)
{
    if (!watches_may_match(text, size))
        return 0;
    KEEP_ERRNO;
    char room[SHORT_NAME_SIZE], *name = size < sizeof room ? room : malloc(size + 1);
    if (!name)
        return 0;
    memcpy(name, text, size);
    name[size] = 0;
    name_matcher *matches = looks_mangled(text, size) ? matcher_that_demangles() : marker_pattern_matches;
    const struct capture_rules *rules = &recorder_control->capture.rules;
    uint32_t found = 0;
    for (uint32_t i = 0; i < rules->watch_count && i < WATCHES_MAX; i++)
        found |= (uint32_t)watch_matches(i, matches, name) << i;
    if (name != room)
        free(name);
    return found;
}
