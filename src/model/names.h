// Names as users see them: demangled, matched against patterns, and made brief.
#ifndef MODEL_NAMES_H
#define MODEL_NAMES_H

#include "base/buffer.h"
#include "model/strings.h"

#include <limits.h>

// Remembers what was demangled. Zero all but `strings`.
struct names {
    struct strings *strings;
    ARRAY(uint32_t) demangled; // by id; 0 until first asked for
};

uint32_t names_demangle_first(struct names *names, int64_t name);

// The id of the demangled name, which is `name` itself where that is not mangled.
static inline uint32_t names_demangled(struct names *names, int64_t name)
{
    uint32_t known = (size_t)name < names->demangled.count ? names->demangled.items[name] : 0;
    return known ? known : names_demangle_first(names, name);
}

void names_free(struct names *names);

static inline struct bytes names_bytes(struct names *names, int64_t name)
{
    return strings_bytes(names->strings, names_demangled(names, name));
}

// Which parts of a C++ function's name to keep. Its return type always goes.
struct name_style {
    bool arguments;
    bool namespaces;
    int template_depth; // deeper template arguments become <…>; with -1 their brackets go too
};

#define TEMPLATES_WHOLE INT_MAX

// Replaces the content of `out`. A name that is not C++ comes through as it is.
void name_simplify(struct bytes name, struct name_style style, struct buffer *out);

// Whether the shell glob matches the name: whole, or without any of its return type, its arguments, its template
// arguments and its namespaces.
bool name_matches(struct bytes name, const char *pattern);

#endif
