/* SPDX-License-Identifier: MIT */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define ID_LIST_MAX 4096

struct id_list {
    size_t n;
    uint32_t ids[ID_LIST_MAX];
};

/* Each takes the whole of `text` or nothing, and returns 0, -EINVAL or -ERANGE. */

int parse_number(const char *text, uint64_t min, uint64_t max, uint64_t *ret);

/* Adds a list such as 0-3,8 to `list`, each number once. -E2BIG where they do not fit. A failure may leave some added.
 */
int parse_id_list(const char *text, uint32_t min, uint32_t max, struct id_list *list);

/* Takes what Prometheus and Go write, such as 5m, 1.5s, 1m30s and 250us, and a bare 0. */
int parse_duration(const char *text, uint64_t min_ns, uint64_t max_ns, uint64_t *ret_ns);
