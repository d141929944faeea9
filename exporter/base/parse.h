/* SPDX-License-Identifier: MIT */
/* Strict parsers for numbers, lists of ids and durations. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define ID_LIST_MAX 4096

struct id_list {
    size_t n;
    uint32_t ids[ID_LIST_MAX];
};

/* Each returns 0, -EINVAL or -ERANGE. Anything left over at the end of `text` is an error. */

int parse_number(const char *text, uint64_t min, uint64_t max, uint64_t *ret);
int parse_decimal(const char *text, double min, double max, double *ret);

/*
 * Adds the numbers in a text such as 0-3,8 to `list`, without duplicates. Returns -E2BIG if they do not fit. After a
 * failure, some of them may have been added.
 */
int parse_id_list(const char *text, uint32_t min, uint32_t max, struct id_list *list);

/* Takes what Prometheus and Go write, such as 5m, 1.5s, 1m30s and 250us, and a bare 0. */
int parse_duration(const char *text, uint64_t min_ns, uint64_t max_ns, uint64_t *ret_ns);
