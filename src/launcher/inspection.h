// Looks at one process from outside. One that has our preloaded library, and can reach the spool, speaks for itself
// and is left alone. For any other, this finds what it has loaded, and why we are not in it.
#ifndef LAUNCHER_INSPECTION_H
#define LAUNCHER_INSPECTION_H

#include "base/buffer.h"
#include "spool/notice.h"

#include <sys/stat.h>

typedef void notice_taker(void *context, const struct notice *notice);

struct inspector {
    const struct recording_address *address;
    notice_taker *take;
    void *context;
    int own_pid;
    struct stat own_program, control_file;
    struct buffer text, environment;
};

struct process_facts {
    int pid, parent;
    bool has_exited;
    uint64_t image; // changes with each exec
    char name[NOTICE_NAME_SIZE];
};

// What is known of a process since its last exec. It starts zeroed.
struct inspection {
    uint64_t image;
    uint64_t began_ns, due_ns;
    uint64_t suspected_ns; // since when the evidence has been of a kind that can pass; or 0
    uint32_t reported;     // a bit for each API
    bool has_witness;
    bool is_settled; // there is nothing more to learn
};

void inspector_open(struct inspector *inspector, const struct recording_address *address, notice_taker *take,
                    void *context);
void inspector_close(struct inspector *inspector);

// False if it is gone.
bool inspector_read(struct inspector *inspector, int pid, struct process_facts *facts);
void inspect(struct inspector *inspector, const struct process_facts *facts, struct inspection *inspection,
             uint64_t now_ns);
// Whether it comes from the recorded program, going by its environment and its mappings.
bool inspector_knows_address(struct inspector *inspector, int pid);
bool inspector_finds_recorder(struct inspector *inspector, int pid);

#endif
