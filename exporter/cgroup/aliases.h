/* SPDX-License-Identifier: MIT */
/* The file of --cgroup.aliases, which gives containers and cgroups the names by which people know them. */
#pragma once

#include <sys/stat.h>

#include "exporter/base/error.h"
#include "exporter/base/source.h"
#include "metrics/buf.h"

struct alias_table {
    struct buf text;    /* the file, with a NUL after each field */
    struct buf entries; /* struct alias, sorted by key */
};

/* All zeros has no aliases. */
struct aliases {
    struct alias_table table;
    struct source source;
    bool is_due; /* set it to have the file read even if it looks unchanged */

    struct aliases_job {
        const char *path;
        struct stat read, seen; /* the file when it was last read, and when it was last looked at */
        bool must_read, has_table;
        struct alias_table table;
    } job;
};

/* `path` may be NULL. */
int aliases_open(struct aliases *aliases, const char *path, struct error *error);
void aliases_close(struct aliases *aliases);

/* Whether aliases_open would succeed. */
int aliases_check(const char *path, struct error *error);

/*
 * Reads the file again once it has changed and then stayed the same for two calls. A bad file is logged and ignored.
 * It calls source_finish.
 */
void aliases_follow(struct aliases *aliases);

/* The alias of a cgroup's path, or else of its container id, which may be empty. Returns "" if there is none. */
const char *aliases_find(const struct aliases *aliases, const char *path, const char *container_id);

/* Splits table->text and fills table->entries. A message starts with the line's number. */
int alias_table_parse(struct alias_table *table, struct error *error);
void alias_table_free(struct alias_table *table);
