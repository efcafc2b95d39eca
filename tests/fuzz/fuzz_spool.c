// The spool reader, which must survive whatever a program wrote over its spool.
//
// An input is 16 bytes that damage the chunks' headers, then records: one half for each of two lanes.
#include "base/file.h"
#include "exercise.h"
#include "spool/layout.h"
#include "store/compact/compactor.h"
#include "store/compact/spool_folder.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#define LANES 2
#define RECORDS_SIZE (SPOOL_PAGE - sizeof(struct chunk))

struct damage {
    uint8_t place, bits;
};

static void write_spool(const char *folder, struct bytes input)
{
    static _Alignas(64) uint8_t spool[(1 + LANES) * SPOOL_PAGE];
    struct damage damages[8] = {{0}};
    memset(spool, 0, sizeof spool);
    bytes_read(&input, damages, sizeof damages);
    *(struct spool_header *)spool =
        (struct spool_header){.magic = SPOOL_MAGIC, .lock_is_kept = 1, .size = sizeof spool};
    size_t share = input.size / LANES < RECORDS_SIZE ? input.size / LANES / 8 * 8 : RECORDS_SIZE;
    for (uint32_t page = 1; page <= LANES; page++) {
        struct chunk *chunk = (struct chunk *)(spool + (size_t)page * SPOOL_PAGE);
        *chunk = (struct chunk){
            .progress = share, .next_lane = page < LANES ? page + 1 : 0, .page = page, .size = SPOOL_PAGE, .track = 1};
        bytes_read(&input, chunk->words, share);
    }
    for (size_t i = 0; i < COUNT_OF(damages); i++)
        spool[(size_t)(damages[i].place / 64 % (1 + LANES)) * SPOOL_PAGE + damages[i].place % 64] ^= damages[i].bits;

    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "%s/" SPOOL_FILE_PREFIX "1", folder);
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    exercise_require(fd >= 0 && file_write(fd, spool, sizeof spool), "writing the spool");
    close(fd);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct control control;
    control = (struct control){.magic = CONTROL_MAGIC,
                               .spool_limit = 1U << 30,
                               .last_string = 64,
                               .last_process = 1,
                               .last_track = 8,
                               .last_device = 2,
                               .spools_made = 1,
                               .knot_count = 1,
                               .heartbeat_ticks = 1U << 20,
                               .knots = {{0, 1000000, UINT64_C(1) << 48}}};
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s/gpuline-fuzz-XXXXXX", file_scratch_folder());
    exercise_require(mkdtemp(folder) != NULL, "making a folder");
    write_spool(folder, (struct bytes){data, size});

    const struct spool_folder opened = {&control, open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC), .lock_fd = -1};
    int fd = exercise_file(bytes_of(""));
    struct store_writer *writer = store_writer_open(fd, "the trace", STORE_FAST);
    struct compactor *compactor = writer ? compactor_new(&opened, writer, NULL) : NULL;
    exercise_require(compactor != NULL, "opening the compactor");
    compactor_drain(compactor);
    compactor_close(compactor, ENDING_INTERRUPTED);
    exercise_require(compactor_write_end(compactor), "ending the trace");
    compactor_free(compactor);
    store_writer_free(writer);
    close(opened.fd);
    spool_folder_delete_at(folder);
    exercise_trace(fd, size % 8 == 7);
    return 0;
}
