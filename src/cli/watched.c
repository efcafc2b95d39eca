#include "cli/watched.h"

#include "base/quantity.h"
#include "launcher/live/live.h"
#include "spool/futex.h"
#include "spool/ticks.h"
#include "store/recovery.h"

#include <errno.h>
#include <fcntl.h>

#define STALE_NS (2500 * NS_PER_MS)

static bool open_trace(struct watched *watched, const char *path)
{
    buffer_append_text(&watched->path, path);
    if (recovery_open_spool(path, &watched->remote.folder) && spool_folder_is_live(&watched->remote.folder))
        return true;
    remote_close(&watched->remote);
    bool ok = pulse_of_file(&watched->pulse, path, TOP_LENGTH_NS);
    bool is_out_of_reach = ok && health_has(&trace_catalog(watched->pulse.trace)->health, PROBLEM_STORE_CUT_SHORT);
    buffer_append_text(&watched->state,
                       is_out_of_reach ? "ended, or running on another host or as another user" : "ended");
    return ok;
}

bool watched_open(struct watched *watched, const char *operand)
{
    *watched = (struct watched){0};
    int64_t pid;
    if (access(operand, F_OK) != 0 && quantity_parse_count(operand, &pid))
        return remote_open(&watched->remote, pid);
    buffer_append_text(&watched->name, operand);
    return open_trace(watched, operand);
}

static bool open_reader(struct watched *watched, struct bytes glimpse)
{
    struct glimpse_head head;
    if (!glimpse_read_head(glimpse, &head))
        return false;
    if (!head.trace_path[0])
        return fail("the trace has been deleted, and the names with it");
    if (!watched->path.size)
        buffer_append_text(&watched->path, head.trace_path);
    const char *path = buffer_text(&watched->path), *slash = strrchr(path, '/');
    if (!watched->name.size)
        buffer_append_text(&watched->name, slash ? slash + 1 : path);
    watched->trace_fd = open(path, O_RDONLY | O_CLOEXEC);
    if (watched->trace_fd < 0)
        return fail("cannot open %s: %s", path, strerror(errno));
    watched->reader = glimpse_reader_new(watched->trace_fd, watched->remote.folder.fd);
    if (!watched->reader)
        close(watched->trace_fd);
    return watched->reader != NULL;
}

static bool take_pulse(struct watched *watched)
{
    struct buffer glimpse = {0};
    struct pulse pulse = {0};
    bool ok = remote_glimpse(&watched->remote, &glimpse) &&
              (watched->reader || open_reader(watched, buffer_bytes(&glimpse))) &&
              pulse_of_glimpse(&pulse, watched->reader, buffer_bytes(&glimpse), RESULTS_PATIENCE_NS);
    pulse_close(ok ? &watched->pulse : &pulse);
    if (ok) {
        watched->pulse = pulse;
        watched->taken_ns = (int64_t)clock_read_ns(CLOCK_MONOTONIC);
    }
    buffer_free(&glimpse);
    return ok;
}

bool watched_refresh(struct watched *watched)
{
    if (!watched_is_running(watched))
        return true;
    watched->state.size = 0;
    if (take_pulse(watched))
        return true;
    if (spool_folder_is_live(&watched->remote.folder) && spool_folder_is_intact(&watched->remote.folder)) {
        buffer_append_text(&watched->state, error_message());
        return false;
    }
    remote_close(&watched->remote);
    buffer_append_text(&watched->state, watched->pulse.trace ? "ended; last seen" : "ended");
    // Reading a long trace would hold up the others, so the last pulse stays where there is one.
    return watched->pulse.trace ||
           (watched->path.size ? pulse_of_file(&watched->pulse, buffer_text(&watched->path), TOP_LENGTH_NS)
                               : fail("the recording has ended. Give gpuline report its trace."));
}

bool watched_write(struct output *output, const struct terminal *terminal, struct watched *watched, int table_rows)
{
    struct pulse_view view = {buffer_text(&watched->name), watched->state.size ? buffer_text(&watched->state) : NULL,
                              table_rows, 0};
    int64_t age_ns = (int64_t)clock_read_ns(CLOCK_MONOTONIC) - watched->taken_ns;
    view.age_ns = watched_is_running(watched) && age_ns >= STALE_NS ? age_ns : 0;
    return pulse_text_write(output, terminal, &watched->pulse, &view);
}

void watched_close(struct watched *watched)
{
    pulse_close(&watched->pulse);
    if (watched->reader)
        close(watched->trace_fd);
    glimpse_reader_free(watched->reader);
    remote_close(&watched->remote);
    buffer_free(&watched->name);
    buffer_free(&watched->path);
    buffer_free(&watched->state);
}
