// A terminal that a command has to itself for a while, and gives back as it was, also on a signal or Ctrl-Z.
#ifndef CLI_SCREEN_H
#define CLI_SCREEN_H

#include "base/buffer.h"

// Whether standard output is a terminal that can do this.
bool screen_is_possible(void);
void screen_take(void);
void screen_give_back(void);

size_t screen_rows(void);
// Replaces what it shows with as many of these lines as fit.
void screen_show(struct bytes lines);

enum screen_event {
    SCREEN_TIME_IS_UP,
    SCREEN_CHANGED, // it must be shown again
    SCREEN_QUIT,
};

// Waits until the monotonic clock reads `until_ns`, or for something to happen. It needs no terminal.
enum screen_event screen_wait(int64_t until_ns);

#endif
