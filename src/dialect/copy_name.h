// What a copy is called where its source gives only a direction. The recorder uses the same names.
#ifndef DIALECT_COPY_NAME_H
#define DIALECT_COPY_NAME_H

#include "schema/event.h"

static inline const char *copy_name(enum copy_direction direction)
{
    static const char *const names[] = {
        [COPY_UNKNOWN] = "Memcpy",
        [COPY_HOST_TO_DEVICE] = "Memcpy HtoD",
        [COPY_DEVICE_TO_HOST] = "Memcpy DtoH",
        [COPY_DEVICE_TO_DEVICE] = "Memcpy DtoD",
        [COPY_HOST_TO_HOST] = "Memcpy HtoH",
        [COPY_PEER_TO_PEER] = "Memcpy PtoP",
    };
    _Static_assert(sizeof names / sizeof *names == COPY_DIRECTION_COUNT, "each needs a name");
    return names[direction];
}

#endif
