/* SPDX-License-Identifier: MIT */
/* Logs why TLS handshakes fail, each reason at most once a minute, and tells the client with an alert. */
#pragma once

#include <gnutls/gnutls.h>

/* Warns of a certificate with which no handshake can succeed. */
void handshake_check_certificate(const gnutls_datum_t *pem);
