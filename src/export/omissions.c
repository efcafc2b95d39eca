#include "export/omissions.h"

#include "base/utf8.h"
#include "model/event_words.h"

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

void omissions_report(const struct omissions *omissions, const struct export_job *job, const char *details)
{
    struct health *list = job->omissions;
    for (enum event_kind kind = 0; kind < EVENT_KIND_COUNT; kind++)
        health_add(list, kind_words[kind].name, SEVERITY_NOTE, omissions->by_kind[kind],
                   "The format has no place for %s.", kind_words[kind].plural);
    health_add(list, "untimed", SEVERITY_NOTE, omissions->untimed,
               "The format cannot mark an event that never ended or has impossible times or none, so it is left out.");
    health_add(list, "failure", SEVERITY_NOTE, omissions->failures, "The format cannot say that a call failed.");
    health_add(list, "changed_name", SEVERITY_NOTE, omissions->changed_names,
               "A name has bytes that the format does not allow. Each became U+FFFD.");
    health_add(list, OMISSION_GENERAL, SEVERITY_NOTE, !health_complete(&trace_catalog(job->trace)->health),
               "The format cannot say that the trace is incomplete. Tell whoever reads it.");
    health_add(list, OMISSION_GENERAL, SEVERITY_NOTE, 1, "The format has no place for %s.", details);
}

void omissions_free(struct omissions *omissions)
{
    buffer_free(&omissions->name);
}
