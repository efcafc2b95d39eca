// Finds the traces that a path holds, tells their formats, and groups the files of one run.
#include "timeline/trace_inputs.h"

#include "store/recovery.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

// JAX writes to plugins/profile/DATE/, and rocprofv3 to pmc_1/HOST/.
#define SUBFOLDER_DEPTH_MAX 4
#define COMPRESSED "*.@(gz|zst)"

enum finding {
    FOUND,
    REFUSED,     // a format that we know and cannot read; the error is set
    NOT_A_TRACE, // the error is set
    FINDING_FAILED,
};

// Only to word a refusal: nothing is decoded on a guess.
static bool has_nul_beside_letters(struct bytes text)
{
    return text.size >= 4 && !text.data[0] == !text.data[2] && !text.data[1] == !text.data[3] &&
           !text.data[0] != !text.data[1];
}

static enum finding identify_head(struct trace_input *input, const struct import_head *head, const char *damage)
{
    if (store_is_trace(head->raw))
        return FOUND;
    const struct importer *importer = input->run.importer = head->raw.size ? importer_for(head) : NULL;
    if (importer && !importer->refusal) {
        importer_name_run(importer, head, &input->run_name);
        return input->run_name.failed ? FINDING_FAILED : FOUND;
    }
    const struct import_file *file = input->run.files.items;
    if (!importer && file->reopens && store_holds_blocks(file->fd))
        return FOUND;
    if (damage && !importer)
        error_set("cannot read %s: %s, before any trace begins. Copy the file again.", head->name, damage);
    else if (!head->raw.size)
        error_set("%s is empty. Make a trace with `gpuline record -- PROGRAM`.", head->name);
    else if (!importer && has_nul_beside_letters(head->text))
        error_set("%s begins like UTF-16 text that lacks its byte order mark. Save it as UTF-8, as with: iconv -f "
                  "UTF-16%s -t UTF-8",
                  head->name, head->text.data[0] ? "LE" : "BE");
    else
        importer_explain(importer, head->name);
    return importer ? REFUSED : NOT_A_TRACE;
}

static enum finding identify(struct trace_input *input, const char *path)
{
    if (!array_cover(&input->run.files, 0) || !import_file_init(input->run.files.items, path))
        return FINDING_FAILED;
    struct import_file *file = input->run.files.items;
    struct import_head head = {.name = file->name};
    if (!import_file_input(file) || !input_peek(file->input, &head.raw))
        return FINDING_FAILED;
    struct buffer room = {0};
    head.text = text_of_head(head.raw, &room);
    enum finding finding = identify_head(input, &head, input_damage(file->input));
    buffer_free(&room);
    if (file->reopens)
        import_file_close(file);
    return finding;
}

static bool is_same_run(const struct trace_input *a, const struct trace_input *b)
{
    return a->run.importer && b->run.importer && bytes_equal(buffer_bytes(&a->run_name), buffer_bytes(&b->run_name));
}

// Takes over what `input` holds.
static bool keep(struct trace_inputs *inputs, struct trace_input *input)
{
    for (size_t i = inputs->list.count; input->run.importer && input->run.importer->joins_files && i-- > 0;) {
        struct trace_input *known = &inputs->list.items[i];
        if (known->run.importer != input->run.importer || !is_same_run(known, input))
            continue;
        if (!array_push(&known->run.files, input->run.files.items[0]))
            return false;
        input->run.files.count = 0;
        return true;
    }
    if (!array_push(&inputs->list, *input))
        return false;
    *input = (struct trace_input){.converted_fd = -1};
    return true;
}

static enum finding add_file(struct trace_inputs *inputs, const char *path, bool is_in_folder)
{
    struct trace_input input = {.converted_fd = -1};
    enum finding finding = identify(&input, path);
    if (finding == FOUND)
        input.run.files.items->was_in_folder = is_in_folder;
    if (finding == FOUND && !keep(inputs, &input))
        finding = FINDING_FAILED;
    trace_input_free(&input);
    return finding;
}

// ---- Folders

struct folder_search {
    struct trace_inputs *inputs;
    struct buffer refusal; // the first, for a folder that holds nothing better
};

// Logs and scripts lie beside traces, and are passed over. A file with a trace's name is a rank that went missing.
static bool add_folder_file(struct folder_search *search, const char *path)
{
    struct health *health = &search->inputs->catalog->health;
    enum finding finding = add_file(search->inputs, path, true);
    if (finding == REFUSED && !search->refusal.size)
        buffer_append_text(&search->refusal, error_message());
    if (finding != REFUSED && finding != NOT_A_TRACE)
        return finding == FOUND;
    if (fnmatch("*@(.gpuline|trace.json)*", strrchr(path, '/'), FNM_EXTMATCH) == 0)
        health_add(health, PROBLEM_UNREADABLE_FILE, 1, "%s", error_message());
    else
        health_add(health, PROBLEM_IGNORED_FILE, 1, "%s is not a trace%s, and was left out.", path,
                   finding == REFUSED ? " that gpuline reads" : "");
    return true;
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

// Adds the files that lie exactly `depth` folders down.
static bool search_folder(struct folder_search *search, const char *folder, int depth) // NOLINT(misc-no-recursion)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, is_visible, versionsort);
    if (count < 0)
        return fail("cannot list %s: %s", folder, strerror(errno));
    struct buffer path = {0};
    bool ok = true;
    for (int i = 0; i < count; i++) {
        struct stat status;
        path.size = 0;
        buffer_printf(&path, "%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/", entries[i]->d_name);
        bool is_known = stat(buffer_text(&path), &status) == 0;
        if (ok && !depth && (!is_known || S_ISREG(status.st_mode)))
            ok = add_folder_file(search, buffer_text(&path));
        else if (ok && depth && is_known && S_ISDIR(status.st_mode))
            ok = search_folder(search, buffer_text(&path), depth - 1);
        free(entries[i]);
    }
    buffer_free(&path);
    free((void *)entries);
    return ok;
}

static bool is_named(const struct trace_input *input, const char *pattern)
{
    return fnmatch(pattern, input->run.files.items->name, FNM_EXTMATCH) == 0;
}

// As run.2.gpuline is, beside run.gpuline. The name alone could be a rank's.
static bool was_cut_from(const struct trace_input *input, const struct trace_input *other)
{
    const char *name = input->run.files.items->name, *whole = other->run.files.items->name;
    if (input->run.importer || other->run.importer || !is_named(other, "*.gpuline"))
        return false;
    size_t stem = strlen(whole) - strlen("gpuline");
    if (strncmp(name, whole, stem) != 0 || fnmatch("+([0-9]).gpuline", name + stem, FNM_EXTMATCH) != 0)
        return false;
    int fd = open(name, O_RDONLY | O_CLOEXEC);
    bool is_capture = fd >= 0 && recovery_is_of_a_capture(fd);
    if (fd >= 0)
        close(fd);
    return is_capture;
}

static const struct trace_input *richer_twin(const struct trace_inputs *inputs, size_t first, size_t index)
{
    const struct trace_input *input = &inputs->list.items[index];
    // On request JAX writes this too, for Perfetto's viewer.
    bool is_jax_copy = is_named(input, "*/perfetto_trace.json.gz");
    for (size_t i = first; i < inputs->list.count; i++) {
        const struct trace_input *other = &inputs->list.items[i];
        if (is_jax_copy && i != index && is_named(other, "*.@(xplane.pb|trace.json.gz)"))
            return other;
        if (was_cut_from(input, other))
            return other;
        if (!is_same_run(input, other))
            continue;
        if (other->run.importer == input->run.importer
                ? i < index && is_named(other, COMPRESSED) != is_named(input, COMPRESSED)
                : importer_precedes(other->run.importer, input->run.importer))
            return other;
    }
    return NULL;
}

// rocprof writes one run in several formats, and people unpack a file beside itself. Together those would count each
// kernel twice.
static void drop_twins(struct trace_inputs *inputs, size_t first)
{
    for (size_t i = inputs->list.count; i-- > first;) {
        struct trace_input *input = &inputs->list.items[i];
        const struct trace_input *twin = richer_twin(inputs, first, i);
        if (!twin)
            continue;
        health_add(&inputs->catalog->health, PROBLEM_IGNORED_FILE, (int64_t)input->run.files.count,
                   "%s holds the same run as %s, and was left out.", input->run.files.items->name,
                   twin->run.files.items->name);
        trace_inputs_remove(inputs, i);
    }
}

static size_t count_files(const struct trace_inputs *inputs)
{
    size_t count = 0;
    for (size_t i = 0; i < inputs->list.count; i++)
        count += inputs->list.items[i].run.files.count;
    return count;
}

static bool add_folder(struct trace_inputs *inputs, const char *folder)
{
    struct folder_search search = {.inputs = inputs};
    size_t inputs_before = inputs->list.count, files_before = count_files(inputs);
    bool ok = true, found = false;
    for (int depth = 0; ok && !found && depth <= SUBFOLDER_DEPTH_MAX; depth++) {
        ok = search_folder(&search, folder, depth);
        found = count_files(inputs) > files_before;
    }
    drop_twins(inputs, inputs_before);
    if (ok && !found && search.refusal.size)
        error_set("%s", buffer_text(&search.refusal));
    else if (ok && !found)
        error_set("the folder %s holds no trace. Name a trace, or the folder that its files are in.", folder);
    buffer_free(&search.refusal);
    return ok && found;
}

bool trace_inputs_find(struct trace_inputs *inputs, const char *path)
{
    struct stat status;
    bool is_folder = strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    return is_folder ? add_folder(inputs, path) : add_file(inputs, path, false) == FOUND;
}
