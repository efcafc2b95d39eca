#include "export/omissions.h"

#include "base/utf8.h"
#include "model/event_words.h"

#include <stdarg.h>
#include <stdio.h>

void omit(struct health *omissions, const char *kind, int64_t count, const char *format, ...)
{
    char message[PROBLEM_MESSAGE_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    health_restore(omissions, kind, SEVERITY_NOTE, count, message);
}

bool omissions_admit(struct omissions *omissions, const struct event *event, uint32_t kinds)
{
    int64_t flags = event_get(event, COL_FLAGS);
    if (!(KIND_BIT(event->kind) & kinds)) {
        omissions->by_kind[event->kind]++;
        return false;
    }
    if (flags & FLAGS_UNTIMED) {
        omissions->untimed++;
        return false;
    }
    omissions->failures += (flags & FLAG_FAILED) != 0;
    return true;
}

struct bytes omissions_name(struct omissions *omissions, struct bytes name)
{
    struct bytes repaired = utf8_repaired(name, &omissions->name);
    omissions->changed_names += repaired.data != name.data;
    return repaired;
}

void omissions_finish_names(struct omissions *omissions, const struct export_job *job)
{
    omit(job->omissions, "changed_name", omissions->changed_names,
         "A name has bytes that the format does not allow. Each became U+FFFD.");
    buffer_free(&omissions->name);
}

void omit_incompleteness(const struct export_job *job)
{
    omit(job->omissions, OMISSION_GENERAL, !health_complete(&trace_catalog(job->trace)->health),
         "The format cannot say that the trace is incomplete. Tell whoever reads it.");
}

void omissions_finish(struct omissions *omissions, const struct export_job *job, const char *details)
{
    struct health *list = job->omissions;
    omissions->by_kind[EVENT_OVERDUE] = 0; // the work itself is there, or else the trace is incomplete
    for (enum event_kind kind = 0; kind < EVENT_KIND_COUNT; kind++)
        omit(list, kind_words[kind].name, omissions->by_kind[kind], "The format has no place for %s.",
             kind_words[kind].plural);
    omit(list, "untimed", omissions->untimed,
         "The format cannot mark an event that never ended or has impossible times or none, so it is left out.");
    omit(list, "failure", omissions->failures, "The format cannot say that a call failed.");
    omissions_finish_names(omissions, job);
    omit_incompleteness(job);
    omit(list, OMISSION_GENERAL,
         trace_count(job->trace, ONLY(STACK_SAMPLE)) || trace_sites_column(job->trace, KINDS_ALL),
         "The format has no place for call stacks. For those, use --format perfetto or folded.");
    omit(list, OMISSION_GENERAL, 1, "The format has no place for %s.", details);
}
