/* SPDX-License-Identifier: MIT */
/* Loads --web.config.file, reloads it when it changes, and applies it to connections and requests. */
#pragma once

#include "exporter/http/web/config.h"

/* Every function accepts NULL, which stands for no file. Any thread may use it. */
struct web;

/* One version of the file and of the files that it names. It is reference-counted, so it can outlive a reload. */
struct web_rules;

/* Returns -EINVAL for a bad file. */
int web_open(const char *path, struct web **ret, struct error *error);
void web_close(struct web *web);

/* Reads the files again. Only one thread may call it. If they are broken, it logs that and keeps the old rules. */
void web_reload(struct web *web);

/* A problem is logged only once. This makes the next reload log it again, for someone who has asked for a reload. */
void web_forget_complaint(struct web *web);

bool web_uses_tls(const struct web *web);

/* Takes a reference to the current rules. */
struct web_rules *web_hold(struct web *web);
void web_release(struct web_rules *rules);

/* Sets up a GnuTLS session. Hold the rules for as long as it lives. Returns false if it must be closed. */
bool web_secure(const struct web_rules *rules, void *session);

/* Returns an HTTP status, as auth_check does. */
unsigned web_authorize(struct web_rules *rules, const char *authorization);

/* Points *ret at the configured response headers, and returns their number. */
size_t web_headers(const struct web_rules *rules, const struct web_pair **ret);
