#include "spool/notice.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define NUMBERS 6

void notice_set_name(char name[NOTICE_NAME_SIZE], const char *path)
{
    const char *slash = strrchr(path, '/'), *last = slash ? slash + 1 : path;
    size_t size = strnlen(last, NOTICE_NAME_SIZE - 1);
    memcpy(name, last, size);
    name[size] = 0;
    for (char *comma = name; (comma = strchr(comma, ','));)
        *comma = '_';
}

void notice_format(const struct notice *notice, char text[NOTICE_TEXT_SIZE])
{
    snprintf(text, NOTICE_TEXT_SIZE, NOTICE_FILE_PREFIX "%" PRIx64 ",%x,%x,%x,%x,%x,%s,%s,%s", notice->serial,
             notice->pid, notice->user, (unsigned)notice->api, (unsigned)notice->cause, (unsigned)notice->error,
             notice->program, notice->library, notice->detail);
}

// Returns what follows the name and the `end` after it, or NULL.
static const char *parse_name(const char *text, char end, char name[NOTICE_NAME_SIZE])
{
    size_t size = text ? strcspn(text, ",") : NOTICE_NAME_SIZE;
    if (size >= NOTICE_NAME_SIZE || text[size] != end)
        return NULL;
    memcpy(name, text, size);
    name[size] = 0;
    return text + size + 1;
}

bool notice_parse(const char *text, struct notice *notice)
{
    if (strncmp(text, NOTICE_FILE_PREFIX, strlen(NOTICE_FILE_PREFIX)) != 0)
        return false;
    text += strlen(NOTICE_FILE_PREFIX);
    uint64_t numbers[NUMBERS];
    for (int i = 0; i < NUMBERS; i++) {
        char *end;
        numbers[i] = strtoull(text, &end, 16);
        if (*end != ',')
            return false;
        text = end + 1;
    }
    if (numbers[3] > API_COUNT || numbers[4] == ABSENCE_NONE || numbers[4] >= ABSENCE_COUNT)
        return false;
    *notice = (struct notice){.serial = numbers[0],
                              .pid = (uint32_t)numbers[1],
                              .user = (uint32_t)numbers[2],
                              .api = (enum gpu_api)numbers[3],
                              .cause = (enum absence)numbers[4],
                              .error = (int)numbers[5]};
    text = parse_name(parse_name(text, ',', notice->program), ',', notice->library);
    return parse_name(text, 0, notice->detail) != NULL;
}

socklen_t notice_socket_name(uint64_t uid, struct sockaddr_un *name)
{
    *name = (struct sockaddr_un){.sun_family = AF_UNIX};
    int size = snprintf(name->sun_path + 1, sizeof name->sun_path - 1, "gpuline-%" PRIx64, uid);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)size);
}

// It never waits. If the queue is full, the notices in it already make the trace incomplete.
static void send_to_launcher(const struct recording_address *address, const struct notice *notice)
{
    struct notice_datagram datagram = {.secret = address->secret};
    struct sockaddr_un name;
    socklen_t name_size = notice_socket_name(address->uid, &name);
    notice_format(notice, datagram.text);
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return;
    sendto(fd, &datagram, sizeof datagram, MSG_DONTWAIT | MSG_NOSIGNAL, (struct sockaddr *)&name, name_size);
    close(fd);
}

void notice_post(const struct recording_address *address, struct notice *notice)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    notice->serial = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
    notice->pid = (uint32_t)getpid();
    notice->user = geteuid();
    notice_set_name(notice->program, program_invocation_short_name);
    char name[NOTICE_TEXT_SIZE];
    notice_format(notice, name);
    int fd = address_open(address, name, O_WRONLY | O_CREAT);
    if (fd >= 0) {
        close(fd);
        return;
    }
    // Whatever else was wrong, nothing of this process can be recorded.
    struct notice unreachable = *notice;
    unreachable.cause = ABSENCE_NO_SPOOL;
    unreachable.error = errno;
    send_to_launcher(address, &unreachable);
}

void notice_withdraw(const struct recording_address *address, const struct notice *notice)
{
    char name[NOTICE_TEXT_SIZE];
    notice_format(notice, name);
    // A forked child does not speak for its parent.
    if (notice->pid == (uint32_t)getpid())
        address_unlink(address, name);
}
