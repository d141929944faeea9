#include "workload.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

/* Loopback delivers each datagram in a NET_RX softirq of its own. */
void run_packets(const struct options *options)
{
    struct sockaddr_in self = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t len = sizeof(self);
    int fd = (int)MUST(socket(AF_INET, SOCK_DGRAM, 0));
    char byte = 0;

    MUST(bind(fd, (struct sockaddr *)&self, len));
    MUST(getsockname(fd, (struct sockaddr *)&self, &len));
    MUST(connect(fd, (struct sockaddr *)&self, len));
    await_start();
    for (long i = 0; i < options->count; i++) {
        take_pause(options);
        MUST(send(fd, &byte, 1, 0));
        MUST(recv(fd, &byte, 1, 0));
    }
}

/* A socket's timeout runs in a TIMER softirq, and an RCU softirq frees the closed socket. */
void run_timeouts(const struct options *options)
{
    struct timeval timeout = {(time_t)(options->pause_ns / NS_PER_S), (long)(options->pause_ns % NS_PER_S / 1000)};
    char byte;

    await_start();
    for (long i = 0; i < options->count; i++) {
        int fd = (int)MUST(socket(AF_INET, SOCK_DGRAM, 0));

        MUST(setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)));
        recv(fd, &byte, 1, 0);
        close(fd);
    }
}
