// The few items with the highest scores so far, highest first. Of equals, the one that came first stays ahead.
#ifndef ANALYSIS_SHORTLIST_H
#define ANALYSIS_SHORTLIST_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define SHORTLIST_ROOM_MAX 100

struct shortlist {
    void *items; // the caller's, with room for so many
    size_t item_size, room, count;
    int64_t scores[SHORTLIST_ROOM_MAX];
};

#define SHORTLIST_IN(array, most) ((struct shortlist){.items = (array), .item_size = sizeof *(array), .room = (most)})

static inline bool shortlist_would_take(const struct shortlist *list, int64_t score)
{
    return list->count < list->room || score > list->scores[list->room - 1];
}

static inline void shortlist_offer(struct shortlist *list, const void *item, int64_t score)
{
    if (!shortlist_would_take(list, score))
        return;
    char *items = list->items;
    size_t at = list->count < list->room ? list->count++ : list->room - 1;
    for (; at && list->scores[at - 1] < score; at--) {
        memcpy(items + at * list->item_size, items + (at - 1) * list->item_size, list->item_size);
        list->scores[at] = list->scores[at - 1];
    }
    memcpy(items + at * list->item_size, item, list->item_size);
    list->scores[at] = score;
}

#endif
