/* SPDX-License-Identifier: MIT */
#include "exporter/http/web/config.h"

#include <strings.h>
#include <yaml.h>

#include "exporter/base/suggest.h"
#include "exporter/base/util.h"

#define FLOW_DEPTH_MAX 32
#define BCRYPT_COST_MAX 16

struct reader {
    yaml_document_t document;
    struct web_config *config;
    struct error *error;
    const yaml_node_t *tls_setting; /* any that only makes sense with a certificate */
};

struct key {
    const char *name;
    /* NULL for a key of Prometheus' that is not implemented here. */
    int (*read)(struct reader *reader, const char *name, const yaml_node_t *value, void *field);
    size_t offset;
};

#define refuse(reader, node, format, ...) \
    error_set((reader)->error, -EINVAL, "line %zu: " format, (node)->start_mark.line + 1, __VA_ARGS__)

/* NULL for anything but text without a zero byte. */
static const char *text_of(const yaml_node_t *node)
{
    const char *text = node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : NULL;

    return text && strlen(text) == node->data.scalar.length ? text : NULL;
}

static bool is_null(const yaml_node_t *node)
{
    const char *text = text_of(node);

    return text && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
           (!*text || streq(text, "~") || strcasecmp(text, "null") == 0);
}

static int read_text(struct reader *reader, const char *name, const yaml_node_t *value, void *field)
{
    const char *text = text_of(value);

    if (!text)
        return refuse(reader, value, "%.100s takes one piece of text", name);
    if (*text && !is_null(value) && !(*(char **)field = strdup(text)))
        return error_no_memory(reader->error);
    return 0;
}

static int choose(struct reader *reader, const char *name, const yaml_node_t *value, const char *const *words, size_t n)
{
    AUTO_BUF all = {0};

    for (size_t i = 0; i < n; i++) {
        if (text_of(value) && streq(text_of(value), words[i]))
            return (int)i;
        buf_printf(&all, "%s%s", i > 0 ? ", " : "", words[i]);
    }
    return refuse(reader, value, "%s must be one of %s", name, buf_string(&all));
}

/* Go's server ignores prefer_server_cipher_suites too, and a client that cannot have HTTP/2 takes 1.1. */
static int read_unused_switch(struct reader *reader, const char *name, const yaml_node_t *value, void *field)
{
    static const char *const words[] = {"true", "false", "yes", "no", "on", "off", "y", "n"};

    for (size_t i = 0; text_of(value) && i < ARRAY_SIZE(words); i++)
        if (strcasecmp(text_of(value), words[i]) == 0)
            return 0;
    return refuse(reader, value, "%s must be true or false", name);
}

static int read_client_auth(struct reader *reader, const char *name, const yaml_node_t *value, void *field)
{
    static const char *const words[] = {"NoClientCert",
                                        "RequestClientCert",
                                        "RequireAnyClientCert",
                                        "VerifyClientCertIfGiven",
                                        "RequireAndVerifyClientCert",
                                        "RequireClientCert"};
    int index =
        text_of(value) && !*text_of(value) ? CLIENT_AUTH_NONE : choose(reader, name, value, words, ARRAY_SIZE(words));

    if (index < 0)
        return index;
    *(enum client_auth *)field =
        index > CLIENT_AUTH_REQUIRE_AND_VERIFY ? CLIENT_AUTH_REQUIRE_ANY : (enum client_auth)index;
    reader->tls_setting = index != CLIENT_AUTH_NONE ? value : reader->tls_setting;
    return 0;
}

static int read_version(struct reader *reader, const char *name, const yaml_node_t *value, void *field)
{
    static const char *const words[] = {[TLS_1_2] = "TLS12", [TLS_1_3] = "TLS13"};
    int index = choose(reader, name, value, words, ARRAY_SIZE(words));

    if (index < 0)
        return index;
    *(enum tls_version *)field = (enum tls_version)index;
    reader->tls_setting = value;
    return 0;
}

static int read_sans(struct reader *reader, const char *name, const yaml_node_t *value, void *field)
{
    struct web_config *config = reader->config;

    if (value->type != YAML_SEQUENCE_NODE || value->data.sequence.items.start == value->data.sequence.items.top)
        return refuse(reader, value, "%s takes a list of at least one name", name);
    reader->tls_setting = value;
    for (const yaml_node_item_t *item = value->data.sequence.items.start; item < value->data.sequence.items.top;
         item++) {
        const yaml_node_t *node = yaml_document_get_node(&reader->document, *item);

        if (config->n_sans == WEB_SANS_MAX)
            return refuse(reader, node, "%s takes at most %d names", name, WEB_SANS_MAX);

        int r = read_text(reader, name, node, &config->sans[config->n_sans]);
        if (r < 0 || !config->sans[config->n_sans])
            return r < 0 ? r : refuse(reader, node, "%s holds an empty name; remove it", name);
        config->n_sans++;
    }
    return 0;
}

typedef int pair_reader(struct reader *reader, const yaml_node_t *key, const yaml_node_t *value, const void *context);

/* libyaml takes a key twice without a word. Every reader caps the number of keys, so the search stays short. */
static int read_mapping(struct reader *reader, const char *name, const yaml_node_t *mapping, pair_reader *read,
                        const void *context)
{
    if (mapping->type != YAML_MAPPING_NODE)
        return refuse(reader, mapping, "%s takes keys with values", name);

    const yaml_node_pair_t *first = mapping->data.mapping.pairs.start;
    for (const yaml_node_pair_t *pair = first; pair < mapping->data.mapping.pairs.top; pair++) {
        const yaml_node_t *key = yaml_document_get_node(&reader->document, pair->key);

        if (!text_of(key))
            return refuse(reader, key, "a key in %s is not text", name);
        for (const yaml_node_pair_t *earlier = first; earlier < pair; earlier++)
            if (streq(text_of(key), text_of(yaml_document_get_node(&reader->document, earlier->key))))
                return refuse(reader, key, "%.100s is given twice; keep one", text_of(key));

        int r = read(reader, key, yaml_document_get_node(&reader->document, pair->value), context);
        if (r < 0)
            return r;
    }
    return 0;
}

static int read_known_key(struct reader *reader, const yaml_node_t *key, const yaml_node_t *value, const void *keys)
{
    struct suggestions nearest = {.typed = text_of(key)};

    for (const struct key *known = keys; known->name; known++) {
        suggestions_offer(&nearest, known->name);
        if (!streq(known->name, nearest.typed))
            continue;
        if (is_null(value))
            return 0;
        if (!known->read)
            return refuse(reader, key, "%s is not implemented, and is not ignored either; remove it", known->name);
        return known->read(reader, known->name, value, (char *)reader->config + known->offset);
    }
    return refuse(reader, key, "unknown key %.100s; %s%s%s", nearest.typed,
                  nearest.n ? "did you mean " : "check its spelling and indentation", nearest.n ? nearest.names[0] : "",
                  nearest.n ? "?" : "");
}

static int add_pair(struct reader *reader, struct web_pair *pair, const char *name, const char *value)
{
    *pair = (struct web_pair){strdup(name), strdup(value)};
    return pair->name && pair->value ? 0 : error_no_memory(reader->error);
}

static int read_header(struct reader *reader, const yaml_node_t *key, const yaml_node_t *value, const void *unused)
{
    static const char *const names[WEB_HEADERS_MAX] = {"X-Frame-Options", "X-Content-Type-Options",
                                                       "Content-Security-Policy", "Strict-Transport-Security",
                                                       "X-XSS-Protection"};
    static const char *const framings[] = {"deny", "sameorigin"}, *const sniffings[] = {"nosniff"};
    int index = choose(reader, "a header", key, names, ARRAY_SIZE(names));

    if (index < 0 || (index == 0 && choose(reader, names[0], value, framings, ARRAY_SIZE(framings)) < 0) ||
        (index == 1 && choose(reader, names[1], value, sniffings, ARRAY_SIZE(sniffings)) < 0))
        return -EINVAL;
    if (!text_of(value) || !*text_of(value) || strpbrk(text_of(value), "\r\n"))
        return refuse(reader, value, "%s takes one line of text", names[index]);
    return add_pair(reader, &reader->config->headers[reader->config->n_headers++], names[index], text_of(value));
}

/* $2y$10$ and 53 more characters. libcrypt would take DES and MD5 hashes as gladly. */
static bool is_bcrypt(const char *hash)
{
    static const char alphabet[] = "./ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
    char *end;

    if (!hash || strlen(hash) != 60 || !skip_prefix(hash, "$2") || !strchr("aby", hash[2]) || hash[3] != '$')
        return false;

    long cost = strtol(hash + 4, &end, 10);
    return cost >= 4 && cost <= BCRYPT_COST_MAX && end == hash + 6 && *end == '$' && strspn(end + 1, alphabet) == 53;
}

static int read_user(struct reader *reader, const yaml_node_t *key, const yaml_node_t *value, const void *unused)
{
    if (reader->config->n_users == WEB_USERS_MAX)
        return refuse(reader, key, "there may be at most %d users", WEB_USERS_MAX);
    if (strchr(text_of(key), ':'))
        return refuse(reader, key, "the user %.100s could never log in; remove the colon", text_of(key));
    if (!is_bcrypt(text_of(value)))
        return refuse(reader, value, "%.100s needs a bcrypt hash of cost 4 to %d; make one with htpasswd -nB",
                      text_of(key), BCRYPT_COST_MAX);
    return add_pair(reader, &reader->config->users[reader->config->n_users++], text_of(key), text_of(value));
}

static int read_headers(struct reader *reader, const char *name, const yaml_node_t *value, void *field)
{
    return read_mapping(reader, name, value, read_header, NULL);
}

static int read_users(struct reader *reader, const char *name, const yaml_node_t *value, void *field)
{
    return read_mapping(reader, name, value, read_user, NULL);
}

#define AT(field) offsetof(struct web_config, field)

static int check_tls(struct reader *reader, const yaml_node_t *section)
{
    const struct web_config *config = reader->config;
    bool has_cert = pem_source_is_set(&config->cert), has_ca = pem_source_is_set(&config->client_ca);
    const char *fault = NULL;

    if ((config->cert.text && config->cert.file) || (config->key.text && config->key.file) ||
        (config->client_ca.text && config->client_ca.file))
        fault = "has both a text and a _file key for one thing; keep one";
    else if (has_cert != pem_source_is_set(&config->key) || (!has_cert && (has_ca || reader->tls_setting)))
        fault = "needs both cert_file and key_file";
    else if (has_ca && config->client_auth == CLIENT_AUTH_NONE)
        fault = "has a client CA that nothing uses; add client_auth_type: RequireAndVerifyClientCert";
    else if (!has_ca && config->client_auth >= CLIENT_AUTH_VERIFY_IF_GIVEN)
        fault = "has no CA to verify clients by; add client_ca_file";
    else if (config->n_sans > 0 && config->client_auth < CLIENT_AUTH_VERIFY_IF_GIVEN)
        fault = "would trust client_allowed_sans in unverified certificates; add client_auth_type: "
                "RequireAndVerifyClientCert";
    else if (config->min_version > config->max_version)
        fault = "has a min_version above its max_version";
    return fault ? refuse(reader, section, "tls_server_config %s", fault) : 0;
}

static int read_tls(struct reader *reader, const char *name, const yaml_node_t *value, void *field)
{
    static const struct key keys[] = {
        {"cert", read_text, AT(cert.text)},
        {"cert_file", read_text, AT(cert.file)},
        {"key", read_text, AT(key.text)},
        {"key_file", read_text, AT(key.file)},
        {"client_ca", read_text, AT(client_ca.text)},
        {"client_ca_file", read_text, AT(client_ca.file)},
        {"client_auth_type", read_client_auth, AT(client_auth)},
        {"client_allowed_sans", read_sans},
        {"min_version", read_version, AT(min_version)},
        {"max_version", read_version, AT(max_version)},
        {"prefer_server_cipher_suites", read_unused_switch},
        {"cipher_suites"},
        {"curve_preferences"},
        {0},
    };
    int r = read_mapping(reader, name, value, read_known_key, keys);

    return r < 0 ? r : check_tls(reader, value);
}

static int read_http(struct reader *reader, const char *name, const yaml_node_t *value, void *field)
{
    static const struct key keys[] = {{"http2", read_unused_switch}, {"headers", read_headers}, {0}};

    return read_mapping(reader, name, value, read_known_key, keys);
}

static int refuse_syntax(const yaml_parser_t *parser, struct error *error)
{
    return error_set(error, -EINVAL, "line %zu: %s; write it as YAML in UTF-8", parser->problem_mark.line + 1,
                     parser->problem ? parser->problem : "out of memory");
}

/* libyaml's time grows with the square of the depth of brackets. */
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

static int read_document(yaml_parser_t *parser, struct reader *reader, bool is_first)
{
    static const struct key keys[] = {{"tls_server_config", read_tls},
                                      {"http_server_config", read_http},
                                      {"basic_auth_users", read_users},
                                      {"rate_limit"},
                                      {0}};
    int r = 0;

    if (!yaml_parser_load(parser, &reader->document))
        return refuse_syntax(parser, reader->error);

    const yaml_node_t *root = yaml_document_get_root_node(&reader->document);
    bool at_end = !root;
    if (root && !is_null(root))
        r = is_first ? read_mapping(reader, "the file", root, read_known_key, keys)
                     : refuse(reader, root, "%s; remove the --- above it", "this would be ignored");
    yaml_document_delete(&reader->document);
    return r < 0 ? r : !at_end;
}

int web_config_parse(const char *text, size_t len, struct web_config *config, struct error *error)
{
    struct reader reader = {.config = config, .error = error};
    yaml_parser_t parser;

    *config = (struct web_config){.max_version = TLS_1_3};
    int r = check_depth(text, len, error);
    if (r < 0)
        return r;
    if (!yaml_parser_initialize(&parser))
        return error_no_memory(error);
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, len);
    r = read_document(&parser, &reader, true);
    while (r > 0)
        r = read_document(&parser, &reader, false);
    yaml_parser_delete(&parser);
    return r;
}

static void free_pairs(struct web_pair *pairs, size_t n)
{
    for (size_t i = 0; i < n; i++) {
        free(pairs[i].name);
        free(pairs[i].value);
    }
}

void web_config_free(struct web_config *config)
{
    const struct pem_source sources[] = {config->cert, config->key, config->client_ca};

    for (size_t i = 0; i < ARRAY_SIZE(sources); i++) {
        free(sources[i].text);
        free(sources[i].file);
    }
    for (size_t i = 0; i < config->n_sans; i++)
        free(config->sans[i]);
    free_pairs(config->headers, config->n_headers);
    free_pairs(config->users, config->n_users);
    *config = (struct web_config){0};
}
