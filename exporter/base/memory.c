/* SPDX-License-Identifier: MIT */
#include "exporter/base/memory.h"

#include <ctype.h>
#include <malloc.h>
#include <sys/mman.h>

#include "exporter/base/file.h"
#include "exporter/base/util.h"

/* A mapping with pages of its own, as after a relocation or a uprobe, no longer equals its file and must stay. */
static void unmap_unchanged_files(void)
{
    AUTO_BUF smaps = {0};
    char *rest, *start = NULL, *end = NULL;
    bool is_unchanged = false;

    if (file_read(&smaps, "/proc/self/smaps") < 0)
        return;
    for (char *line = strtok_r(smaps.data, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        const char *own_kib = skip_prefix(line, "Anonymous:") ?: skip_prefix(line, "Swap:");
        char mode[5];

        if (own_kib)
            is_unchanged &= strtoul(own_kib, NULL, 10) == 0;
        else if (skip_prefix(line, "VmFlags:") && is_unchanged) /* a mapping's last line */
            madvise(start, (size_t)(end - start), MADV_DONTNEED);
        else if (!isupper((unsigned char)*line) && sscanf(line, "%p-%p %4s", (void **)&start, (void **)&end, mode) == 3)
            is_unchanged = mode[1] == '-' && mode[3] == 'p' && strchr(line, '/');
    }
}

void memory_trim(void)
{
    unmap_unchanged_files();
    malloc_trim(0);
}
