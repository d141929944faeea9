/* SPDX-License-Identifier: MIT */
#include "exporter/http/web/config.h"

#include <strings.h>

#include "exporter/base/util.h"
#include "exporter/http/web/reader.h"

#define BCRYPT_COST_MAX 16

/* Whether a setting has been read that makes sense only with a certificate. */
static bool *needs_certificate(const struct reader *reader)
{
    return reader->context;
}

/*
 * Checks a boolean and then ignores it. That is safe for the two keys that use this: Go's server also ignores
 * prefer_server_cipher_suites, and a client that is not offered HTTP/2 falls back to HTTP/1.1.
 */
static int read_unused_switch(struct reader *reader, const char *name, const yaml_node_t *value, void *field)
{
    static const char *const words[] = {"true", "false", "yes", "no", "on", "off", "y", "n"};

    for (size_t i = 0; node_text(value) && i < ARRAY_SIZE(words); i++)
        if (strcasecmp(node_text(value), words[i]) == 0)
            return 0;
    return reader_refuse(reader, value, "%s must be true or false", name);
}

static int read_client_auth(struct reader *reader, const char *name, const yaml_node_t *value, void *field)
{
    static const char *const words[] = {"NoClientCert",
                                        "RequestClientCert",
                                        "RequireAnyClientCert",
                                        "VerifyClientCertIfGiven",
                                        "RequireAndVerifyClientCert",
                                        "RequireClientCert"};
    int index = node_text(value) && !*node_text(value) ? CLIENT_AUTH_NONE
                                                       : reader_choose(reader, name, value, words, ARRAY_SIZE(words));

    if (index < 0)
        return index;
    *(enum client_auth *)field =
        index > CLIENT_AUTH_REQUIRE_AND_VERIFY ? CLIENT_AUTH_REQUIRE_ANY : (enum client_auth)index;
    *needs_certificate(reader) |= index != CLIENT_AUTH_NONE;
    return 0;
}

static int read_version(struct reader *reader, const char *name, const yaml_node_t *value, void *field)
{
    static const char *const words[] = {[TLS_1_2] = "TLS12", [TLS_1_3] = "TLS13"};
    int index = reader_choose(reader, name, value, words, ARRAY_SIZE(words));

    if (index < 0)
        return index;
    *(enum tls_version *)field = (enum tls_version)index;
    *needs_certificate(reader) = true;
    return 0;
}

static int read_sans(struct reader *reader, const char *name, const yaml_node_t *value, void *field)
{
    struct web_config *config = reader->output;

    if (value->type != YAML_SEQUENCE_NODE || value->data.sequence.items.start == value->data.sequence.items.top)
        return reader_refuse(reader, value, "%s takes a list of at least one name", name);
    *needs_certificate(reader) = true;
    for (const yaml_node_item_t *item = value->data.sequence.items.start; item < value->data.sequence.items.top;
         item++) {
        const yaml_node_t *node = yaml_document_get_node(&reader->document, *item);

        if (config->n_sans == WEB_SANS_MAX)
            return reader_refuse(reader, node, "%s takes at most %d names", name, WEB_SANS_MAX);

        int r = reader_text(reader, name, node, &config->sans[config->n_sans]);
        if (r < 0 || !config->sans[config->n_sans])
            return r < 0 ? r : reader_refuse(reader, node, "%s holds an empty name; remove it", name);
        config->n_sans++;
    }
    return 0;
}

static int add_pair(struct reader *reader, struct web_pair *pair, const char *name, const char *value)
{
    *pair = (struct web_pair){strdup(name), strdup(value)};
    return pair->name && pair->value ? 0 : error_no_memory(reader->error);
}

static int read_header(struct reader *reader, const yaml_node_t *key, const yaml_node_t *value, const void *unused)
{
    struct web_config *config = reader->output;
    static const char *const names[WEB_HEADERS_MAX] = {"X-Frame-Options", "X-Content-Type-Options",
                                                       "Content-Security-Policy", "Strict-Transport-Security",
                                                       "X-XSS-Protection"};
    static const char *const framings[] = {"deny", "sameorigin"}, *const sniffings[] = {"nosniff"};
    int index = reader_choose(reader, "a header", key, names, ARRAY_SIZE(names));

    if (index < 0 || (index == 0 && reader_choose(reader, names[0], value, framings, ARRAY_SIZE(framings)) < 0) ||
        (index == 1 && reader_choose(reader, names[1], value, sniffings, ARRAY_SIZE(sniffings)) < 0))
        return -EINVAL;
    if (!node_text(value) || !*node_text(value) || strpbrk(node_text(value), "\r\n"))
        return reader_refuse(reader, value, "%s takes one line of text", names[index]);
    return add_pair(reader, &config->headers[config->n_headers++], names[index], node_text(value));
}

/* A bcrypt hash is a prefix such as $2y$10$ and 53 more characters. libcrypt alone would also accept DES and MD5. */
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
    struct web_config *config = reader->output;

    if (config->n_users == WEB_USERS_MAX)
        return reader_refuse(reader, key, "there may be at most %d users", WEB_USERS_MAX);
    if (strchr(node_text(key), ':'))
        return reader_refuse(reader, key, "the user %.100s could never log in; remove the colon", node_text(key));
    if (!is_bcrypt(node_text(value)))
        return reader_refuse(reader, value, "%.100s needs a bcrypt hash of cost 4 to %d; make one with htpasswd -nB",
                             node_text(key), BCRYPT_COST_MAX);
    return add_pair(reader, &config->users[config->n_users++], node_text(key), node_text(value));
}

static int read_headers(struct reader *reader, const char *name, const yaml_node_t *value, void *field)
{
    return reader_mapping(reader, name, value, read_header, NULL);
}

static int read_users(struct reader *reader, const char *name, const yaml_node_t *value, void *field)
{
    return reader_mapping(reader, name, value, read_user, NULL);
}

#define AT(field) offsetof(struct web_config, field)

static int check_tls(struct reader *reader, const yaml_node_t *section)
{
    const struct web_config *config = reader->output;
    bool has_cert = pem_source_is_set(&config->cert), has_ca = pem_source_is_set(&config->client_ca);
    const char *fault = NULL;

    if ((config->cert.text && config->cert.file) || (config->key.text && config->key.file) ||
        (config->client_ca.text && config->client_ca.file))
        fault = "has both a text and a _file key for one thing; keep one";
    else if (has_cert != pem_source_is_set(&config->key) || (!has_cert && (has_ca || *needs_certificate(reader))))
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
    return fault ? reader_refuse(reader, section, "tls_server_config %s", fault) : 0;
}

static int read_tls(struct reader *reader, const char *name, const yaml_node_t *value, void *field)
{
    static const struct key keys[] = {
        {"cert", reader_text, AT(cert.text)},
        {"cert_file", reader_text, AT(cert.file)},
        {"key", reader_text, AT(key.text)},
        {"key_file", reader_text, AT(key.file)},
        {"client_ca", reader_text, AT(client_ca.text)},
        {"client_ca_file", reader_text, AT(client_ca.file)},
        {"client_auth_type", read_client_auth, AT(client_auth)},
        {"client_allowed_sans", read_sans},
        {"min_version", read_version, AT(min_version)},
        {"max_version", read_version, AT(max_version)},
        {"prefer_server_cipher_suites", read_unused_switch},
        {"cipher_suites"},
        {"curve_preferences"},
        {0},
    };
    int r = reader_keys(reader, name, value, keys);

    return r < 0 ? r : check_tls(reader, value);
}

static int read_http(struct reader *reader, const char *name, const yaml_node_t *value, void *field)
{
    static const struct key keys[] = {{"http2", read_unused_switch}, {"headers", read_headers}, {0}};

    return reader_keys(reader, name, value, keys);
}

int web_config_parse(const char *text, size_t len, struct web_config *config, struct error *error)
{
    static const struct key keys[] = {{"tls_server_config", read_tls},
                                      {"http_server_config", read_http},
                                      {"basic_auth_users", read_users},
                                      {"rate_limit"},
                                      {0}};
    struct reader reader = {.output = config, .context = &(bool){false}, .error = error};

    *config = (struct web_config){.max_version = TLS_1_3};
    return reader_parse(&reader, text, len, keys);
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
