#include "export/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

bool folder_open(struct folder *folder, const struct export_job *job)
{
    folder->job = job;
    folder->line = (struct buffer){0};
    folder->reader = NULL;
    output_init_memory(&folder->output, &folder->line);
    folder->lines = sorter_open();
    return folder->lines != NULL;
}

void folder_close(struct folder *folder)
{
    sorter_reader_close(folder->reader);
    sorter_close(folder->lines);
    buffer_free(&folder->line);
}

bool folder_file_line(struct folder *folder, int64_t group, int64_t member, int64_t order)
{
    bool ok = output_flush(&folder->output) &&
              sorter_add(folder->lines, (struct sort_key){group, member, order}, folder->line.data, folder->line.size);
    folder->line.size = 0;
    return ok;
}

bool folder_begin_file(struct folder *folder, const char *name)
{
    if (!folder->reader) {
        folder->reader = sorter_read(folder->lines);
        if (!folder->reader)
            return false;
        folder->step = sorter_next(folder->reader, &folder->next);
    }
    int fd = openat(folder->job->fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0)
        return fail("cannot write %s in %s: %s.", name, folder->job->name, strerror(errno));
    output_init(&folder->output, fd, folder->job->name);
    return true;
}

void folder_copy_lines(struct folder *folder, int64_t group, int64_t member)
{
    while (folder->step == STEP_ITEM && folder->next.key.first == group && folder->next.key.second == member) {
        output_write(&folder->output, folder->next.payload, folder->next.size);
        folder->step = sorter_next(folder->reader, &folder->next);
    }
}

bool folder_end_file(struct folder *folder)
{
    bool ok = folder->step != STEP_FAILED && output_flush(&folder->output);
    // Network file systems report a failed write only now.
    if (close(folder->output.fd) != 0 && ok)
        return fail("cannot write %s: %s.", folder->job->name, strerror(errno));
    return ok;
}
