/* SPDX-License-Identifier: MIT */
#pragma once

#include "exporter/base/error.h"

#define LISTENERS_MAX 16

/* An empty host means every address, IPv4 and IPv6. */
struct address {
    char host[256];
    char port[8];
};

/* Takes :PORT, HOST:PORT and [IPV6]:PORT. Returns 0 or -EINVAL. */
int address_parse(const char *text, struct address *ret);

/* Listening sockets. All zeros is empty. Whoever takes one over sets its fd to -1. */
struct listeners {
    size_t n;
    struct listener {
        int fd;
        char address[96]; /* as bound, so with the port that 0 stood for */
    } items[LISTENERS_MAX];
};

int listeners_add(struct listeners *listeners, const char *address, struct error *error);
/* For a socket that listens already. There must be room for it. */
void listeners_adopt(struct listeners *listeners, int fd);
void listeners_close(struct listeners *listeners);
