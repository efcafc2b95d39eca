// Numbers in text, read exactly and without the locale. Each function takes the whole of `text`, with no spaces.
#ifndef IMPORT_DECIMAL_H
#define IMPORT_DECIMAL_H

#include "schema/args.h"

// The result is set for the first three.
enum decimal_fit {
    DECIMAL_EXACT,
    DECIMAL_ROUNDED, // it had digits below the unit; a half goes away from zero
    DECIMAL_COARSE,  // its exponent stands for digits that it lacks, as in a spreadsheet's 1.7E+18
    DECIMAL_TOO_LARGE,
    DECIMAL_INVALID,
};

#define DECIMAL_NS_FROM_US 3
#define DECIMAL_NS_FROM_MS 6

// `text` times ten to the power `shift`. Takes a sign, a point or a decimal comma, and an exponent.
enum decimal_fit decimal_parse(struct bytes text, int shift, int64_t *value);

static inline bool decimal_parse_integer(struct bytes text, int64_t *value)
{
    return decimal_parse(text, 0, value) <= DECIMAL_COARSE;
}

// The bits of an id or an address: signed, unsigned up to 2^64, or hexadecimal after 0x.
bool decimal_parse_id(struct bytes text, int64_t *bits);
// Takes inf and nan too.
bool decimal_parse_real(struct bytes text, double *real);

#endif
