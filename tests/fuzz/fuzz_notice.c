// Notices and addresses, which the launcher takes from file names, a socket and other processes' environments.
#include "exercise.h"
#include "store/compact/notices.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct control control;
    struct buffer input = {0}, problem = {0};
    buffer_append_text(&input, NOTICE_FILE_PREFIX);
    buffer_append(&input, data, size);
    const char *text = buffer_text(&input);
    struct notice notice, again;
    if (notice_parse(text, &notice)) {
        char written[NOTICE_TEXT_SIZE];
        notice_format(&notice, written);
        exercise_require(notice_parse(written, &again) && again.pid == notice.pid && again.cause == notice.cause &&
                             strcmp(again.detail, notice.detail) == 0,
                         "reading a notice back");
        exercise_require(notices_define_one(&notice, &control, &problem), "defining its problem");
    }
    static struct recording_address address;
    address_parse(&address, text, text + strlen(NOTICE_FILE_PREFIX));
    buffer_free(&input);
    buffer_free(&problem);
    return 0;
}
