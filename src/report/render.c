#include "report/render.h"

#include <stdlib.h>

bool render_rows(struct output *output, struct table *table, uint64_t limit,
                 void (*write)(struct output *output, const struct table *table, const struct cell *row, void *context),
                 void *context)
{
    struct cell *row = allocate(table->field_count, sizeof *row);
    if (!row)
        return false;
    enum step step = STEP_ITEM;
    while (step == STEP_ITEM && table->next_row < limit && !output->failure) {
        step = table_next(table, row);
        if (step == STEP_ITEM)
            write(output, table, row, context);
    }
    free(row);
    return step != STEP_FAILED;
}
