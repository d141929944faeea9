/* SPDX-License-Identifier: MIT */
/* Parses --web.config.file, which has the format that Prometheus' own exporters use for TLS and passwords. */
#pragma once

#include "exporter/base/error.h"
#include "metrics/buf.h"

#define WEB_FILE_MAX (1 << 20) /* the size limit of that file, and of each file that it names */
#define WEB_USERS_MAX 256
#define WEB_SANS_MAX 256
#define WEB_HEADERS_MAX 5

enum client_auth {
    CLIENT_AUTH_NONE,
    CLIENT_AUTH_REQUEST,
    CLIENT_AUTH_REQUIRE_ANY,
    CLIENT_AUTH_VERIFY_IF_GIVEN,
    CLIENT_AUTH_REQUIRE_AND_VERIFY,
};

enum tls_version {
    TLS_1_2,
    TLS_1_3,
};

/* Either the text itself or a file's name. Both are NULL where it is absent. */
struct pem_source {
    char *text, *file;
};

struct web_pair {
    char *name, *value;
};

/* It owns its strings. */
struct web_config {
    struct pem_source cert, key, client_ca;
    enum client_auth client_auth;
    enum tls_version min_version, max_version;
    size_t n_sans, n_headers, n_users;
    char *sans[WEB_SANS_MAX];
    struct web_pair headers[WEB_HEADERS_MAX];
    struct web_pair users[WEB_USERS_MAX]; /* the value is a bcrypt hash */
};

static inline bool pem_source_is_set(const struct pem_source *source)
{
    return source->text || source->file;
}

/* Returns -EINVAL with a message that gives the line and the fix. Free the config after a failure too. */
int web_config_parse(const char *text, size_t len, struct web_config *config, struct error *error);
void web_config_free(struct web_config *config);
