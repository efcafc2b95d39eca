// Which names --frame-marker, --save-when and --capture-range mean. `record` and `report` must agree, so this is a
// header that injected code can include. Both also try a mangled name in its demangled form.
#ifndef DIALECT_MARKER_PATTERN_H
#define DIALECT_MARKER_PATTERN_H

#include <fnmatch.h>
#include <locale.h>
#include <stdbool.h>
#include <string.h>

// The pattern is a shell glob over bytes, whatever the process's locale. A name pasted from a report matches itself,
// whatever brackets and stars it holds.
static inline bool marker_pattern_matches(const char *pattern, const char *name)
{
    if (strcmp(pattern, name) == 0)
        return true;
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0); // the C library's own: nothing is allocated
    locale_t before = uselocale(plain);
    bool matches = fnmatch(pattern, name, 0) == 0;
    uselocale(before);
    if (plain)
        freelocale(plain);
    return matches;
}

#endif
