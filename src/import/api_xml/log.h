// One of the two logs that Intel's OpenCL runtime writes for a thread. Real ones are not well-formed: they have no end
// tag, may stop anywhere, and do not escape names. So this finds each record, and Expat parses them one at a time.
#ifndef IMPORT_API_XML_LOG_H
#define IMPORT_API_XML_LOG_H

#include "import/window.h"

#include <expat.h>

#define API_RECORD_SIZE_MAX (4U << 20)

// Numbers are VALUE_NULL where absent, but `start` and `time` never are.
struct api_record {
    bool is_call; // or else a system interval
    int64_t start, end, time, system, id;
    uint64_t offset;
};

struct api_log {
    struct import *import;
    struct window window;
    XML_Parser parser;
    struct api_record record;
    struct buffer name; // the record's, if it is a call
    int depth;
};

bool api_log_open(struct api_log *log, struct import *import, struct import_file *file);
// Fills `log->record`. A log that is zeroed or closed has none.
enum step api_log_next(struct api_log *log);
// Adds up the `time`, and the `end` less `start`, of the first few thousand calls, without using them up.
void api_log_sample(struct api_log *log, uint64_t *ns, uint64_t *ticks);
void api_log_close(struct api_log *log);

#endif
