#include "trials/trial.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

static FILE *account;
static char place[TRIAL_NAME_SIZE + 8];

void trial_on(const char *device)
{
    snprintf(place, sizeof place, " on %.*s", (int)strcspn(device, "\n"), device);
}

// Flushed at once, since the next call may crash.
static void add_line(const char *outcome, const char *text)
{
    fprintf(account, "%s%s%s\n", outcome, text, place);
    fflush(account);
}

void trial_ran(const char *work)
{
    add_line(TRIAL_RAN, work);
}

void trial_failed(const char *cause)
{
    add_line(TRIAL_FAILED, cause);
}

bool trial_check(const char *call, int status)
{
    if (status == 0)
        return true;
    char cause[128];
    snprintf(cause, sizeof cause, "%s gives error %d", call, status);
    trial_failed(cause);
    return false;
}

void *trial_open(const char *const *files)
{
    for (const char *const *file = files; *file; file++) {
        void *library = dlopen(*file, RTLD_LAZY | RTLD_LOCAL);
        if (library)
            return library;
    }
    trial_failed(dlerror());
    return NULL;
}

void *trial_find(void *library, const char *function)
{
    void *address = dlsym(library, function);
    if (!address)
        trial_failed(dlerror());
    return address;
}

// A trial leaves its objects to the exit, and so do drivers. Only a build with LeakSanitizer calls this.
__attribute__((visibility("default"))) int __lsan_is_turned_off(void)
{
    return 1;
}

int main(int argc, char **argv)
{
    account = argc > 1 ? fopen(argv[1], "we") : stdout;
    if (!account) {
        perror(argv[1]);
        return 1;
    }
    trial_run();
    return 0;
}
