/* SPDX-License-Identifier: MIT */
#include "exporter/commands/systemd.h"

#include <fcntl.h>
#include <stddef.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "exporter/base/parse.h"
#include "exporter/base/util.h"

#define FIRST_FD 3

int systemd_take_sockets(struct listeners *listeners, struct error *error)
{
    const char *pid = getenv("LISTEN_PID"), *count = getenv("LISTEN_FDS");
    uint64_t own = (uint64_t)getpid(), n;

    if (!pid || !count || parse_number(pid, own, own, &n) < 0 || parse_number(count, 1, LISTENERS_MAX, &n) < 0)
        return error_set(error, -ENOENT,
                         "--web.systemd-socket: systemd passed no sockets, or more than %d; start it from a socket "
                         "unit, or drop the flag",
                         LISTENERS_MAX);
    for (int fd = FIRST_FD; fd < FIRST_FD + (int)n; fd++) {
        int listening = 0;

        if (getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listening, &(socklen_t){sizeof(listening)}) < 0 || !listening)
            return error_set(error, -EINVAL,
                             "--web.systemd-socket: socket %d does not listen; use ListenStream= with Accept=no", fd);
        fcntl(fd, F_SETFD, FD_CLOEXEC);
        fcntl(fd, F_SETFL, O_NONBLOCK);
        listeners_adopt(listeners, fd);
    }
    return 0;
}

int systemd_notify_open(void)
{
    const char *path = getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t len = path ? strlen(path) : 0;

    if (len == 0 || len >= sizeof(address.sun_path))
        return -1;
    memcpy(address.sun_path, path, len);
    if (path[0] == '@')
        address.sun_path[0] = '\0';

    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd >= 0 &&
        connect(fd, (struct sockaddr *)&address, (socklen_t)(offsetof(struct sockaddr_un, sun_path) + len)) < 0) {
        close(fd);
        return -1;
    }
    return fd;
}

void systemd_notify(int fd, const char *state)
{
    if (fd >= 0)
        send(fd, state, strlen(state), MSG_NOSIGNAL | MSG_DONTWAIT);
}
