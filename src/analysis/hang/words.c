// Puts a hang into sentences. Ranks that stand alike share one.
#include "analysis/hang/inquiry.h"
#include "base/units.h"
#include "timeline/stacks.h"

#include <inttypes.h>

#define RUNS_NAMED 8
#define GROUPS_NAMED 6 // of each role
#define STACKS_SHOWN 2
#define NAME_SHOWN_MAX 200
// A slow step or a checkpoint can take this long.
#define SURE_NS (60 * ONE_SECOND_NS)

struct speaker {
    struct inquiry *inquiry;
    struct trace *trace;
    const struct rank_state *ranks;
    size_t count;
    bool *is_chosen, *is_told; // as the ranks
    size_t chosen_count, stacks_shown;
    size_t lead_count; // of the ranks told so far, those in the lead's collective
    int64_t roles[ROLE_COUNT];
    bool has_several_waits;
    struct buffer text, whole;
    bool failed;
};

static const char *by_number(const struct speaker *speaker, const char *one, const char *several)
{
    return speaker->chosen_count == 1 ? one : several;
}

static void say(struct speaker *speaker, const char *text)
{
    buffer_append_text(&speaker->text, text);
}

static void say_bytes(struct speaker *speaker, const char *before, struct bytes name)
{
    say(speaker, before);
    buffer_append(&speaker->text, name.data, (size_t)least_of((int64_t)name.size, NAME_SHOWN_MAX));
    say(speaker, name.size > NAME_SHOWN_MAX ? "…" : "");
}

static void say_name(struct speaker *speaker, const char *before, uint32_t name)
{
    say_bytes(speaker, before, names_bytes(trace_names(speaker->trace), name));
}

// A stack may have none of the program's code, as in an exit handler. The wait that it is in then says more.
static bool has_own_line(const struct speaker *speaker, uint32_t stack)
{
    struct waiting wait;
    uint32_t line = stack_gist_of(speaker->trace, stack).line;
    return line && (stack_frame(speaker->trace, line)->owner != CODE_SYSTEM ||
                    !(sample_read_wait(speaker->trace, stack, &wait) && wait.kind));
}

static void say_line(struct speaker *speaker, uint32_t stack)
{
    if (!has_own_line(speaker, stack))
        return;
    say(speaker, ", at ");
    stack_append_frame(speaker->trace, stack_gist_of(speaker->trace, stack).line, &speaker->text);
}

// As in "ranks 0-2, 4-63".
static void say_chosen(struct speaker *speaker)
{
    size_t runs = 0, named = 0;
    say(speaker, speaker->text.size ? "r" : "R");
    say(speaker, by_number(speaker, "ank", "anks"));
    for (size_t first = 0; first < speaker->count && runs < RUNS_NAMED; first++) {
        if (!speaker->is_chosen[first])
            continue;
        size_t last = first;
        while (last + 1 < speaker->count && speaker->is_chosen[last + 1] &&
               speaker->ranks[last + 1].rank - 1 == speaker->ranks[last].rank)
            last++;
        buffer_printf(&speaker->text, "%s %" PRId64, runs++ ? "," : "", speaker->ranks[first].rank);
        if (last > first)
            buffer_printf(&speaker->text, "-%" PRId64, speaker->ranks[last].rank);
        named += last - first + 1;
        first = last;
    }
    if (named < speaker->chosen_count)
        buffer_printf(&speaker->text, " and %zu more", speaker->chosen_count - named);
}

static void end_sentence(struct speaker *speaker, uint32_t stack)
{
    struct hang_line line = {strings_intern(&trace_catalog(speaker->trace)->strings, buffer_bytes(&speaker->text)),
                             stack};
    speaker->failed |= !array_push(&speaker->inquiry->hang->lines, line);
    buffer_append_text(&speaker->whole, speaker->whole.size ? " " : "");
    buffer_append(&speaker->whole, speaker->text.data, speaker->text.size);
    speaker->text.size = 0;
}

// ---- Groups

static uint32_t open_call_of(const struct rank_state *rank)
{
    return rank->thread ? rank->thread->call.name : 0;
}

static bool stand_alike(const struct speaker *speaker, const struct rank_state *a, const struct rank_state *b)
{
    struct trace *trace = speaker->trace;
    if (a->role == ROLE_WAITING) {
        uint32_t a_line = stack_gist_of(trace, a->wait.stack).line, b_line = stack_gist_of(trace, b->wait.stack).line;
        // A rank's frames may have addresses where the others have names.
        bool have_lines = stack_frame(trace, a_line)->line && stack_frame(trace, b_line)->line;
        return waits_are_alike(&a->wait, &b->wait) && (!have_lines || a_line == b_line);
    }
    const struct process *a_process = inquiry_process(speaker->inquiry, a),
                         *b_process = inquiry_process(speaker->inquiry, b);
    return a->role != ROLE_ABSENT ||
           (stack_gist_of(trace, a->stack).line == stack_gist_of(trace, b->stack).line &&
            open_call_of(a) == open_call_of(b) && a->has_ended_sooner == b->has_ended_sooner &&
            (!a->has_ended_sooner ||
             (a_process->exit_code == b_process->exit_code && a_process->signal == b_process->signal)));
}

// Chooses the ranks of a role that are still untold: those like `model`, or with NULL all.
static void choose(struct speaker *speaker, enum rank_role role, const struct rank_state *model)
{
    speaker->chosen_count = 0;
    for (size_t i = 0; i < speaker->count; i++) {
        speaker->is_chosen[i] = !speaker->is_told[i] && speaker->ranks[i].role == role &&
                                (!model || stand_alike(speaker, model, &speaker->ranks[i]));
        speaker->is_told[i] |= speaker->is_chosen[i];
        speaker->chosen_count += speaker->is_chosen[i];
    }
}

// Of waiting ranks, those in the lead's collective come first, and one with a line stands for the others.
static const struct rank_state *next_untold(const struct speaker *speaker, enum rank_role role)
{
    const struct rank_state *best = NULL;
    int best_merit = -1;
    for (const struct rank_state *rank = speaker->ranks; rank < speaker->ranks + speaker->count; rank++) {
        if (rank->role != role || speaker->is_told[rank - speaker->ranks])
            continue;
        uint32_t line = stack_gist_of(speaker->trace, rank->wait.stack).line;
        int merit =
            2 * waits_are_alike(&rank->wait, &speaker->inquiry->lead) + (stack_frame(speaker->trace, line)->line != 0);
        best = merit > best_merit ? rank : best;
        best_merit = merit > best_merit ? merit : best_merit;
    }
    return best;
}

static void tell_groups(struct speaker *speaker, enum rank_role role, size_t most,
                        void (*tell)(struct speaker *speaker, const struct rank_state *model))
{
    for (const struct rank_state *model; most && (model = next_untold(speaker, role)); most--) {
        choose(speaker, role, model);
        tell(speaker, model);
    }
}

static void tell_rest(struct speaker *speaker, enum rank_role role, const char *of_one, const char *of_several)
{
    choose(speaker, role, NULL);
    if (!speaker->chosen_count)
        return;
    say_chosen(speaker);
    say(speaker, by_number(speaker, of_one, of_several));
    end_sentence(speaker, 0);
}

// ---- Sentences

static bool has_doubt(const struct speaker *speaker)
{
    return span_length(speaker->inquiry->lead.span) < SURE_NS || speaker->roles[ROLE_WORKING] ||
           (!speaker->roles[ROLE_ABSENT] && (speaker->roles[ROLE_UNTRACED] || speaker->roles[ROLE_UNKNOWN]));
}

// The root of a broadcast, for one, may leave before the others come, and a rank may die inside.
static void say_outside(struct speaker *speaker, const struct rank_state *model)
{
    bool may_have_entered = speaker->inquiry->lead.kind != RANK_WAIT_COLLECTIVE ||
                            (model->role == ROLE_ABSENT && rank_was_last_waiting(speaker->trace, model));
    say(speaker, may_have_entered ? by_number(speaker, " is not in it", " are not in it") : " never entered it");
    say(speaker, by_number(speaker, ": it", ": they"));
}

static void tell_waiting(struct speaker *speaker, const struct rank_state *model)
{
    struct waiting shortest = model->wait;
    for (size_t i = 0; i < speaker->count; i++)
        if (speaker->is_chosen[i] && span_length(speaker->ranks[i].wait.span) < span_length(shortest.span))
            shortest = speaker->ranks[i].wait;
    if (!speaker->whole.size)
        say(speaker, has_doubt(speaker) ? "Possible hang: " : "Hang: ");
    say_chosen(speaker);
    bool is_elsewhere = !waits_are_alike(&model->wait, &speaker->inquiry->lead);
    // Otherwise the two may be in different groups, or it is as much the others that are astray.
    if (is_elsewhere && !speaker->roles[ROLE_ABSENT] && speaker->chosen_count < speaker->lead_count)
        say_outside(speaker, model);
    speaker->lead_count += is_elsewhere ? 0 : speaker->chosen_count;
    buffer_printf(&speaker->text, " %s waited %s%s", by_number(speaker, "has", "have"),
                  shortest.began_earlier ? "at least " : "", units_duration(span_length(shortest.span)).text);
    say_name(speaker, " in ", model->wait.name);
    if (model->wait.communicator)
        buffer_printf(&speaker->text, " on communicator 0x%" PRIx64, model->wait.communicator);
    say_line(speaker, model->wait.stack);
    say(speaker, ".");
    end_sentence(speaker, 0);
}

static void say_place(struct speaker *speaker, const struct rank_state *rank)
{
    const struct thread_state *thread = rank->thread;
    uint32_t inside = stack_gist_of(speaker->trace, rank->stack).inside;
    struct waiting wait;
    const char *activity = activity_word(rank->activity);
    buffer_printf(&speaker->text, "%s%s", *activity ? " " : "", activity);
    if (thread->is_in_call)
        say_name(speaker, " in ", thread->call.name);
    else if (sample_read_wait(speaker->trace, rank->stack, &wait) && wait.kind)
        say_name(speaker, " in ", wait.name);
    else if (inside)
        say_bytes(speaker, " in ", stack_library_function(speaker->trace, inside));
    else if (!*activity)
        say(speaker, " in no API call");
    if (!thread->is_in_call && !rank->stack && thread->last_call.name)
        say_name(speaker, " since ", thread->last_call.name);
    say_line(speaker, rank_own_stack(speaker->trace, rank));
    if (thread->range_count)
        say_name(speaker, ", in range ", thread->ranges[thread->range_count - 1].name);
}

static void say_end(struct speaker *speaker, const struct rank_state *rank)
{
    const struct process *process = inquiry_process(speaker->inquiry, rank);
    if (process->signal > 0)
        buffer_printf(&speaker->text, " died by signal %" PRId64, process->signal);
    else if (process->exit_code != VALUE_NULL)
        buffer_printf(&speaker->text, " exited with status %" PRId64, process->exit_code);
    else
        say(speaker, by_number(speaker, " was last seen", " were last seen"));
    buffer_printf(&speaker->text, ", %s before the end",
                  units_duration(speaker->inquiry->lead.span.end_ns - rank->seen_ns).text);
}

static void say_unfinished(struct speaker *speaker, const struct rank_state *rank)
{
    const struct unfinished_work *work = &rank->unfinished;
    if (!work->launch.name || rank->has_ended_sooner)
        return;
    buffer_printf(&speaker->text, " Rank %" PRId64 "'s oldest unfinished work", rank->rank);
    if (work->name)
        say_name(speaker, ", ", work->name);
    buffer_printf(&speaker->text, "%s was launched %s ago", work->name ? "," : "", units_duration(work->age_ns).text);
    say_name(speaker, " by ", work->launch.name);
    say_line(speaker, work->launch.site);
    say(speaker, ".");
}

static void tell_absent(struct speaker *speaker, const struct rank_state *model)
{
    bool has_place = model->thread && (!model->has_ended_sooner || model->stack || model->thread->is_in_call);
    say_chosen(speaker);
    say_outside(speaker, model);
    if (has_place) {
        say(speaker, model->has_ended_sooner ? by_number(speaker, " was", " were") : by_number(speaker, " is", " are"));
        say_place(speaker, model);
    }
    say(speaker, has_place && model->has_ended_sooner ? ", and" : "");
    if (model->has_ended_sooner)
        say_end(speaker, model);
    say(speaker, ".");
    say_unfinished(speaker, model);
    end_sentence(speaker,
                 has_own_line(speaker, model->stack) && speaker->stacks_shown++ < STACKS_SHOWN ? model->stack : 0);
}

static void tell_if(struct speaker *speaker, bool condition, const char *sentence)
{
    if (!condition)
        return;
    say(speaker, sentence);
    end_sentence(speaker, 0);
}

static void tell_doubts(struct speaker *speaker)
{
    const struct inquiry *inquiry = speaker->inquiry;
    bool is_all_waiting = speaker->roles[ROLE_WAITING] + speaker->roles[ROLE_UNRELATED] == (int64_t)speaker->count;
    bool may_lack_ranks = !inquiry->knows_members && (inquiry->lacks_members || !inquiry->knows_size);
    bool may_blame_stranger = false;
    for (size_t i = 0; i < speaker->count; i++)
        may_blame_stranger |= speaker->ranks[i].role == ROLE_ABSENT && !speaker->ranks[i].is_known_member;
    tell_if(speaker, is_all_waiting && speaker->has_several_waits,
            "Ranks that wait in different calls may be in different communicators. If not, check that all make the "
            "same calls in the same order.");
    tell_if(speaker, is_all_waiting && !speaker->has_several_waits && !may_lack_ranks,
            "Every rank is inside it, so none is to blame: check that their sizes and communicators agree, and the "
            "network.");
    tell_if(speaker, is_all_waiting && !speaker->has_several_waits && may_lack_ranks,
            "Every rank that has a trace here is inside it, but there may be others.");
    tell_if(speaker, may_blame_stranger && !(inquiry->knows_size && speaker->count == 2),
            "The traces do not say which ranks the communicator holds, so a rank outside it may be no member.");
}

static void tell_all(struct speaker *speaker)
{
    tell_groups(speaker, ROLE_WAITING, 1, tell_waiting);
    tell_groups(speaker, ROLE_ABSENT, GROUPS_NAMED, tell_absent);
    tell_rest(speaker, ROLE_ABSENT, " is outside it too.", " are outside it too, in other places.");
    tell_groups(speaker, ROLE_WAITING, GROUPS_NAMED, tell_waiting);
    tell_rest(speaker, ROLE_WAITING, " waits elsewhere too.", " wait in other places.");
    tell_rest(speaker, ROLE_UNTRACED, " has no trace here, and may be the cause.",
              " have no trace here, and may be the cause.");
    tell_rest(speaker, ROLE_UNKNOWN, " may be the cause: its trace does not show where it was by then.",
              " may be the cause: their traces do not show where they were by then.");
    tell_rest(speaker, ROLE_WORKING, " is still working.", " are still working.");
    tell_rest(speaker, ROLE_UNRELATED, " is no member.", " are no members.");
    tell_doubts(speaker);
}

bool inquiry_write_lines(struct inquiry *inquiry)
{
    size_t count = inquiry->hang->ranks.count;
    struct speaker speaker = {inquiry,
                              inquiry->trace,
                              inquiry->hang->ranks.items,
                              count,
                              .is_chosen = allocate(count, sizeof(bool)),
                              .is_told = allocate(count, sizeof(bool))};
    for (const struct rank_state *rank = speaker.ranks; rank < speaker.ranks + count; rank++) {
        speaker.roles[rank->role]++;
        speaker.has_several_waits |= rank->wait.kind && !waits_are_alike(&rank->wait, &inquiry->lead);
    }
    bool ok = speaker.is_chosen && speaker.is_told;
    if (ok) {
        tell_all(&speaker);
        health_add(&trace_catalog(inquiry->trace)->health, PROBLEM_HANG, 1, "%s", buffer_text(&speaker.whole));
    }
    ok = ok && !speaker.failed && !speaker.text.failed && !speaker.whole.failed;
    free(speaker.is_chosen);
    free(speaker.is_told);
    buffer_free(&speaker.text);
    buffer_free(&speaker.whole);
    return ok;
}
