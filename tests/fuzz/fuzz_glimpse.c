// What a launcher hands to `top`. The input is a trace: its definitions go into the index, its events into the glimpse,
// and its last bytes are the open spans.
#include "analysis/running_totals.h"
#include "base/file.h"
#include "exercise.h"
#include "report/pulse_text.h"
#include "store/compact/spool_folder.h"
#include "store/format.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define SPANS 2

struct pieces {
    struct buffer trace, index, glimpse;
};

static void add_block(struct pieces *pieces, struct block_header header, struct bytes payload)
{
    struct buffer *file = header.type == BLOCK_DEFINITIONS ? &pieces->trace : &pieces->glimpse;
    if (header.type == BLOCK_END)
        return;
    if (header.type == BLOCK_DEFINITIONS)
        buffer_append(&pieces->index, &(struct definitions_entry){file->size, 1, UINT32_MAX, true, 0},
                      sizeof(struct definitions_entry));
    block_header_seal(&header, payload);
    buffer_append(file, &header, sizeof header);
    buffer_append(file, payload.data, payload.size);
}

static void read_twice(int trace_fd, int folder_fd, struct bytes glimpse)
{
    static struct output output;
    struct glimpse_reader *reader = glimpse_reader_new(trace_fd, folder_fd);
    struct running_totals totals = {0};
    struct buffer text = {0};
    struct terminal terminal = {.width = 40, .wraps = true};
    exercise_require(reader, "making a reader");
    output_init_memory(&output, &text);
    for (int round = 0; round < 2; round++) {
        struct pulse pulse;
        if (pulse_of_glimpse(&pulse, reader, glimpse, 0) && running_totals_add(&totals, &pulse))
            pulse_text_write(&output, &terminal, &pulse, &(struct pulse_view){"fuzz", NULL, 3, 0});
        pulse_close(&pulse);
    }
    buffer_free(&text);
    running_totals_free(&totals);
    glimpse_reader_free(reader);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const size_t spans_size = SPANS * sizeof(struct glimpse_span);
    struct bytes rest = {data, size}, payload = {0};
    if (size < spans_size || !bytes_take(&rest, sizeof(struct file_header), &payload))
        return 0;
    struct pieces pieces = {0};
    static const struct glimpse_head head = {
        GLIMPSE_MAGIC, {.now_ns = TIME_LIMIT / 2, .known = {0, TIME_LIMIT / 2}}, .open_span_count = SPANS};
    buffer_append(&pieces.glimpse, &head, sizeof head);
    buffer_append(&pieces.glimpse, data + size - spans_size, spans_size);
    for (struct block_header header; bytes_read(&rest, &header, sizeof header);) {
        bytes_take(&rest, header.size < rest.size ? header.size : rest.size, &payload);
        add_block(&pieces, header, payload);
    }

    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/gpuline-fuzz-XXXXXX", file_scratch_folder());
    int folder = mkdtemp(path) ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    int index = openat(folder, DEFINITIONS_INDEX_FILE_NAME, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    exercise_require(index >= 0 && file_write(index, pieces.index.data, pieces.index.size) && close(index) == 0,
                     "making the index");
    int trace = exercise_file(buffer_bytes(&pieces.trace));
    read_twice(trace, folder, buffer_bytes(&pieces.glimpse));
    close(trace);
    close(folder);
    spool_folder_delete_at(path);
    buffer_free(&pieces.trace);
    buffer_free(&pieces.index);
    buffer_free(&pieces.glimpse);
    return 0;
}
