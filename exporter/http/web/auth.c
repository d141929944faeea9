/* SPDX-License-Identifier: MIT */
#include "exporter/http/web/auth.h"

#include <crypt.h>
#include <gnutls/crypto.h>
#include <gnutls/gnutls.h>
#include <strings.h>

#include "exporter/base/util.h"

#define WAITING_MAX 8

void auth_init(struct auth *auth, const struct web_config *config)
{
    auth->config = config;
    pthread_mutex_init(&auth->cache_lock, NULL);
    pthread_mutex_init(&auth->bcrypt_lock, NULL);
}

void auth_inherit(struct auth *auth, struct auth *old)
{
    pthread_mutex_lock(&old->cache_lock);
    for (size_t user = 0; user < auth->config->n_users; user++)
        for (size_t earlier = 0; earlier < old->config->n_users; earlier++)
            if (streq(auth->config->users[user].value, old->config->users[earlier].value))
                memcpy(auth->accepted[user], old->accepted[earlier], AUTH_DIGEST_BYTES);
    pthread_mutex_unlock(&old->cache_lock);
}

/* Leaves USER:PASSWORD in `ret`. */
static bool decode(const char *header, char *ret, size_t size)
{
    if (!header || strncasecmp(header, "Basic ", strlen("Basic ")) != 0)
        return false;

    const char *text = header + strlen("Basic") + strspn(header + strlen("Basic"), " ");
    gnutls_datum_t encoded = {(unsigned char *)text, (unsigned)strlen(text)}, plain;
    if (gnutls_base64_decode2(&encoded, &plain) < 0)
        return false;

    bool fits = plain.size > 0 && plain.size < size && !memchr(plain.data, '\0', plain.size);
    if (fits) {
        memcpy(ret, plain.data, plain.size);
        ret[plain.size] = '\0';
    }
    gnutls_free(plain.data);
    return fits && strchr(ret, ':');
}

/* Only one check runs at a time, so that password guessing can use one CPU at most. */
static unsigned run_bcrypt(struct auth *auth, const char *password, const char *hash)
{
    unsigned status = 429;

    if (__atomic_add_fetch(&auth->n_waiting, 1, __ATOMIC_RELAXED) <= WAITING_MAX) {
        struct crypt_data work = {0};

        pthread_mutex_lock(&auth->bcrypt_lock);
        const char *result = crypt_r(password, hash, &work);
        pthread_mutex_unlock(&auth->bcrypt_lock);
        status = result && strlen(result) == strlen(hash) && gnutls_memcmp(result, hash, strlen(hash)) == 0 ? 200 : 401;
    }
    __atomic_sub_fetch(&auth->n_waiting, 1, __ATOMIC_RELAXED);
    return status;
}

static unsigned check_password(struct auth *auth, size_t user, const char *password)
{
    const char *hash = auth->config->users[user].value;
    unsigned char digest[AUTH_DIGEST_BYTES];

    if (gnutls_hmac_fast(GNUTLS_MAC_SHA256, hash, strlen(hash), password, strlen(password), digest) < 0)
        return 401;
    pthread_mutex_lock(&auth->cache_lock);
    bool known = gnutls_memcmp(digest, auth->accepted[user], sizeof(digest)) == 0;
    pthread_mutex_unlock(&auth->cache_lock);

    unsigned status = known ? 200 : run_bcrypt(auth, password, hash);
    if (status == 200 && !known) {
        pthread_mutex_lock(&auth->cache_lock);
        memcpy(auth->accepted[user], digest, sizeof(digest));
        pthread_mutex_unlock(&auth->cache_lock);
    }
    return status;
}

unsigned auth_check(struct auth *auth, const char *header)
{
    const struct web_config *config = auth->config;
    char name[512];

    if (config->n_users == 0)
        return 200;
    if (!decode(header, name, sizeof(name)))
        return 401;

    char *password = strchr(name, ':');
    *password++ = '\0';
    for (size_t user = 0; user < config->n_users; user++)
        if (streq(config->users[user].name, name))
            return check_password(auth, user, password);
    /* Run bcrypt for an unknown user too, so that the response time does not reveal which users exist. */
    return run_bcrypt(auth, password, config->users[0].value) == 429 ? 429 : 401;
}
