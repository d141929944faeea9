/* SPDX-License-Identifier: MIT */
#pragma once

#include <gnutls/gnutls.h>

#include "exporter/http/web/config.h"

/* All zeros is empty. */
struct tls {
    const struct web_config *config;
    gnutls_certificate_credentials_t credentials;
    gnutls_priority_t priority;
};

/* The three are PEM text; `client_ca` may be empty. Free it after a failure too. */
int tls_init(struct tls *tls, const struct web_config *config, const struct buf *cert, const struct buf *key,
             const struct buf *client_ca, struct error *error);
void tls_free(struct tls *tls);

/* Before the handshake. `tls` must outlive the session. Returns false if the session may not go on. */
bool tls_secure(const struct tls *tls, gnutls_session_t session);
