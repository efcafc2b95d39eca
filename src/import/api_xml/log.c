#include "import/api_xml/log.h"

#include "import/decimal.h"

#include <inttypes.h>

#define ROOT "<report>"
#define CALL_OPENING "<api name=\""
#define SAMPLE_CALLS 16384

static void read_attribute(struct api_log *log, const char *key, struct bytes value)
{
    struct api_record *record = &log->record;
    const struct {
        const char *key;
        int64_t *number;
    } numbers[] = {{"start", &record->start},
                   {"end", &record->end},
                   {"time", &record->time},
                   {"system", &record->system},
                   {"id", &record->id}};
    if (strcmp(key, "name") == 0)
        buffer_append(&log->name, value.data, value.size);
    // An unsigned duration that wrapped comes back negative.
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (strcmp(key, numbers[i].key) == 0 && !decimal_parse_id(text_trim(value), numbers[i].number))
            *numbers[i].number = VALUE_NULL;
}

static void XMLCALL enter_element(void *context, const char *element, const char **attributes)
{
    struct api_log *log = context;
    bool is_known = log->depth == 1 || strcmp(element, "data") == 0;
    log->depth++;
    for (; is_known && *attributes; attributes += 2)
        read_attribute(log, attributes[0], bytes_of(attributes[1]));
}

static void XMLCALL leave_element(void *context, const char *element)
{
    (void)element;
    ((struct api_log *)context)->depth--;
}

static bool feed(struct api_log *log, struct bytes text)
{
    return XML_Parse(log->parser, (const char *)text.data, (int)text.size, XML_FALSE) == XML_STATUS_OK;
}

// Expat never sees the file's prolog, so the file can define no entities.
static void restart(struct api_log *log)
{
    XML_ParserReset(log->parser, "UTF-8");
    XML_SetUserData(log->parser, log);
    XML_SetElementHandler(log->parser, enter_element, leave_element);
    log->depth = 0;
    feed(log, bytes_of(ROOT));
}

static bool opens_record(struct bytes text)
{
    return text.size > strlen("<api") && (bytes_start_with(text, "<api") || bytes_start_with(text, "<sys")) &&
           text.data[strlen("<api")] <= ' ';
}

// What is left from the next record on. Comments are passed over.
static struct bytes find_record(struct bytes text)
{
    for (const uint8_t *tag; (tag = memchr(text.data, '<', text.size));) {
        text = text_from(text, tag);
        if (opens_record(text))
            return text;
        text = bytes_start_with(text, "<!--") ? text_after(text, "-->") : text_from(text, tag + 1);
    }
    return bytes_of("");
}

// A record runs to its end tag, or else to the next record.
static struct bytes take_record(struct bytes *rest, bool *is_closed)
{
    struct bytes record = *rest;
    record.size -= find_record(text_from(record, record.data + 1)).size;
    const uint8_t *end = memmem(record.data, record.size, record.data[1] == 'a' ? "</api" : "</sys", strlen("</api"));
    end = end ? memchr(end, '>', text_from(record, end).size) : NULL;
    *is_closed = end != NULL;
    record.size = end ? (size_t)(end + 1 - record.data) : record.size;
    *rest = text_from(*rest, record.data + record.size);
    return record;
}

// Keeps what Expat read before any error, since the data is whole where only the end tag is missing.
static bool parse(struct api_log *log, bool is_call, struct bytes opening, struct bytes text)
{
    struct api_record *record = &log->record;
    *record = (struct api_record){is_call, VALUE_NULL, VALUE_NULL, VALUE_NULL, VALUE_NULL, VALUE_NULL, 0};
    log->name.size = 0;
    bool is_fed = (!opening.size || feed(log, opening)) && feed(log, text);
    // Expat takes half a tag without complaint, and would join it to the next record.
    if (!is_fed || log->depth != 1 || record->start == VALUE_NULL || text.data[text.size - 1] != '>')
        restart(log);
    if (record->time == VALUE_NULL && record->end != VALUE_NULL && record->start != VALUE_NULL &&
        __builtin_sub_overflow(record->end, record->start, &record->time))
        record->time = VALUE_NULL;
    return record->start != VALUE_NULL && record->time != VALUE_NULL;
}

static bool parse_with_raw_name(struct api_log *log, struct bytes text)
{
    if (!bytes_start_with(text, CALL_OPENING))
        return false;
    struct bytes name = text_from(text, text.data + strlen(CALL_OPENING));
    const uint8_t *data = memmem(name.data, name.size, "<data ", strlen("<data "));
    const uint8_t *quote = data ? memrchr(name.data, '"', (size_t)(data - name.data)) : NULL;
    if (!quote || !parse(log, true, bytes_of("<api>"), text_from(text, data)))
        return false;
    buffer_append(&log->name, name.data, (size_t)(quote - name.data));
    return true;
}

bool api_log_open(struct api_log *log, struct import *import, struct import_file *file)
{
    *log = (struct api_log){.import = import, .parser = XML_ParserCreate("UTF-8")};
    if (!log->parser)
        return fail_out_of_memory();
    restart(log);
    return window_open(&log->window, file, API_RECORD_SIZE_MAX);
}

static void report(struct api_log *log, enum problem_id fault, uint64_t offset)
{
    import_fault(log->import, fault, AT_BYTE(log->window.file->name, offset));
}

// Moves to the next record. Where the view holds none, its last few bytes may still begin one.
static void skip_gap(struct api_log *log, struct bytes gap, bool has_record)
{
    const uint8_t *tag = memrchr(gap.data, '<', gap.size);
    if (!has_record && !log->window.is_final)
        gap.size -= strlen("<api ");
    else if (!has_record && tag && !memchr(tag, '>', text_from(gap, tag).size))
        report(log, PROBLEM_CUT_SHORT, window_offset(&log->window) + (uint64_t)(tag - gap.data));
    // A record whose first line is damaged leaves its data behind.
    if (bytes_contain(gap, "<data ") && !bytes_contain(gap, "<!--"))
        report(log, PROBLEM_BAD_RECORD, window_offset(&log->window));
    log->window.at += gap.size;
}

static enum step read_record(struct api_log *log, bool *is_read)
{
    struct bytes rest = window_bytes(&log->window);
    uint64_t offset = window_offset(&log->window);
    bool is_closed;
    struct bytes text = take_record(&rest, &is_closed);
    if (text.size >= API_RECORD_SIZE_MAX) {
        error_set("%s, byte %" PRIu64 ": a record is longer than the limit of %u MiB. The runtime writes none such, so "
                  "the file is damaged.",
                  log->window.file->name, offset, API_RECORD_SIZE_MAX >> 20);
        return STEP_FAILED;
    }
    *is_read = parse(log, text.data[1] == 'a', bytes_of(""), text);
    if (!*is_read && parse_with_raw_name(log, text)) {
        report(log, PROBLEM_RAW_NAME, offset);
        *is_read = true;
    }
    if (!is_closed && !rest.size && !bytes_contain(text, "</report>"))
        report(log, PROBLEM_CUT_SHORT, offset);
    else if (!*is_read)
        report(log, PROBLEM_BAD_RECORD, offset);
    log->record.offset = offset;
    log->window.at += text.size;
    return log->name.failed ? STEP_FAILED : STEP_ITEM;
}

enum step api_log_next(struct api_log *log)
{
    for (bool is_read = false; log->parser;) {
        if (!window_slide(&log->window, log->import))
            return STEP_FAILED;
        struct bytes view = window_bytes(&log->window), record = find_record(view);
        if (!view.size)
            break;
        if (record.size < view.size)
            skip_gap(log, (struct bytes){view.data, view.size - record.size}, record.size != 0);
        else if (read_record(log, &is_read) == STEP_FAILED)
            return STEP_FAILED;
        if (is_read)
            return STEP_ITEM;
    }
    return STEP_END;
}

void api_log_sample(struct api_log *log, uint64_t *ns, uint64_t *ticks)
{
    const struct api_record *record = &log->record;
    struct bytes rest = window_bytes(&log->window);
    for (int calls = 0; calls < SAMPLE_CALLS && (rest = find_record(rest)).size; calls++) {
        bool is_closed;
        if (!parse(log, true, bytes_of(""), take_record(&rest, &is_closed)) || record->end < record->start ||
            record->time < 0)
            continue;
        *ns += (uint64_t)record->time;
        *ticks += (uint64_t)record->end - (uint64_t)record->start;
    }
}

void api_log_close(struct api_log *log)
{
    if (log->parser)
        XML_ParserFree(log->parser);
    window_close(&log->window);
    buffer_free(&log->name);
    *log = (struct api_log){0};
}
