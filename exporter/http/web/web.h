/* SPDX-License-Identifier: MIT */
#pragma once

#include "exporter/http/web/config.h"

/* --web.config.file, kept current. NULL stands for no file in every call. Any thread may use it. */
struct web;

/* What the file and those that it names said at one time. */
struct web_rules;

/* Returns -EINVAL for a bad file. */
int web_open(const char *path, struct web **ret, struct error *error);
void web_close(struct web *web);

/* Reads the files again, from one thread. Broken ones are logged, and leave the old rules in force. */
void web_reload(struct web *web);

bool web_uses_tls(const struct web *web);

struct web_rules *web_hold(struct web *web);
void web_release(struct web_rules *rules);

/* Hold the rules for as long as the GnuTLS session lives. Returns false if it may not go on. */
bool web_secure(const struct web_rules *rules, void *session);

/* As auth_check. */
unsigned web_authorize(struct web_rules *rules, const char *authorization);

/* Returns how many there are. */
size_t web_headers(const struct web_rules *rules, const struct web_pair **ret);
