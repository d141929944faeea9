/* SPDX-License-Identifier: MIT */
#include "exporter/http/web/web.h"

#include <limits.h>
#include <sys/stat.h>

#include "exporter/base/file.h"
#include "exporter/base/log.h"
#include "exporter/base/source.h"
#include "exporter/base/util.h"
#include "exporter/http/web/auth.h"
#include "exporter/http/web/tls.h"

enum {
    TEXT_CONFIG,
    TEXT_CERT,
    TEXT_KEY,
    TEXT_CLIENT_CA,
    N_TEXTS,
};

struct web_rules {
    unsigned n_holders;
    struct buf texts[N_TEXTS]; /* to see whether anything has changed */
    struct web_config config;
    struct tls tls;
    struct auth auth;
};

struct web {
    const char *path;
    bool uses_tls;
    pthread_mutex_t lock; /* for `rules` */
    struct web_rules *rules;
    struct source source;
    struct error complaint; /* the last one logged; the source's job */
    bool forgets_complaint;
};

void web_release(struct web_rules *rules)
{
    if (!rules || __atomic_sub_fetch(&rules->n_holders, 1, __ATOMIC_ACQ_REL) > 0)
        return;
    tls_free(&rules->tls);
    web_config_free(&rules->config);
    for (size_t i = 0; i < N_TEXTS; i++)
        buf_free(&rules->texts[i]);
    free(rules);
}

static int read_file(const char *path, struct buf *text, struct error *error)
{
    struct stat status;

    /* A pipe would never end, and could not be read again. */
    if (stat(path, &status) == 0 && (!S_ISREG(status.st_mode) || status.st_size > WEB_FILE_MAX))
        return error_set(error, -EINVAL, "%.300s is not a plain file of at most %d bytes", path, WEB_FILE_MAX);

    int r = file_read(text, "%s", path);
    if (r < 0)
        return error_set(error, -EINVAL, "cannot read %.300s: %s; %s", path, strerror(-r),
                         r == -EACCES ? "let --user read it, or restart after a change" : "check the path");
    return 0;
}

/* A relative path starts from the configuration file's directory. */
static int read_pem(const char *config_path, const struct pem_source *source, struct buf *text, struct error *error)
{
    const char *slash = strrchr(config_path, '/');
    char path[2 * PATH_MAX];

    if (!source->file) {
        buf_puts(text, source->text ? source->text : "");
        return 0;
    }
    snprintf(path, sizeof(path), "%.*s%s", slash && source->file[0] != '/' ? (int)(slash + 1 - config_path) : 0,
             config_path, source->file);
    return read_file(path, text, error);
}

static int read_all(const char *path, struct web_rules *rules, struct error *error)
{
    const struct web_config *config = &rules->config;
    const struct pem_source *sources[N_TEXTS] = {NULL, &config->cert, &config->key, &config->client_ca};
    int r = read_file(path, &rules->texts[TEXT_CONFIG], error);

    if (r == 0)
        r = web_config_parse(rules->texts[TEXT_CONFIG].data, rules->texts[TEXT_CONFIG].len, &rules->config, error);
    for (size_t i = TEXT_CERT; r == 0 && i < N_TEXTS; i++)
        r = read_pem(path, sources[i], &rules->texts[i], error);
    return r;
}

static bool says_the_same(const struct web_rules *a, const struct web_rules *b)
{
    for (size_t i = 0; i < N_TEXTS; i++)
        if (a->texts[i].len != b->texts[i].len ||
            (a->texts[i].len > 0 && memcmp(a->texts[i].data, b->texts[i].data, a->texts[i].len) != 0))
            return false;
    return true;
}

/*
 * Refuses a reload that switches TLS on or off, or authentication off. A file that is being rewritten is empty or
 * truncated for a moment, and may still parse as valid.
 */
static int check_successor(const struct web_rules *old, const struct web_rules *new, struct error *error)
{
    if (pem_source_is_set(&old->config.cert) != pem_source_is_set(&new->config.cert))
        return error_set(error, -EINVAL, "TLS cannot be switched on or off while running; restart");
    if ((old->config.n_users > 0 && new->config.n_users == 0) || new->config.client_auth < old->config.client_auth ||
        (old->config.n_sans > 0 && new->config.n_sans == 0))
        return error_set(error, -EINVAL, "authentication cannot be switched off while running; restart");
    return 0;
}

/* Leaves *ret NULL where nothing has changed since `old`. */
static int load(const char *path, const struct web_rules *old, struct web_rules **ret, struct error *error)
{
    struct web_rules *rules = calloc(1, sizeof(*rules));
    struct error cause;

    if (!rules)
        return error_no_memory(error);
    rules->n_holders = 1;
    auth_init(&rules->auth, &rules->config);

    int r = read_all(path, rules, &cause);
    bool is_new = r == 0 && !(old && says_the_same(old, rules));
    if (is_new && old)
        r = check_successor(old, rules, &cause);
    if (is_new && r == 0 && pem_source_is_set(&rules->config.cert))
        r = tls_init(&rules->tls, &rules->config, &rules->texts[TEXT_CERT], &rules->texts[TEXT_KEY],
                     &rules->texts[TEXT_CLIENT_CA], &cause);
    if (r == 0 && is_new)
        *ret = rules;
    else
        web_release(rules);
    return r < 0 ? error_set(error, r, "%.200s: %.560s", path, cause.text) : 0;
}

static void reload(void *job)
{
    struct web *web = job;
    struct web_rules *rules = NULL;
    struct error error = {""};

    if (__atomic_exchange_n(&web->forgets_complaint, false, __ATOMIC_RELAXED))
        web->complaint = error;
    if (load(web->path, web->rules, &rules, &error) < 0 && !streq(error.text, web->complaint.text))
        log_warn("keeping the old web configuration", "err", error.text);
    web->complaint = error;
    if (!rules)
        return;

    auth_inherit(&rules->auth, &web->rules->auth);
    pthread_mutex_lock(&web->lock);
    struct web_rules *old = web->rules;
    web->rules = rules;
    pthread_mutex_unlock(&web->lock);
    web_release(old);
    log_info("reloaded the web configuration");
}

int web_open(const char *path, struct web **ret, struct error *error)
{
    struct web_rules *rules = NULL;
    int r = path ? load(path, NULL, &rules, error) : 0;

    if (!rules)
        return r;
    if (!pem_source_is_set(&rules->config.cert) && rules->config.n_users == 0)
        log_warn("the web configuration has no certificate and no user, so every page is open", "path", path);
    *ret = calloc(1, sizeof(**ret));
    if (!*ret) {
        web_release(rules);
        return error_no_memory(error);
    }
    **ret = (struct web){path, pem_source_is_set(&rules->config.cert), PTHREAD_MUTEX_INITIALIZER, rules};
    source_open(&(*ret)->source, "web_config", reload, *ret);
    return 0;
}

void web_close(struct web *web)
{
    if (!web)
        return;
    source_close(&web->source);
    web_release(web->rules);
    free(web);
}

void web_reload(struct web *web)
{
    if (web)
        source_run(&web->source);
}

void web_forget_complaint(struct web *web)
{
    if (web)
        __atomic_store_n(&web->forgets_complaint, true, __ATOMIC_RELAXED);
}

bool web_uses_tls(const struct web *web)
{
    return web && web->uses_tls;
}

struct web_rules *web_hold(struct web *web)
{
    if (!web)
        return NULL;
    pthread_mutex_lock(&web->lock);
    struct web_rules *rules = web->rules;
    __atomic_add_fetch(&rules->n_holders, 1, __ATOMIC_RELAXED);
    pthread_mutex_unlock(&web->lock);
    return rules;
}

bool web_secure(const struct web_rules *rules, void *session)
{
    return tls_secure(&rules->tls, session);
}

unsigned web_authorize(struct web_rules *rules, const char *authorization)
{
    return rules ? auth_check(&rules->auth, authorization) : 200;
}

size_t web_headers(const struct web_rules *rules, const struct web_pair **ret)
{
    *ret = rules ? rules->config.headers : NULL;
    return rules ? rules->config.n_headers : 0;
}
