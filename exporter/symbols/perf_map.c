/* SPDX-License-Identifier: MIT */
#include "exporter/symbols/perf_map.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "exporter/base/file.h"
#include "exporter/base/util.h"

#define LINE_BYTES_MAX 1100
#define MAP_BYTES_MAX (128 << 20)

/* The last number after a key in /proc/PID/status. */
static unsigned long last_number(const char *status, const char *key)
{
    const char *line = strstr(status, key), *end = line ? strchrnul(line + 1, '\n') : NULL;

    return line ? strtoul(memrchr(line, '\t', (size_t)(end - line)) ?: "", NULL, 10) : 0;
}

int perf_map_find(const char *procfs, uint32_t pid)
{
    char root[PATH_MAX], path[64];
    AUTO_BUF status = {0};
    struct stat map;
    int r = file_read(&status, "%s/%u/status", procfs, pid);

    if (r < 0)
        return r;
    snprintf(root, sizeof(root), "%s/%u/root", procfs, pid);
    snprintf(path, sizeof(path), "/tmp/perf-%lu.map", last_number(status.data, "\nNSpid:") ?: pid);

    /* Anyone can write to /tmp, and so could name another user's frames, or link to a file that only root may read. */
    int fd = file_open_in_root(root, path, O_PATH | O_NOFOLLOW);
    if (fd < 0 || (fstat(fd, &map) == 0 && map.st_uid == last_number(status.data, "\nUid:")))
        return fd;
    close(fd);
    return -EACCES;
}

void perf_map_visit(FILE *map, perf_map_visitor *visit, void *context)
{
    char line[LINE_BYTES_MAX];
    bool is_rest = false;

    for (size_t bytes = 0; bytes < MAP_BYTES_MAX && fgets(line, sizeof(line), map);) {
        size_t len = strcspn(line, "\r\n");
        bool was_rest = is_rest;
        char *size_at, *name;

        is_rest = !strchr(line + len, '\n');
        bytes += is_rest ? sizeof(line) : len + 1;
        line[len] = '\0';

        uint64_t start = strtoull(line, &size_at, 16), size = strtoull(size_at, &name, 16);
        if (!was_rest && size_at > line && name > size_at && *name == ' ' && name[1] != '\0')
            visit(context, start, size, name + 1);
    }
}
