/* SPDX-License-Identifier: MIT */
/* Sets up GnuTLS sessions: versions, ciphers, the server's certificate and the checks on a client's. */
#pragma once

#include <gnutls/gnutls.h>

#include "exporter/http/web/config.h"

/* All zeros is empty. */
struct tls {
    const struct web_config *config;
    gnutls_certificate_credentials_t credentials;
    gnutls_priority_t priority;
};

/* The three buffers hold PEM text, and `client_ca` may be empty. Call tls_free after a failure too. */
int tls_init(struct tls *tls, const struct web_config *config, const struct buf *cert, const struct buf *key,
             const struct buf *client_ca, struct error *error);
void tls_free(struct tls *tls);

/* Call before the handshake. `tls` must outlive the session. Returns false if the session must be closed. */
bool tls_secure(const struct tls *tls, gnutls_session_t session);
