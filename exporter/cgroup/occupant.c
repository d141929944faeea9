/* SPDX-License-Identifier: MIT */
#include "exporter/cgroup/occupant.h"

#include <dirent.h>

#include "exporter/base/file.h"
#include "exporter/base/util.h"

#define PROCESSES_MAX 8    /* to look at in one cgroup */
#define DIRECTORIES_MAX 32 /* to look at in one search */

struct search {
    const char *procfs;
    unsigned n_directories;
    struct occupant best;
};

static enum occupant_kind kind_of(const char *command)
{
    /* systemd's child is called "(NAME)" until it has executed the service. */
    static const char *const launchers[] = {"runc:[", "(", "systemd-run", "slurmstepd", "conmon"};

    for (size_t i = 0; i < ARRAY_SIZE(launchers); i++)
        if (skip_prefix(command, launchers[i]))
            return OCCUPANT_LAUNCHER;
    if (streq(command, "crun") || streq(command, "runc"))
        return OCCUPANT_LAUNCHER;
    return streq(command, "pause") ? OCCUPANT_PAUSE : OCCUPANT_WORKLOAD;
}

/* Returns whether the cgroup has a process of its own that is no launcher. */
static bool look_at(struct search *search, const char *directory)
{
    AUTO_BUF pids = {0};
    AUTO_BUF command = {0};

    if (file_read(&pids, "%s/cgroup.procs", directory) < 0)
        return false;

    char *at = pids.data;
    for (int i = 0; i < PROCESSES_MAX; i++) {
        struct occupant found = {.pid = strtoul(at, &at, 10)};

        if (found.pid == 0 || file_read(&command, "%s/%lu/comm", search->procfs, found.pid) < 0 || command.len == 0)
            continue;
        snprintf(found.command, sizeof(found.command), "%.*s", (int)command.len - 1, command.data);
        found.kind = kind_of(found.command);
        if (found.kind > search->best.kind || (found.kind == search->best.kind && found.pid < search->best.pid))
            search->best = found;
        if (found.kind != OCCUPANT_LAUNCHER)
            return true;
    }
    return false;
}

static void look_below(struct search *search, const char *directory)
{
    struct stat status;
    DIR *entries = stat(directory, &status) == 0 && file_has_subdirectories(&status) ? opendir(directory) : NULL;

    if (!entries)
        return;
    for (const struct dirent *entry; search->n_directories < DIRECTORIES_MAX && (entry = readdir(entries));) {
        AUTO_BUF child = {0};

        if (entry->d_type != DT_DIR || entry->d_name[0] == '.')
            continue;
        search->n_directories++;
        buf_printf(&child, "%s/%s", directory, entry->d_name);
        if (!child.error && !look_at(search, buf_string(&child)))
            look_below(search, buf_string(&child));
    }
    closedir(entries);
}

struct occupant occupant_of(const char *procfs, const char *directory, bool looks_below)
{
    struct search search = {.procfs = procfs};

    if (!look_at(&search, directory) && looks_below)
        look_below(&search, directory);
    return search.best;
}
