#include "import/faults.h"

#include "base/buffer.h"
#include "schema/problem_words.h"

#include <ctype.h>
#include <inttypes.h>

static struct fault_tally *tally_of(struct faults *faults, enum problem_id fault, struct place place)
{
    // The latest file's are last.
    for (size_t i = faults->tallies.count; i-- > 0;) {
        struct fault_tally *tally = &faults->tallies.items[i];
        if (tally->fault == fault && tally->first.file == place.file)
            return tally;
    }
    if (array_push(&faults->tallies, (struct fault_tally){.fault = fault, .first = place}))
        return &faults->tallies.items[faults->tallies.count - 1];
    faults->overflowed = true;
    return NULL;
}

static void keep_number(struct fault_tally *tally, uint64_t number)
{
    if (tally->number_count < FAULT_PLACES_KEPT &&
        (!tally->number_count || tally->numbers[tally->number_count - 1] != number))
        tally->numbers[tally->number_count++] = number;
}

void faults_add(struct faults *faults, enum problem_id fault, struct place place)
{
    struct fault_tally *tally = tally_of(faults, fault, place);
    if (!tally)
        return;
    keep_number(tally, place.number);
    tally->count++;
}

void faults_merge(struct faults *faults, struct faults *later)
{
    for (size_t i = 0; i < later->tallies.count; i++) {
        const struct fault_tally *more = &later->tallies.items[i];
        struct fault_tally *tally = tally_of(faults, more->fault, more->first);
        for (size_t kept = 0; tally && kept < more->number_count; kept++)
            keep_number(tally, more->numbers[kept]);
        if (tally)
            tally->count += more->count;
    }
    faults->overflowed |= later->overflowed;
    later->tallies.count = 0;
}

void faults_report(const struct faults *faults, struct health *health)
{
    struct buffer places = {0};
    for (size_t i = 0; i < faults->tallies.count; i++) {
        const struct fault_tally *tally = &faults->tallies.items[i];
        places.size = 0;
        for (size_t kept = 0; kept < tally->number_count; kept++)
            buffer_printf(&places, ", %s %" PRIu64, tally->first.unit, tally->numbers[kept]);
        if (tally->count > FAULT_PLACES_KEPT && tally->number_count == FAULT_PLACES_KEPT)
            buffer_append_text(&places, " and later");
        const char *cause = problem_words(tally->fault)->cause;
        health_add(health, tally->fault, tally->count, "%.500s%s: %c%s", tally->first.file, buffer_text(&places),
                   isupper(cause[1]) ? cause[0] : tolower(cause[0]), cause + 1);
    }
    health->overflowed |= faults->overflowed;
    buffer_free(&places);
}

void faults_free(struct faults *faults)
{
    array_free(&faults->tallies);
}
