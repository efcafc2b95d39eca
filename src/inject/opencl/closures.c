#include "inject/opencl/closures.h"

#include "inject/opencl/state.h"

#include <stdatomic.h>
#include <string.h>

// Making code at run time needs executable memory, which a sandbox may refuse, so there is a fixed stock of functions.
// They are numbered in octal, from 0000 to 0777.
#define CLOSURES_MAX 01000
#define EIGHT(f, n) f(n##0) f(n##1) f(n##2) f(n##3) f(n##4) f(n##5) f(n##6) f(n##7)
#define EIGHT_ROWS(g, f, n) g(f, n##0) g(f, n##1) g(f, n##2) g(f, n##3) g(f, n##4) g(f, n##5) g(f, n##6) g(f, n##7)
#define SIXTY_FOUR(f, n) EIGHT_ROWS(EIGHT, f, n)
#define EIGHT_PAGES(g, f) g(f, 00) g(f, 01) g(f, 02) g(f, 03) g(f, 04) g(f, 05) g(f, 06) g(f, 07)
#define EACH_CLOSURE(f) EIGHT_PAGES(SIXTY_FOUR, f)

// Added to under the state lock. An entry never changes once `count` covers it.
static struct closure closures[CLOSURES_MAX];
static atomic_size_t count;

#define DEFINE(n)                                                                                                      \
    static word enter_##n(ANY_PARAMETERS)                                                                              \
    {                                                                                                                  \
        return closure_returned(((any_handler *)closures[n].handler)(&closures[n], ANY_ARGUMENTS));                    \
    }
EACH_CLOSURE(DEFINE)

#define ADDRESS(n) (void *)enter_##n,
static void *const pointers[CLOSURES_MAX] = {EACH_CLOSURE(ADDRESS)};

void *closure_pointer(struct closure closure)
{
    state_lock();
    size_t at = 0;
    while (at < count && memcmp(&closures[at], &closure, sizeof closure) != 0)
        at++;
    if (at == count && at < CLOSURES_MAX) {
        closures[at] = closure;
        count++;
    }
    state_unlock();
    return at < CLOSURES_MAX ? pointers[at] : NULL;
}

const struct closure *closure_behind(const void *pointer)
{
    for (size_t at = 0, end = count; at < end; at++)
        if (pointers[at] == pointer)
            return &closures[at];
    return NULL;
}
