// An event as a sorter's payload: its kind, the columns that differ from their defaults, and its arguments.
#ifndef TIMELINE_PACKED_EVENT_H
#define TIMELINE_PACKED_EVENT_H

#include "model/batch.h"
#include "timeline/sorter.h"

static inline bool sorter_add_event(struct sorter *sorter, struct sort_key key, const struct event *event)
{
    int64_t words[1 + COL_COUNT];
    size_t count = 1;
    uint32_t kept = 0;
    for (uint32_t columns = event->present; columns;) {
        enum column column = columns_pop(&columns);
        if (event->value[column] != column_default(column)) {
            kept |= COL_BIT(column);
            words[count++] = event->value[column];
        }
    }
    words[0] = (int64_t)event->kind << 32 | kept;
    uint8_t *room = sorter_room(sorter, key, count * sizeof *words + event->args.size);
    return room && bytes_copy(bytes_copy(room, words, count * sizeof *words), event->args.data, event->args.size);
}

// The arguments stay in the record.
static inline void event_from(const struct sort_record *record, struct event *event)
{
    const int64_t *word = record->payload;
    event_begin(event, (enum event_kind)(*word >> 32));
    event->present = (uint32_t)*word++;
    for (uint32_t columns = event->present; columns;)
        event->value[columns_pop(&columns)] = *word++;
    event->args = (struct bytes){(const uint8_t *)word,
                                 record->size - (size_t)((const char *)word - (const char *)record->payload)};
}

#endif
