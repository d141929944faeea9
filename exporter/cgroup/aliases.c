/* SPDX-License-Identifier: MIT */
#include "exporter/cgroup/aliases.h"

#include <ctype.h>

#include "exporter/base/file.h"
#include "exporter/base/log.h"
#include "exporter/base/util.h"
#include "exporter/cgroup/layout.h"
#include "metrics/text.h"

#define FILE_BYTES_MAX (4 << 20)
#define NAME_BYTES_MAX 255
#define BLANKS " \t"
#define BOM "\xef\xbb\xbf"

struct alias {
    const char *key; /* a path within the hierarchy, or a short id */
    const char *name;
    unsigned line;
};

static int compare_keys(const void *a, const void *b)
{
    return strcmp(((const struct alias *)a)->key, ((const struct alias *)b)->key);
}

static char *skip_mount_point(char *path)
{
    static const char *const usual[] = {"/sys/fs/cgroup/unified/", "/sys/fs/cgroup/cpu,cpuacct/", "/sys/fs/cgroup/cpu/",
                                        "/sys/fs/cgroup/"};

    for (size_t i = 0; i < ARRAY_SIZE(usual); i++)
        if (skip_prefix(path, usual[i]))
            return path + strlen(usual[i]) - 1;
    return path;
}

/* Returns the key in the form in which it is looked up, or NULL if it is neither a path nor an id. */
static char *normalize_key(char *key)
{
    size_t len = strlen(key);

    if (key[0] == '/') {
        while (len > 1 && key[len - 1] == '/')
            key[--len] = '\0';
        return skip_mount_point(key);
    }
    if (len < SHORT_ID_LEN || len > 64 || strspn(key, "0123456789abcdefABCDEF") != len)
        return NULL;
    key[SHORT_ID_LEN] = '\0';
    for (char *digit = key; *digit; digit++)
        *digit = (char)tolower((unsigned char)*digit);
    return key;
}

/* Joins the words before any comment with single spaces, in place. */
static void tidy_line(char *line)
{
    char *end = line, *rest;

    for (char *word = strtok_r(line, BLANKS, &rest); word && *word != '#'; word = strtok_r(NULL, BLANKS, &rest)) {
        size_t len = strlen(word);

        if (end > line)
            *end++ = ' ';
        memmove(end, word, len);
        end += len;
    }
    *end = '\0';
}

static int parse_line(struct alias_table *table, char *line, unsigned number, struct error *error)
{
    AUTO_BUF clean = {0};

    /* Files that were joined with cat have a byte order mark on later lines too. */
    line += skip_prefix(line, BOM) ? strlen(BOM) : 0;
    tidy_line(line);
    if (!*line)
        return 0;
    text_put_clean(&clean, line);
    if (!streq(buf_string(&clean), line))
        return error_set(error, -EINVAL, "line %u is not printable UTF-8 text; save the file as UTF-8", number);
    if (strstr(line, "\xc2\xa0"))
        return error_set(error, -EINVAL, "line %u has a no-break space; use a plain space or a tab", number);

    char *name = strchr(line, ' ');
    if (!name)
        return error_set(error, -EINVAL, "line %u has no name; write CONTAINER_ID_OR_PATH, a space, and NAME", number);
    *name++ = '\0';
    if (strlen(name) > NAME_BYTES_MAX)
        return error_set(error, -EINVAL, "line %u has a name of more than %d bytes; shorten it", number,
                         NAME_BYTES_MAX);

    struct alias alias = {normalize_key(line), name, number};
    if (!alias.key)
        return error_set(error, -EINVAL,
                         "line %u starts with '%.100s'; give a cgroup's path, or a container id of 12 to 64 hex digits",
                         number, line);
    buf_put(&table->entries, &alias, sizeof(alias));
    return table->entries.error ? error_no_memory(error) : 0;
}

static int sort_entries(struct alias_table *table, struct error *error)
{
    struct alias *all = (struct alias *)table->entries.data;
    size_t n = table->entries.len / sizeof(*all);

    if (n > 0)
        qsort(all, n, sizeof(*all), compare_keys);
    for (size_t i = 1; i < n; i++)
        if (streq(all[i - 1].key, all[i].key) && !streq(all[i - 1].name, all[i].name))
            return error_set(error, -EINVAL, "line %u and line %u give '%.200s' different names; remove one",
                             all[i - 1].line, all[i].line, all[i].key);
    return 0;
}

int alias_table_parse(struct alias_table *table, struct error *error)
{
    char *line = table->text.data, *text_end = line + table->text.len;

    for (unsigned number = 1; line < text_end; number++) {
        char *end = line + strcspn(line, "\r\n");
        char *next = end + (skip_prefix(end, "\r\n") ? 2 : *end != '\0');

        if (*end == '\0' && end < text_end)
            return error_set(error, -EINVAL, "line %u has a NUL byte, as UTF-16 does; save the file as UTF-8", number);
        *end = '\0';
        int r = parse_line(table, line, number, error);
        if (r < 0)
            return r;
        line = next;
    }
    return sort_entries(table, error);
}

void alias_table_free(struct alias_table *table)
{
    buf_free(&table->text);
    buf_free(&table->entries);
}

static struct stat status_of(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 ? status : (struct stat){0};
}

static bool is_same(const struct stat *a, const struct stat *b)
{
    return a->st_ino == b->st_ino && a->st_size == b->st_size && a->st_ctim.tv_sec == b->st_ctim.tv_sec &&
           a->st_ctim.tv_nsec == b->st_ctim.tv_nsec;
}

static int read_table(struct aliases_job *job, struct error *error)
{
    if (job->read.st_mode != 0 && (!S_ISREG(job->read.st_mode) || job->read.st_size > FILE_BYTES_MAX))
        return error_set(error, -EINVAL, "give a regular file of at most %d MiB", FILE_BYTES_MAX >> 20);

    int r = file_read(&job->table.text, "%s", job->path);
    if (r < 0)
        return error_set(error, -EINVAL, "%s; give a file that every user may read", strerror(-r));
    return alias_table_parse(&job->table, error);
}

static int load(struct aliases_job *job, struct error *error)
{
    struct error reason;

    job->read = job->seen;
    int r = read_table(job, &reason);
    job->has_table = r == 0;
    if (r < 0) {
        alias_table_free(&job->table);
        return error_set(error, r, "--cgroup.aliases: %.300s: %.400s", job->path, reason.text);
    }
    return 0;
}

static void load_if_changed(void *argument)
{
    struct aliases_job *job = argument;
    struct stat before = job->seen;
    struct error error;

    /* A shell's > empties the file first, and the command may take a moment to fill it. */
    job->seen = status_of(job->path);
    if ((job->must_read || (is_same(&job->seen, &before) && !is_same(&job->seen, &job->read))) && load(job, &error) < 0)
        log_warn("keeping the last good aliases", "err", error.text);
}

static void take_table(struct aliases *aliases)
{
    if (!aliases->job.has_table)
        return;
    alias_table_free(&aliases->table);
    aliases->table = aliases->job.table;
    aliases->job.table = (struct alias_table){0};
    aliases->job.has_table = false;
}

int aliases_open(struct aliases *aliases, const char *path, struct error *error)
{
    if (!path)
        return 0;
    *aliases = (struct aliases){.job = {path, .seen = status_of(path)}};
    source_open(&aliases->source, "aliases", load_if_changed, &aliases->job);

    int r = load(&aliases->job, error);
    take_table(aliases);
    return r;
}

void aliases_close(struct aliases *aliases)
{
    source_close(&aliases->source);
    alias_table_free(&aliases->job.table);
    alias_table_free(&aliases->table);
}

int aliases_check(const char *path, struct error *error)
{
    struct aliases aliases = {0};
    int r = aliases_open(&aliases, path, error);

    aliases_close(&aliases);
    return r;
}

void aliases_follow(struct aliases *aliases)
{
    if (!aliases->job.path)
        return;
    if (source_is_free(&aliases->source)) {
        aliases->job.must_read = aliases->is_due;
        aliases->is_due = false;
    }
    if (source_run(&aliases->source))
        take_table(aliases);
}

const char *aliases_find(const struct aliases *aliases, const char *path, const char *container_id)
{
    const struct buf *entries = &aliases->table.entries;
    char short_id[SHORT_ID_LEN + 1];
    const char *const keys[] = {path, short_id};

    snprintf(short_id, sizeof(short_id), "%s", container_id);
    for (size_t i = 0; entries->len > 0 && i < ARRAY_SIZE(keys); i++) {
        const struct alias *found = bsearch(&(struct alias){keys[i]}, entries->data, entries->len / sizeof(*found),
                                            sizeof(*found), compare_keys);

        if (found)
            return found->name;
    }
    return "";
}
