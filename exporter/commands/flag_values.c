/* SPDX-License-Identifier: MIT */
#include "exporter/commands/flag_values.h"

#include <sys/stat.h>

#include "exporter/base/offload.h"
#include "exporter/base/parse.h"
#include "exporter/base/util.h"
#include "exporter/http/listen.h"

int flag_store_switch(const struct flag *flag, const char *value, void *field, struct error *error)
{
    if (value && !streq(value, "true") && !streq(value, "false"))
        return error_set(error, -EINVAL, "give it no value");
    *(bool *)field = !value || streq(value, "true");
    return 0;
}

int flag_store_number(const struct flag *flag, const char *value, void *field, struct error *error)
{
    if (parse_number(value, flag->min, flag->max, field) < 0)
        return error_set(error, -EINVAL, "give a whole number from %llu to %llu", (unsigned long long)flag->min,
                         (unsigned long long)flag->max);
    return 0;
}

int flag_store_duration(const struct flag *flag, const char *value, void *field, struct error *error)
{
    if (parse_duration(value, flag->min, flag->max, field) < 0)
        return error_set(error, -EINVAL, "give a duration such as 1.5s, from %gs to %gs", (double)flag->min / 1e9,
                         (double)flag->max / 1e9);
    return 0;
}

int flag_store_choice(const struct flag *flag, const char *value, void *field, struct error *error)
{
    int index = 0;

    for (const char *word = flag->placeholder; *word; index++) {
        size_t len = strcspn(word, "|");

        if (strlen(value) == len && strncmp(word, value, len) == 0) {
            *(int *)field = index;
            return 0;
        }
        word += len + (word[len] == '|');
    }
    return error_set(error, -EINVAL, "choose one of %s", flag->placeholder);
}

int flag_store_text(const struct flag *flag, const char *value, void *field, struct error *error)
{
    if (!*value)
        return error_set(error, -EINVAL, "give a %s", flag->placeholder);
    *(const char **)field = value;
    return 0;
}

int flag_store_optional_text(const struct flag *flag, const char *value, void *field, struct error *error)
{
    *(const char **)field = *value ? value : NULL;
    return 0;
}

static int is_directory(void *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

int flag_store_directory(const struct flag *flag, const char *value, void *field, struct error *error)
{
    if (value != flag->preset && !offload_run(is_directory, (void *)value))
        return error_set(error, -EINVAL, "give a directory that exists");
    *(const char **)field = value;
    return 0;
}

static int store_list_item(const struct flag *flag, const char *value, void *field, struct error *error)
{
    struct string_list *list = field;

    if (list->n == flag->max)
        return error_set(error, -EINVAL, "give it at most %zu times", list->n);
    list->items[list->n++] = value;
    return 0;
}

int flag_store_address(const struct flag *flag, const char *value, void *field, struct error *error)
{
    struct address address;

    if (address_parse(value, &address) < 0)
        return error_set(error, -EINVAL, "give :PORT, HOST:PORT or [IPV6]:PORT");
    return store_list_item(flag, value, field, error);
}

int flag_store_route(const struct flag *flag, const char *value, void *field, struct error *error)
{
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/-._~";

    if (value[0] != '/' || value[1] == '/' || value[strspn(value, allowed)] != '\0')
        return error_set(error, -EINVAL, "give a path such as /metrics, of letters, digits and /-._~");
    if (skip_prefix(value, "/-/") || skip_prefix(value, "/debug/") || streq(value, "/stalls"))
        return error_set(error, -EINVAL, "that path is reserved, so choose another");
    *(const char **)field = value;
    return 0;
}

int flag_store_target(const struct flag *flag, const char *value, void *field, struct error *error)
{
    struct target_spec spec;
    int r = target_spec_parse(value, streq(flag->name, "function"), &spec, error);

    return r < 0 ? r : store_list_item(flag, value, field, error);
}

int flag_store_ids(const struct flag *flag, const char *value, void *field, struct error *error)
{
    if (parse_id_list(value, (uint32_t)flag->min, (uint32_t)flag->max, field) < 0)
        return error_set(error, -EINVAL, "give a list such as 1-3,8 of at most %d numbers from %u to %u", ID_LIST_MAX,
                         (unsigned)flag->min, (unsigned)flag->max);
    return 0;
}

int flag_store_glob(const struct flag *flag, const char *value, void *field, struct error *error)
{
    char *glob = (char *)value;

    for (size_t len = strlen(glob); len > 0 && glob[len - 1] == '/';)
        glob[--len] = '\0';
    if (!*glob || strstr(glob, "//") || strstr(glob, "**") || skip_prefix(glob, "/sys/fs/cgroup"))
        return error_set(
            error, -EINVAL,
            "give a path as /proc/PID/cgroup shows it, such as '/batch/job-*'. A * stays within one level");
    /* Without a slash, a merged name could be taken for "kernel", "other" or "rest". */
    if (!strpbrk(glob, "/*?["))
        return error_set(error, -EINVAL, "give the whole path, or '*/%.200s' for that name at any depth", glob);
    return store_list_item(flag, glob, field, error);
}

/* A cgroup's name may contain commas, so the list is split only where a comma is followed by a slash. */
int flag_store_cgroups(const struct flag *flag, const char *value, void *field, struct error *error)
{
    for (char *path = (char *)value, *next; path; path = next) {
        next = strstr(path, ",/");
        if (next)
            *next++ = '\0';
        if (path[0] != '/' || strstr(path, "/.."))
            return error_set(error, -EINVAL, "give a path such as /system.slice/nginx.service");
        if (store_list_item(flag, path, field, error) < 0)
            return -EINVAL;
    }
    return 0;
}
