// A table is a typed schema and a pull cursor over its rows. Any renderer takes any table.
#ifndef MODEL_TABLE_H
#define MODEL_TABLE_H

#include "base/error.h"
#include "schema/args.h"

// What a field holds, and which member of its cells holds it.
enum field_type {
    FIELD_INTEGER,   // integer
    FIELD_DURATION,  // integer: ns
    FIELD_TIME,      // integer: ns from the recording's start
    FIELD_BYTES,     // integer
    FIELD_REAL,      // real
    FIELD_PERCENT,   // real
    FIELD_RATE,      // real: bytes a second
    FIELD_FLOP_RATE, // real: operations a second
    FIELD_FREQUENCY, // real: Hz
    FIELD_TEXT,      // text: any bytes
    FIELD_SYMBOL,    // text: a kernel's name, which the terminal may shorten as C++
    FIELD_TRIPLE,    // triple
    FIELD_BOOLEAN,   // integer: 0 or 1
};

static inline bool field_is_text(enum field_type type)
{
    return type == FIELD_TEXT || type == FIELD_SYMBOL;
}

static inline bool field_is_real(enum field_type type)
{
    return type == FIELD_REAL || type == FIELD_PERCENT || type == FIELD_RATE || type == FIELD_FLOP_RATE ||
           type == FIELD_FREQUENCY;
}

// How text for people treats a field. A field that is null throughout is always left out.
enum field_rank {
    SHOW_FIRST,
    SHOW_ALWAYS,
    SHOW_IF_NONZERO,
    SHOW_IF_ROOM, // the last of these is the first to go
    SHOW_LAST,    // the row's name, which takes the rest of the line
    SHOW_BELOW,   // on a line of its own under the row
    SHOW_NEVER,
};

struct field {
    const char *key; // in JSON and CSV
    enum field_type type;
    enum field_rank rank;
    const char *heading;
};

// A zeroed cell is null.
struct cell {
    bool present;
    union {
        int64_t integer;
        double real;
        struct bytes text;
        int64_t triple[3];
    };
};

struct table {
    const struct field *fields;
    size_t field_count;
    uint64_t row_count;
    // `row` has a zeroed cell for each field. Text stays valid until the next row.
    bool (*fill_row)(struct table *table, uint64_t index, struct cell *row);
    void (*close)(struct table *table);
    uint64_t next_row;
    const char *note; // for people, under the rows; or NULL
};

// Gives each row once, in order.
static inline enum step table_next(struct table *table, struct cell *row)
{
    if (table->next_row == table->row_count)
        return STEP_END;
    memset(row, 0, table->field_count * sizeof *row);
    return table->fill_row(table, table->next_row++, row) ? STEP_ITEM : STEP_FAILED;
}

static inline void table_close(struct table *table)
{
    if (table)
        table->close(table);
}

// Null for VALUE_NULL.
static inline struct cell cell_integer(int64_t integer)
{
    return (struct cell){.present = integer != VALUE_NULL, .integer = integer};
}

// Null for what is not a finite number.
static inline struct cell cell_real(double real)
{
    return (struct cell){.present = __builtin_isfinite(real), .real = real};
}

// To the nearest of so many parts of one, for a measurement whose further digits mean nothing.
static inline struct cell cell_rounded(double real, double parts)
{
    return cell_real(__builtin_round(real * parts) / parts);
}

// A count that was worked out as a real. Null for NaN, and for one too large.
static inline struct cell cell_amount(double amount)
{
    return cell_integer(amount >= 0 && amount < (double)INT64_MAX ? __builtin_llround(amount) : VALUE_NULL);
}

static inline struct cell cell_percent(double part, double whole)
{
    return cell_real(whole > 0 ? 100 * part / whole : 0);
}

static inline struct cell cell_text(struct bytes text)
{
    return (struct cell){.present = true, .text = text};
}

// Null where the text is empty.
static inline struct cell cell_label(struct bytes text)
{
    return (struct cell){.present = text.size != 0, .text = text};
}

static inline struct cell cell_triple(const int64_t triple[3])
{
    return (struct cell){.present = triple[0] != VALUE_NULL, .triple = {triple[0], triple[1], triple[2]}};
}

#endif
