#include "launcher/inbox.h"

#include <unistd.h>

// Anybody can send to the socket, and must not be able to keep us from the spools.
#define STRAYS_MAX 1024

int inbox_open(const struct recording_address *address)
{
    struct sockaddr_un name;
    socklen_t size = notice_socket_name(address->uid, &name);
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&name, size) == 0)
        return fd;
    close(fd);
    return -1;
}

bool inbox_next(int fd, const struct recording_address *address, struct notice *notice)
{
    struct notice_datagram datagram;
    ssize_t size;
    for (int strays = 0; strays < STRAYS_MAX && (size = recv(fd, &datagram, sizeof datagram, 0)) >= 0; strays++) {
        datagram.text[sizeof datagram.text - 1] = 0;
        if (size == sizeof datagram && datagram.secret == address->secret && notice_parse(datagram.text, notice))
            return true;
    }
    return false;
}
