#include "launcher/trace_file.h"

#include "base/file.h"
#include "launcher/output_path.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <unistd.h>

#define COPY_SIZE (64U << 20)

bool trace_file_note_start(struct trace_file *trace)
{
    return file_read_at(trace->fd, trace->start, sizeof trace->start, 0) ||
           fail("cannot read %s back: %s", trace->path, strerror(errno));
}

bool trace_file_follow(struct trace_file *trace)
{
    char now[PATH_MAX];
    if (!file_locate(trace->fd, trace->path, now))
        return false;
    trace->has_moved |= strcmp(now, trace->path) != 0;
    memcpy(trace->path, now, strlen(now) + 1);
    return true;
}

// The copy takes over the descriptor, so whoever writes the trace carries on.
static bool copy_to(struct trace_file *trace, const char *path)
{
    int copy = output_claim(path, false);
    if (copy < 0)
        return false;
    ssize_t size;
    for (off_t offset = 0; (size = sendfile(copy, trace->fd, &offset, COPY_SIZE)) > 0;)
        continue;
    bool copied = size == 0 && dup3(copy, trace->fd, O_CLOEXEC) >= 0;
    if (!copied) {
        error_set("cannot write %s: %s", path, strerror(errno));
        unlink(path);
    }
    close(copy);
    return copied;
}

static bool restore(struct trace_file *trace)
{
    char other[64];
    snprintf(other, sizeof other, "recovered-%d.gpuline", (int)getpid());
    buffer_printf(&trace->mishap, "%s was deleted during the recording", trace->path);
    if (copy_to(trace, trace->path)) {
        buffer_append_text(&trace->mishap, ". It has been written again, whole.");
        return true;
    }
    if (!copy_to(trace, other)) {
        buffer_printf(&trace->mishap, ", and is lost: %s", error_message());
        return false;
    }
    snprintf(trace->path, sizeof trace->path, "%s", other);
    buffer_printf(&trace->mishap, ". It has been written again, whole, as %s.", other);
    return true;
}

bool trace_file_keep(struct trace_file *trace)
{
    uint8_t start[TRACE_START_SIZE];
    if (!file_read_at(trace->fd, start, sizeof start, 0) || memcmp(start, trace->start, sizeof start) != 0) {
        buffer_printf(&trace->mishap,
                      "%s was overwritten during the recording, and is lost. Give -o a name that nothing else writes.",
                      trace->path);
        return false;
    }
    if (!trace_file_follow(trace))
        return restore(trace);
    if (trace->has_moved)
        buffer_printf(&trace->mishap, "The trace was moved during the recording, and is now %s.", trace->path);
    return true;
}
