/* SPDX-License-Identifier: MIT */
/* HTTP basic authentication against bcrypt hashes. */
#pragma once

#include <pthread.h>

#include "exporter/http/web/config.h"

#define AUTH_DIGEST_BYTES 32

/* bcrypt is slow on purpose, so a digest of each user's last correct password is cached in `accepted`. */
struct auth {
    const struct web_config *config;
    pthread_mutex_t cache_lock, bcrypt_lock;
    unsigned n_waiting;
    unsigned char accepted[WEB_USERS_MAX][AUTH_DIGEST_BYTES];
};

void auth_init(struct auth *auth, const struct web_config *config);

/* Copies the cached digests whose hash is unchanged, so that after a reload scrapers need not queue for bcrypt. */
void auth_inherit(struct auth *auth, struct auth *old);

/* `header` is the Authorization header, or NULL. Returns 200, 401, or 429 while too many checks are waiting. */
unsigned auth_check(struct auth *auth, const char *header);
