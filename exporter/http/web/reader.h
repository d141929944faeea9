/* SPDX-License-Identifier: MIT */
/*
 * Reads YAML strictly into a struct, guided by tables of keys. An unknown key, a repeated key and a second document are
 * errors, so that no setting is ignored in silence. Each error gives its line number.
 */
#pragma once

#include <yaml.h>

#include "exporter/base/error.h"

/* The caller sets all but `document`. */
struct reader {
    yaml_document_t document;
    void *output;  /* the struct that is being filled in */
    void *context; /* for the caller's own read functions */
    struct error *error;
};

/* A table of these ends with one that has no name. A key with a null value counts as absent. */
struct key {
    const char *name;
    /* NULL for a key that is known but not implemented, which is refused. */
    int (*read)(struct reader *reader, const char *name, const yaml_node_t *value, void *field);
    size_t offset; /* of `field`, in reader->output */
};

/* Reads a whole file, whose top-level keys are `keys`. */
int reader_parse(struct reader *reader, const char *text, size_t len, const struct key *keys);

/* The rest is for read functions. `name` is what an error message calls the node. */

#define reader_refuse(reader, node, format, ...) \
    error_set((reader)->error, -EINVAL, "line %zu: " format, (node)->start_mark.line + 1, __VA_ARGS__)

/* Returns NULL unless the node is a scalar without a zero byte. */
const char *node_text(const yaml_node_t *node);

/* Stores a copy of the text in a char * field. An empty or null value leaves the field as it is. */
int reader_text(struct reader *reader, const char *name, const yaml_node_t *value, void *field);

/* Returns the position of the value among `words`, or -EINVAL. */
int reader_choose(struct reader *reader, const char *name, const yaml_node_t *value, const char *const *words,
                  size_t n);

/* Reads a mapping that may hold only the keys in a table. */
int reader_keys(struct reader *reader, const char *name, const yaml_node_t *mapping, const struct key *keys);

typedef int pair_reader(struct reader *reader, const yaml_node_t *key, const yaml_node_t *value, const void *context);

/* Calls `read` for each pair of a mapping. `read` must limit the number of keys that it accepts. */
int reader_mapping(struct reader *reader, const char *name, const yaml_node_t *mapping, pair_reader *read,
                   const void *context);
