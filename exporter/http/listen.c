/* SPDX-License-Identifier: MIT */
#include "exporter/http/listen.h"

#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include "exporter/base/parse.h"
#include "exporter/base/util.h"

int address_parse(const char *text, struct address *ret)
{
    const char *colon = strrchr(text, ':');
    uint64_t port;

    if (!colon || parse_number(colon + 1, 0, 65535, &port) < 0)
        return -EINVAL;

    size_t len = (size_t)(colon - text);
    bool bracketed = len > 2 && text[0] == '[' && text[len - 1] == ']';
    if (bracketed) {
        text++;
        len -= 2;
    }
    if (len >= sizeof(ret->host) || strcspn(text, bracketed ? "[]/ " : "[]/ :") < len)
        return -EINVAL;
    snprintf(ret->host, sizeof(ret->host), "%.*s", (int)len, text);
    snprintf(ret->port, sizeof(ret->port), "%u", (unsigned)port);
    return 0;
}

static int open_socket(const struct addrinfo *info, bool dual_stack)
{
    int fd = socket(info->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    int on = 1, v6_only = !dual_stack;

    if (fd < 0)
        return -errno;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
    if (info->ai_family == AF_INET6)
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &v6_only, sizeof(v6_only));
    if (bind(fd, info->ai_addr, info->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0) {
        int r = -errno;

        close(fd);
        return r;
    }
    return fd;
}

static int open_host(const char *host, const char *port, bool dual_stack)
{
    const struct addrinfo hints = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    struct addrinfo *found;

    if (getaddrinfo(host, port, &hints, &found) != 0 || !found)
        return -EADDRNOTAVAIL;

    /* As in Prometheus' own programs, a name that has both IPv4 and IPv6 addresses is bound by IPv4. */
    const struct addrinfo *chosen = found;
    while (chosen && chosen->ai_family != AF_INET)
        chosen = chosen->ai_next;
    int fd = open_socket(chosen ? chosen : found, dual_stack);
    freeaddrinfo(found);
    return fd;
}

static int explain(int code, const char *address, struct error *error)
{
    const char *fix = "choose another --web.listen-address";

    if (code == -EADDRINUSE)
        fix = "stop what listens there, or choose another --web.listen-address";
    else if (code == -EADDRNOTAVAIL)
        fix = "give --web.listen-address one of this machine's addresses";
    else if (code == -EACCES)
        fix = "give --web.listen-address a port from 1024 up";
    return error_set(error, code, "cannot listen on %s: %s; %s", address, strerror(-code), fix);
}

void listeners_adopt(struct listeners *listeners, int fd)
{
    struct listener *listener = &listeners->items[listeners->n++];
    struct sockaddr_storage bound = {0};
    socklen_t size = sizeof(bound);
    char host[80] = "?", port[8] = "?";

    listener->fd = fd;
    if (getsockname(fd, (struct sockaddr *)&bound, &size) == 0)
        getnameinfo((struct sockaddr *)&bound, size, host, sizeof(host), port, sizeof(port),
                    NI_NUMERICHOST | NI_NUMERICSERV);
    snprintf(listener->address, sizeof(listener->address), bound.ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host,
             port);
}

int listeners_add(struct listeners *listeners, const char *address, struct error *error)
{
    struct address parsed;

    if (listeners->n == LISTENERS_MAX || address_parse(address, &parsed) < 0)
        return explain(-EINVAL, address, error);

    bool everywhere = parsed.host[0] == '\0';
    int fd = open_host(everywhere ? "::" : parsed.host, parsed.port, everywhere);
    if (everywhere && (fd == -EAFNOSUPPORT || fd == -EADDRNOTAVAIL))
        fd = open_host("0.0.0.0", parsed.port, false);
    if (fd < 0)
        return explain(fd, address, error);

    listeners_adopt(listeners, fd);
    return 0;
}

void listeners_close(struct listeners *listeners)
{
    for (size_t i = 0; i < listeners->n; i++)
        close_pointer(&listeners->items[i].fd);
    listeners->n = 0;
}
