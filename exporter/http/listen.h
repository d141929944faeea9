/* SPDX-License-Identifier: MIT */
/* Parses listen addresses and opens their sockets. */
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
        char address[96]; /* as bound, so port 0 has been replaced by the real port */
    } items[LISTENERS_MAX];
};

int listeners_add(struct listeners *listeners, const char *address, struct error *error);
/* Adds a socket that is already listening. The caller makes sure that there is room for it. */
void listeners_adopt(struct listeners *listeners, int fd);
void listeners_close(struct listeners *listeners);
