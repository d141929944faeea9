/* SPDX-License-Identifier: MIT */
/* In place of web.c, for a build without GnuTLS, libxcrypt and libyaml. */
#include "exporter/http/web/web.h"

int web_open(const char *path, struct web **ret, struct error *error)
{
    return path ? error_set(error, -EINVAL, "this build has no --web.config.file; build with -Dweb_config=enabled") : 0;
}

void web_close(struct web *web)
{
}

void web_reload(struct web *web)
{
}

void web_forget_complaint(struct web *web)
{
}

bool web_uses_tls(const struct web *web)
{
    return false;
}

struct web_rules *web_hold(struct web *web)
{
    return NULL;
}

void web_release(struct web_rules *rules)
{
}

bool web_secure(const struct web_rules *rules, void *session)
{
    return false;
}

unsigned web_authorize(struct web_rules *rules, const char *authorization)
{
    return 200;
}

size_t web_headers(const struct web_rules *rules, const struct web_pair **ret)
{
    *ret = NULL;
    return 0;
}
