/* SPDX-License-Identifier: MIT */
#pragma once

#include <pthread.h>

#include "exporter/http/web/config.h"

#define AUTH_DIGEST_BYTES 32

/* Basic authentication. bcrypt is slow on purpose, so each user's last good password is remembered, as a digest. */
struct auth {
    const struct web_config *config;
    pthread_mutex_t cache_lock, bcrypt_lock;
    unsigned n_waiting;
    unsigned char accepted[WEB_USERS_MAX][AUTH_DIGEST_BYTES];
};

void auth_init(struct auth *auth, const struct web_config *config);

/* Keeps the passwords that are still good, so that a reload does not send scrapers to the back of the queue. */
void auth_inherit(struct auth *auth, struct auth *old);

/* `header` is the Authorization header, or NULL. Returns 200, 401, or 429 while too many checks are waiting. */
unsigned auth_check(struct auth *auth, const char *header);
