/* SPDX-License-Identifier: MIT */
#include "exporter/symbols/processes.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>

#include "exporter/base/file.h"
#include "exporter/base/util.h"

#define MAPPINGS_MAX 200000

struct mapping {
    uint32_t pid, serial;
    uint64_t start, end, offset;
    struct mapped_file *file;
};

/* Reads a number and the one character that must follow it. */
static bool take_number(const char **at, int base, char separator, uint64_t *ret)
{
    char *end;

    *ret = strtoull(*at, &end, base);
    if (end == *at || *end != separator)
        return false;
    *at = end + 1;
    return true;
}

/* START-END rwxp OFFSET MAJOR:MINOR INODE   PATH */
bool maps_line_parse(const char *line, struct maps_line *ret)
{
    uint64_t major, minor;

    if (!take_number(&line, 16, '-', &ret->start) || !take_number(&line, 16, ' ', &ret->end) || strnlen(line, 5) < 5 ||
        line[2] != 'x')
        return false;
    line += 5;
    if (!take_number(&line, 16, ' ', &ret->offset) || !take_number(&line, 16, ':', &major) ||
        !take_number(&line, 16, ' ', &minor) || !take_number(&line, 10, ' ', &ret->inode))
        return false;
    ret->major = (unsigned)major;
    ret->minor = (unsigned)minor;
    ret->path = line + strspn(line, " ");
    return *ret->path != '\0';
}

/* Checks the file through O_PATH first, since opening a device or a pipe can block or have side effects. */
static int open_if_same(const char *path, uint64_t inode)
{
    AUTO_CLOSE int handle = open(path, O_PATH | O_CLOEXEC);
    struct stat status;
    char again[32];

    if (handle < 0 || fstat(handle, &status) < 0 || !S_ISREG(status.st_mode) || (inode != 0 && status.st_ino != inode))
        return -1;
    snprintf(again, sizeof(again), "/proc/self/fd/%d", handle);
    return open(again, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

/*
 * map_files leads to the mapped file even if it was replaced, but needs CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE.
 * Without those, try the path below the process's root, and then its executable.
 */
static int open_mapped(const char *procfs, uint32_t pid, const struct maps_line *line)
{
    char path[2 * PATH_MAX];

    snprintf(path, sizeof(path), "%s/%u/map_files/%" PRIx64 "-%" PRIx64, procfs, pid, line->start, line->end);
    int fd = open_if_same(path, 0);
    if (fd >= 0 || line->inode == 0)
        return fd;
    snprintf(path, sizeof(path), "%s/%u/root%s", procfs, pid, line->path);
    fd = open_if_same(path, line->inode);
    snprintf(path, sizeof(path), "%s/%u/exe", procfs, pid);
    return fd >= 0 ? fd : open_if_same(path, line->inode);
}

static struct mapped_file *find_file(struct processes *processes, uint32_t pid, const struct maps_line *line)
{
    const char *name = strrchr(line->path, '/') ? strrchr(line->path, '/') + 1 : line->path;
    int name_len = (int)(strlen(name) - (has_suffix(name, " (deleted)") ? strlen(" (deleted)") : 0));
    struct mapped_file wanted = {line->major, line->minor, line->inode, -1}, *file = processes->files;

    snprintf(wanted.name, sizeof(wanted.name), "%.*s", name_len, name);
    while (file < processes->files + processes->n_files &&
           (file->inode != wanted.inode || file->major != wanted.major || file->minor != wanted.minor ||
            !streq(file->name, wanted.name)))
        file++;
    if (file == processes->files + MAPPED_FILES_MAX)
        return NULL;
    if (file == processes->files + processes->n_files)
        processes->files[processes->n_files++] = wanted;
    /* Try again if an earlier attempt failed, since that process may just have exited. */
    if (file->fd < 0)
        file->fd = open_mapped(processes->procfs, pid, line);
    return file;
}

void processes_read(struct processes *processes, uint32_t pid)
{
    AUTO_BUF text = {0};
    struct maps_line line;
    char *rest;

    if (file_read(&text, "%s/%u/maps", processes->procfs, pid) < 0)
        return;
    for (char *one = strtok_r(text.data, "\n", &rest); one; one = strtok_r(NULL, "\n", &rest)) {
        size_t n = processes->mappings.len / sizeof(struct mapping);

        if (!maps_line_parse(one, &line))
            continue;

        struct mapping mapping = {pid,      (uint32_t)n, line.start,
                                  line.end, line.offset, find_file(processes, pid, &line)};
        if (mapping.file && n < MAPPINGS_MAX)
            buf_put(&processes->mappings, &mapping, sizeof(mapping));
        else
            processes->unlisted++;
    }
}

static int compare_pids(const void *a, const void *b)
{
    uint32_t one = ((const struct mapping *)a)->pid, other = ((const struct mapping *)b)->pid;

    return (one > other) - (one < other);
}

static int compare_mappings(const void *a, const void *b)
{
    int by_pid = compare_pids(a, b);

    return by_pid != 0 ? by_pid : (int)((const struct mapping *)b)->serial - (int)((const struct mapping *)a)->serial;
}

void processes_sort(struct processes *processes)
{
    if (processes->mappings.len > 0)
        qsort(processes->mappings.data, processes->mappings.len / sizeof(struct mapping), sizeof(struct mapping),
              compare_mappings);
}

struct mapped_file *processes_find(struct processes *processes, uint32_t pid, uint64_t address, uint64_t *ret_offset)
{
    const struct mapping *all = (const struct mapping *)processes->mappings.data;
    size_t n = processes->mappings.len / sizeof(*all);
    const struct mapping *mapping =
        n > 0 ? bsearch(&(struct mapping){.pid = pid}, all, n, sizeof(*all), compare_pids) : NULL;

    while (mapping && mapping > all && mapping[-1].pid == pid)
        mapping--;
    /* If a process was read more than once, its newest mappings come first. */
    for (; mapping && mapping < all + n && mapping->pid == pid; mapping++) {
        if (address >= mapping->start && address < mapping->end) {
            *ret_offset = address - mapping->start + mapping->offset;
            return mapping->file;
        }
    }
    return NULL;
}

void processes_free(struct processes *processes)
{
    for (size_t i = 0; i < processes->n_files; i++) {
        close_pointer(&processes->files[i].fd);
        resolver_free(&processes->files[i].resolver);
    }
    buf_free(&processes->mappings);
    processes->n_files = 0;
}
