/* SPDX-License-Identifier: MIT */
#include "exporter/http/web/reader.h"

#include <strings.h>

#include "exporter/base/suggest.h"
#include "exporter/base/util.h"
#include "metrics/buf.h"

#define FLOW_DEPTH_MAX 32

const char *node_text(const yaml_node_t *node)
{
    const char *text = node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : NULL;

    return text && strlen(text) == node->data.scalar.length ? text : NULL;
}

static bool is_null(const yaml_node_t *node)
{
    const char *text = node_text(node);

    return text && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
           (!*text || streq(text, "~") || strcasecmp(text, "null") == 0);
}

int reader_text(struct reader *reader, const char *name, const yaml_node_t *value, void *field)
{
    const char *text = node_text(value);

    if (!text)
        return reader_refuse(reader, value, "%.100s takes one piece of text", name);
    if (*text && !is_null(value) && !(*(char **)field = strdup(text)))
        return error_no_memory(reader->error);
    return 0;
}

int reader_choose(struct reader *reader, const char *name, const yaml_node_t *value, const char *const *words, size_t n)
{
    AUTO_BUF all = {0};

    for (size_t i = 0; i < n; i++) {
        if (node_text(value) && streq(node_text(value), words[i]))
            return (int)i;
        buf_printf(&all, "%s%s", i > 0 ? ", " : "", words[i]);
    }
    return reader_refuse(reader, value, "%s must be one of %s", name, buf_string(&all));
}

/* libyaml silently accepts a repeated key. The search for one is quadratic, but `read` limits the number of keys. */
int reader_mapping(struct reader *reader, const char *name, const yaml_node_t *mapping, pair_reader *read,
                   const void *context)
{
    if (mapping->type != YAML_MAPPING_NODE)
        return reader_refuse(reader, mapping, "%s takes keys with values", name);

    const yaml_node_pair_t *first = mapping->data.mapping.pairs.start;
    for (const yaml_node_pair_t *pair = first; pair < mapping->data.mapping.pairs.top; pair++) {
        const yaml_node_t *key = yaml_document_get_node(&reader->document, pair->key);

        if (!node_text(key))
            return reader_refuse(reader, key, "a key in %s is not text", name);
        for (const yaml_node_pair_t *earlier = first; earlier < pair; earlier++)
            if (streq(node_text(key), node_text(yaml_document_get_node(&reader->document, earlier->key))))
                return reader_refuse(reader, key, "%.100s is given twice; keep one", node_text(key));

        int r = read(reader, key, yaml_document_get_node(&reader->document, pair->value), context);
        if (r < 0)
            return r;
    }
    return 0;
}

static bool is_empty_list(const yaml_node_t *node)
{
    return node->type == YAML_SEQUENCE_NODE && node->data.sequence.items.start == node->data.sequence.items.top;
}

static int read_known_key(struct reader *reader, const yaml_node_t *key, const yaml_node_t *value, const void *keys)
{
    struct suggestions nearest = {.typed = node_text(key)};

    for (const struct key *known = keys; known->name; known++) {
        suggestions_offer(&nearest, known->name);
        if (!streq(known->name, nearest.typed))
            continue;
        if (is_null(value) || (!known->read && is_empty_list(value)))
            return 0;
        if (!known->read)
            return reader_refuse(reader, key, "%s is not implemented, and is not ignored either; remove it",
                                 known->name);
        return known->read(reader, known->name, value, (char *)reader->output + known->offset);
    }
    return reader_refuse(reader, key, "unknown key %.100s; %s%s%s", nearest.typed,
                         nearest.n ? "did you mean " : "check its spelling and indentation",
                         nearest.n ? nearest.names[0] : "", nearest.n ? "?" : "");
}

int reader_keys(struct reader *reader, const char *name, const yaml_node_t *mapping, const struct key *keys)
{
    return reader_mapping(reader, name, mapping, read_known_key, keys);
}

static int refuse_syntax(const yaml_parser_t *parser, struct error *error)
{
    return error_set(error, -EINVAL, "line %zu: %s; write it as YAML in UTF-8", parser->problem_mark.line + 1,
                     parser->problem ? parser->problem : "out of memory");
}

/* libyaml's time grows with the square of the nesting depth of brackets, so refuse deep nesting before parsing. */
static int check_depth(const char *text, size_t len, struct error *error)
{
    yaml_parser_t parser;
    yaml_token_t token;
    int r = 0;

    if (!yaml_parser_initialize(&parser))
        return error_no_memory(error);
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, len);
    for (bool more = true; more && r == 0 && yaml_parser_scan(&parser, &token); yaml_token_delete(&token)) {
        more = token.type != YAML_STREAM_END_TOKEN;
        if (parser.flow_level > FLOW_DEPTH_MAX)
            r = error_set(error, -EINVAL, "line %zu: brackets nest too deeply", token.start_mark.line + 1);
    }
    yaml_parser_delete(&parser);
    return r;
}

/* Returns 1 if another document may follow. Only the first may have any content. */
static int read_document(yaml_parser_t *parser, struct reader *reader, const struct key *keys, bool is_first)
{
    int r = 0;

    if (!yaml_parser_load(parser, &reader->document))
        return refuse_syntax(parser, reader->error);

    const yaml_node_t *root = yaml_document_get_root_node(&reader->document);
    bool at_end = !root;
    if (root && !is_null(root))
        r = is_first ? reader_keys(reader, "the file", root, keys)
                     : reader_refuse(reader, root, "%s; remove the --- above it", "this would be ignored");
    yaml_document_delete(&reader->document);
    return r < 0 ? r : !at_end;
}

int reader_parse(struct reader *reader, const char *text, size_t len, const struct key *keys)
{
    struct error *error = reader->error;
    yaml_parser_t parser;
    int r = check_depth(text, len, error);
    if (r < 0)
        return r;
    if (!yaml_parser_initialize(&parser))
        return error_no_memory(error);
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, len);
    r = read_document(&parser, reader, keys, true);
    while (r > 0)
        r = read_document(&parser, reader, keys, false);
    yaml_parser_delete(&parser);
    return r;
}
