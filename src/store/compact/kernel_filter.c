#include "store/compact/kernel_filter.h"

#include "base/file.h"
#include "base/map.h"
#include "model/names.h"
#include "store/compact/spool_folder.h"
#include "store/define.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

// Keeps a corrupt id from sizing an array.
#define STRING_ID_MAX (1U << 28)
#define EXAMPLES_SIZE 300
#define EXAMPLE_SIZE_MAX 80

enum verdict {
    UNTRIED,
    KEPT,
    LEFT_OUT,
};

struct pattern {
    const char *text;
    char *module;     // NULL unless it can be read as module:name
    const char *name; // with `module`
    bool has_matched;
};

struct kernel_filter {
    struct buffer text;
    ARRAY(struct pattern) patterns;
    struct strings strings;
    struct names names;
    ARRAY(uint32_t) by_id; // the recording's ids, as those of `strings`
    struct map verdicts;   // by name and module
    struct buffer examples;
};

static int open_patterns(int folder_fd, int flags)
{
    return openat(folder_fd, KERNELS_FILE_NAME, flags | O_CLOEXEC, 0600);
}

bool kernel_filter_store(int folder_fd, struct bytes patterns)
{
    int fd = open_patterns(folder_fd, O_WRONLY | O_CREAT);
    bool stored = (fd >= 0 && file_write(fd, patterns.data, patterns.size)) ||
                  fail("cannot write in the spool folder: %s", strerror(errno));
    if (fd >= 0)
        close(fd);
    return stored;
}

// The first colon that is not part of C++'s "::".
static const char *find_separator(const char *text)
{
    for (const char *colon = strchr(text, ':'); colon; colon = strchr(colon + strspn(colon, ":"), ':'))
        if (colon[1] != ':')
            return colon;
    return NULL;
}

static bool split_patterns(struct kernel_filter *filter)
{
    const char *text = buffer_text(&filter->text);
    for (const char *end = text + filter->text.size; text < end; text += strlen(text) + 1) {
        const char *colon = find_separator(text);
        if (!array_reserve(&filter->patterns, filter->patterns.count + 1))
            return false;
        filter->patterns.items[filter->patterns.count++] = (struct pattern){
            text, colon ? strndup(text, (size_t)(colon - text)) : NULL, colon ? colon + 1 : NULL, false};
    }
    return true;
}

static bool read_patterns(struct buffer *text, int folder_fd)
{
    int fd = open_patterns(folder_fd, O_RDONLY);
    off_t size = fd < 0 ? -1 : lseek(fd, 0, SEEK_END);
    bool ok = (size >= 0 && buffer_reserve(text, (size_t)size + 1) && file_read_at(fd, text->data, (size_t)size, 0)) ||
              fail("cannot read the kernel patterns in the spool folder: %s", strerror(errno));
    text->size = ok ? (size_t)size : 0;
    if (fd >= 0)
        close(fd);
    return ok;
}

struct kernel_filter *kernel_filter_load(int folder_fd)
{
    struct kernel_filter *filter = allocate(1, sizeof *filter);
    if (!filter)
        return NULL;
    filter->names.strings = &filter->strings;
    if (read_patterns(&filter->text, folder_fd) && split_patterns(filter))
        return filter;
    kernel_filter_free(filter);
    return NULL;
}

bool kernel_filter_learn(struct kernel_filter *filter, const struct definition_header *header, struct bytes content)
{
    if (header->tag != DEFINE_STRING || header->id > STRING_ID_MAX)
        return true;
    if (!array_cover(&filter->by_id, header->id))
        return false;
    filter->by_id.items[header->id] = strings_intern(&filter->strings, content);
    return !filter->strings.failed;
}

static uint32_t string_of(const struct kernel_filter *filter, int64_t id)
{
    return (uint64_t)id < filter->by_id.count ? filter->by_id.items[id] : 0;
}

static bool kernel_matches(struct kernel_filter *filter, uint32_t name, const char *pattern)
{
    return name_matches(names_bytes(&filter->names, name), pattern) ||
           bytes_are(strings_bytes(&filter->strings, name), pattern);
}

static bool module_matches(const struct kernel_filter *filter, int64_t module, const char *pattern)
{
    const char *text = strings_text(&filter->strings, string_of(filter, module)), *slash = strrchr(text, '/');
    return module == KERNEL_ANY_MODULE || fnmatch(pattern, text, 0) == 0 ||
           (slash && fnmatch(pattern, slash + 1, 0) == 0);
}

static void add_example(struct kernel_filter *filter, uint32_t name, uint32_t module)
{
    struct buffer brief = {0};
    name_simplify(names_bytes(&filter->names, name), (struct name_style){false, true, -1}, &brief);
    buffer_printf(&filter->examples, "%s%.*s%s%.*s", filter->examples.size ? ", " : "", EXAMPLE_SIZE_MAX,
                  strings_text(&filter->strings, module), module ? ":" : "", EXAMPLE_SIZE_MAX, buffer_text(&brief));
    buffer_free(&brief);
}

static enum verdict judge(struct kernel_filter *filter, uint32_t name, int64_t module)
{
    enum verdict verdict = LEFT_OUT;
    for (size_t i = 0; i < filter->patterns.count; i++) {
        struct pattern *pattern = &filter->patterns.items[i];
        if (kernel_matches(filter, name, pattern->text) ||
            (pattern->module && module_matches(filter, module, pattern->module) &&
             kernel_matches(filter, name, pattern->name))) {
            pattern->has_matched = true;
            verdict = KEPT;
        }
    }
    if (verdict == LEFT_OUT && module != KERNEL_ANY_MODULE && filter->examples.size < EXAMPLES_SIZE)
        add_example(filter, name, string_of(filter, module));
    return verdict;
}

// What cannot be judged is kept.
bool kernel_filter_keeps(struct kernel_filter *filter, int64_t name_id, int64_t module)
{
    uint32_t name = string_of(filter, name_id);
    int64_t *verdict = name ? map_slot(&filter->verdicts, name, module) : NULL;
    if (verdict && *verdict == UNTRIED)
        *verdict = judge(filter, name, module);
    return !verdict || *verdict == KEPT;
}

void kernel_filter_define_notes(struct kernel_filter *filter, uint64_t left_out, bool has_seen_all, struct buffer *out)
{
    struct buffer text = {0};
    buffer_printf(&text, "--kernel left out %" PRIu64 " launch%s, whose time still counts as busy.", left_out,
                  left_out == 1 ? "" : "es");
    define_problem(out, PROBLEM_KERNELS_LEFT_OUT, left_out != 0, "%s", buffer_text(&text));
    for (size_t i = 0; has_seen_all && filter->examples.size && i < filter->patterns.count; i++) {
        text.size = 0;
        buffer_printf(&text, "No kernel matched \"%.200s\". Among those left out: %s.", filter->patterns.items[i].text,
                      buffer_text(&filter->examples));
        define_problem(out, PROBLEM_NO_KERNEL_MATCHED, !filter->patterns.items[i].has_matched, "%s",
                       buffer_text(&text));
    }
    buffer_free(&text);
}

void kernel_filter_free(struct kernel_filter *filter)
{
    if (!filter)
        return;
    for (size_t i = 0; i < filter->patterns.count; i++)
        free(filter->patterns.items[i].module);
    array_free(&filter->patterns);
    array_free(&filter->by_id);
    names_free(&filter->names);
    strings_free(&filter->strings);
    map_free(&filter->verdicts);
    buffer_free(&filter->text);
    buffer_free(&filter->examples);
    free(filter);
}
