/* SPDX-License-Identifier: MIT */
/* libmicrohttpd by itself accepts TLS 1.0, asks for client certificates without checking them, and cannot reload. */
#include "exporter/http/web/tls.h"

#include <arpa/inet.h>
#include <gnutls/x509.h>

#include "exporter/base/util.h"
#include "exporter/http/web/handshake.h"

#define PRIORITY \
    "NORMAL:-VERS-ALL%s%s:-KX-ALL:+ECDHE-ECDSA:+ECDHE-RSA:-CIPHER-ALL:+AES-256-GCM:+AES-128-GCM:+CHACHA20-POLY1305"

static gnutls_datum_t datum_of(const struct buf *buf)
{
    return (gnutls_datum_t){(unsigned char *)buf->data, (unsigned)buf->len};
}

int tls_init(struct tls *tls, const struct web_config *config, const struct buf *cert, const struct buf *key,
             const struct buf *client_ca, struct error *error)
{
    gnutls_datum_t cert_pem = datum_of(cert), key_pem = datum_of(key), ca_pem = datum_of(client_ca);
    char priority[sizeof(PRIORITY) + 32];

    tls->config = config;
    snprintf(priority, sizeof(priority), PRIORITY, config->max_version == TLS_1_3 ? ":+VERS-TLS1.3" : "",
             config->min_version == TLS_1_2 ? ":+VERS-TLS1.2" : "");
    int r = gnutls_priority_init(&tls->priority, priority, NULL);
    if (r == 0)
        r = gnutls_certificate_allocate_credentials(&tls->credentials);
    if (r == 0)
        r = gnutls_certificate_set_x509_key_mem(tls->credentials, &cert_pem, &key_pem, GNUTLS_X509_FMT_PEM);
    if (r < 0)
        return error_set(error, -EINVAL,
                         "cannot use the certificate and key (%s); give a matching pair in PEM, without a passphrase",
                         gnutls_strerror(r));
    handshake_check_certificate(&cert_pem);
    if (pem_source_is_set(&config->client_ca) &&
        gnutls_certificate_set_x509_trust_mem(tls->credentials, &ca_pem, GNUTLS_X509_FMT_PEM) <= 0)
        return error_set(error, -EINVAL, "the client CA holds no certificate; give one in PEM");
    return 0;
}

void tls_free(struct tls *tls)
{
    if (tls->credentials)
        gnutls_certificate_free_credentials(tls->credentials);
    if (tls->priority)
        gnutls_priority_deinit(tls->priority);
    *tls = (struct tls){0};
}

static bool is_allowed(const struct web_config *config, int type, const char *name, size_t len)
{
    char address[INET6_ADDRSTRLEN];

    if (type == GNUTLS_SAN_IPADDRESS && (len == 4 || len == 16)) {
        name = inet_ntop(len == 4 ? AF_INET : AF_INET6, name, address, sizeof(address));
        len = strlen(address);
    } else if (type != GNUTLS_SAN_DNSNAME && type != GNUTLS_SAN_RFC822NAME && type != GNUTLS_SAN_URI) {
        return false;
    }
    for (size_t i = 0; i < config->n_sans; i++)
        if (strlen(config->sans[i]) == len && memcmp(config->sans[i], name, len) == 0)
            return true;
    return false;
}

static bool has_allowed_name(const struct web_config *config, const gnutls_datum_t *der)
{
    gnutls_x509_crt_t certificate;
    bool allowed = false;

    if (gnutls_x509_crt_init(&certificate) < 0)
        return false;
    for (int i = 0, type = gnutls_x509_crt_import(certificate, der, GNUTLS_X509_FMT_DER);
         !allowed && (type >= 0 || type == GNUTLS_E_SHORT_MEMORY_BUFFER); i++) {
        char name[1024];
        size_t len = sizeof(name);

        type = gnutls_x509_crt_get_subject_alt_name(certificate, (unsigned)i, name, &len, NULL);
        allowed = type >= 0 && is_allowed(config, type, name, len);
    }
    gnutls_x509_crt_deinit(certificate);
    return allowed;
}

static int verify_client(gnutls_session_t session)
{
    const struct web_config *config = gnutls_db_get_ptr(session);
    gnutls_typed_vdata_st purpose = {GNUTLS_DT_KEY_PURPOSE_OID, (unsigned char *)GNUTLS_KP_TLS_WWW_CLIENT};
    unsigned n = 0, status = 0;
    const gnutls_datum_t *chain = gnutls_certificate_get_peers(session, &n);
    bool good;

    if (!chain || n == 0)
        good = config->client_auth == CLIENT_AUTH_VERIFY_IF_GIVEN && config->n_sans == 0;
    else
        good = gnutls_certificate_verify_peers(session, &purpose, 1, &status) == 0 && status == 0 &&
               (config->n_sans == 0 || has_allowed_name(config, chain));
    return good ? 0 : GNUTLS_E_CERTIFICATE_ERROR;
}

bool tls_secure(const struct tls *tls, gnutls_session_t session)
{
    enum client_auth auth = tls->config->client_auth;
    bool required =
        auth == CLIENT_AUTH_REQUIRE_ANY || auth == CLIENT_AUTH_REQUIRE_AND_VERIFY || tls->config->n_sans > 0;

    if (auth != CLIENT_AUTH_NONE)
        gnutls_certificate_server_set_request(session, required ? GNUTLS_CERT_REQUIRE : GNUTLS_CERT_REQUEST);
    if (auth >= CLIENT_AUTH_VERIFY_IF_GIVEN) {
        /* libmicrohttpd uses the session's user pointer. It has no session cache, so the cache's pointer is free. */
        gnutls_db_set_ptr(session, (void *)tls->config);
        gnutls_session_set_verify_function(session, verify_client);
    }
    return gnutls_priority_set(session, tls->priority) == 0 &&
           gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, tls->credentials) == 0;
}
