/* SPDX-License-Identifier: MIT */
#include "exporter/summary/cure.h"

#include <ctype.h>
#include <inttypes.h>
#include <sys/param.h>

#include "exporter/base/util.h"
#include "exporter/cgroup/layout.h"

#define DEFAULT_PERIOD_US 100000
#define MIN_QUOTA_US 1000

/* Quotes cannot make a control character or a stray byte safe to print, so such text is written with escapes. */
void cure_put_word(struct buf *out, const char *text, size_t len)
{
    bool is_printable = true;

    if (has_only(text, len, ALPHANUMERIC "_./:,@+-")) {
        buf_put(out, text, len);
        return;
    }
    for (size_t i = 0; i < len; i++)
        is_printable &= text[i] >= ' ' && text[i] <= '~';
    buf_puts(out, is_printable ? "'" : "$'");
    for (size_t i = 0; i < len; i++) {
        if (is_printable && text[i] == '\'')
            buf_puts(out, "'\\''");
        else if (is_printable || isalnum((unsigned char)text[i]) || strchr("/._-", text[i]))
            buf_putc(out, text[i]);
        else
            buf_printf(out, "\\%03o", (unsigned char)text[i]);
    }
    buf_putc(out, '\'');
}

/* Takes over the title. */
static void advise(struct cure *cure, const char *text, struct buf *title)
{
    for (const char *at = text; *at; at++) {
        if (*at != '@')
            buf_putc(&cure->advice, *at);
        else if (has_only(buf_string(title), title->len, ALPHANUMERIC " _./:,@+-"))
            buf_put(&cure->advice, title->data, title->len);
        else
            cure_put_word(&cure->advice, buf_string(title), title->len);
    }
    buf_free(title);
}

void cure_advise(struct cure *cure, const char *text, const struct activity *cgroup)
{
    struct buf title = {0};

    title_put(&title, cgroup);
    advise(cure, text, &title);
}

void cure_advise_path(struct cure *cure, const char *text, const char *path, size_t len)
{
    struct buf title = {0};

    title_put_path(&title, path, len);
    advise(cure, text, &title);
}

void cure_list_cgroup(struct cure *cure, const char *path, size_t len)
{
    buf_put(&cure->cgroups, path, len);
    buf_putc(&cure->cgroups, '\0');
}

static void put_file(struct buf *out, const struct controller *controller, const char *path, size_t len,
                     const char *file)
{
    AUTO_BUF whole = {0};

    buf_printf(&whole, "%s%.*s/%s", controller->directory[0] ? controller->directory : "/sys/fs/cgroup",
               len > 1 ? (int)len : 0, path, file);
    cure_put_word(out, buf_string(&whole), whole.len);
}

static void write_file(struct cure *cure, const struct controller *controller, const char *path, size_t len,
                       const char *file, const char *value)
{
    buf_printf(&cure->commands, "echo %s > ", value);
    put_file(&cure->commands, controller, path, len, file);
    buf_putc(&cure->commands, '\0');
}

/* One change, as each manager spells it. An empty string where one has no way to. */
struct change {
    char property[CPU_LIST_LEN + 32], option[CPU_LIST_LEN + 32], value[CPU_LIST_LEN];
    const char *file;
};

static void add_change(struct cure *cure, const struct controller *controller, const char *path, size_t len,
                       const struct change *change)
{
    struct managed managed = manager_of(path, len);
    struct buf *out = &cure->commands;

    if (managed.manager == MANAGER_SYSTEMD && change->property[0]) {
        buf_puts(out, managed.name[0] == '-' ? "systemctl set-property -- " : "systemctl set-property ");
        cure_put_word(out, managed.name, strlen(managed.name));
        buf_printf(out, " %s", change->property);
    } else if ((managed.manager == MANAGER_DOCKER || managed.manager == MANAGER_PODMAN) && change->option[0]) {
        buf_printf(out, "%s update %s %s", managed.manager == MANAGER_DOCKER ? "docker" : "podman", change->option,
                   managed.name);
    } else {
        write_file(cure, controller, path, len, change->file, change->value);
        return;
    }
    buf_putc(out, '\0');
}

#define SPELL(field, ...) snprintf(field, sizeof(field), __VA_ARGS__)

void cure_set_weight(struct cure *cure, const struct settings *settings, const char *path, size_t len, uint64_t weight)
{
    struct change change = {.file = settings->cpu.v1 ? "cpu.shares" : "cpu.weight"};
    uint64_t v1_shares = weight * 1024 / 100;

    SPELL(change.property, "CPUWeight=%" PRIu64, weight);
    /* Runtimes map shares of 2 to 262144 onto weights of 1 to 10000. The older, linear way needs the most shares. */
    SPELL(change.option, "--cpu-shares %" PRIu64,
          settings->cpu.v1 ? v1_shares : 2 + ((weight - 1) * 262142 + 9998) / 9999);
    SPELL(change.value, "%" PRIu64, settings->cpu.v1 ? v1_shares : weight);
    add_change(cure, &settings->cpu, path, len, &change);
}

/* A cgroup has the controller's files only if every cgroup above it passes the controller on. */
static void enable_cpu_controller(struct cure *cure, const struct settings *settings, const char *path, size_t len)
{
    const struct cgroup_settings *own = settings_of(settings, path, len);

    if (len <= 1 || !own->exists || own->weight > 0)
        return;
    enable_cpu_controller(cure, settings, path, cgroup_parent_len(path, len));
    write_file(cure, &settings->cpu, path, cgroup_parent_len(path, len), "cgroup.subtree_control", "+cpu");
}

void cure_set_quota(struct cure *cure, const struct settings *settings, const char *path, size_t len, double cpus)
{
    struct change change = {"CPUQuota=", "--cpu-quota -1", .file = settings->cpu.v1 ? "cpu.cfs_quota_us" : "cpu.max"};
    uint64_t period_us = settings_of(settings, path, len)->period_us ?: DEFAULT_PERIOD_US;

    SPELL(change.value, "%s", settings->cpu.v1 ? "-1" : "max");
    if (cpus > 0) {
        SPELL(change.property, "CPUQuota=%.0f%%", 100 * cpus);
        SPELL(change.option, "--cpus %.2f", cpus);
        SPELL(change.value, "%.0f", MAX(cpus * (double)period_us, MIN_QUOTA_US));
    }
    if (manager_of(path, len).manager == MANAGER_NONE && !settings->cpu.v1)
        enable_cpu_controller(cure, settings, path, len);
    add_change(cure, &settings->cpu, path, len, &change);
}

void cure_set_cpus(struct cure *cure, const struct settings *settings, const char *path, size_t len, const char *cpus)
{
    struct change change = {.file = "cpuset.cpus"};

    /* systemd manages cpusets only in cgroup v2. */
    if (!settings->cpuset.v1)
        SPELL(change.property, "AllowedCPUs=%s", cpus);
    SPELL(change.option, "--cpuset-cpus %s", cpus);
    SPELL(change.value, "%s", cpus);
    add_change(cure, &settings->cpuset, path, len, &change);
}

void cure_set_memory_high(struct cure *cure, const struct settings *settings, const char *path, size_t len,
                          uint64_t bytes)
{
    struct change change = {.file = "memory.high"};

    SPELL(change.value, "%" PRIu64 "M", (bytes + (1 << 20) - 1) >> 20);
    SPELL(change.property, "MemoryHigh=%s", change.value);
    add_change(cure, &settings->names, path, len, &change);
}

void cure_resize_pod(struct cure *cure, const struct activity *container, unsigned resized, double cpus)
{
    char namespace[64], pod[254], name[64];
    int end = 0;

    /* Kubernetes allows no other characters in these names, so they need no quotes. */
    if (sscanf(container->name, "k8s/%63[a-z0-9-]/%253[a-z0-9.-]/%63[a-z0-9-]%n", namespace, pod, name, &end) != 3 ||
        container->name[end] != '\0' || namespace[0] == '-' || pod[0] == '-')
        return;
    buf_printf(&cure->commands,
               "kubectl -n %s patch pod %s --subresource resize -p "
               "'{\"spec\":{\"containers\":[{\"name\":\"%s\",\"resources\":{",
               namespace, pod, name);
    if (resized & RESIZED_REQUEST)
        buf_printf(&cure->commands, "\"requests\":{\"cpu\":\"%.0fm\"}%s", 1000 * cpus,
                   resized & RESIZED_LIMIT ? "," : "");
    if (resized & RESIZED_LIMIT)
        buf_printf(&cure->commands, "\"limits\":{\"cpu\":\"%.0fm\"}", 1000 * cpus);
    buf_puts(&cure->commands, "}}]}}'");
    buf_putc(&cure->commands, '\0');
}

void cure_for_threads(struct cure *cure, const struct settings *settings, const struct activity *cgroup, uint64_t pid,
                      const char *program, const char *arguments)
{
    const char *path = cgroup->path ?: "/";

    /* The root cgroup has the kernel's threads in it. */
    if (!streq(path, "/") && settings_of(settings, path, strlen(path))->has_processes) {
        buf_printf(&cure->commands, "xargs -n1 %s %s < ", program, arguments);
        put_file(&cure->commands, &settings->names, path, strlen(path),
                 settings->names.v1 ? "tasks" : "cgroup.threads");
    } else if (pid != 0) {
        buf_printf(&cure->commands, "%s -a %s %" PRIu64, program, arguments, pid);
    } else {
        return;
    }
    buf_putc(&cure->commands, '\0');
}
