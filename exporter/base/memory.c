/* SPDX-License-Identifier: MIT */
#include "exporter/base/memory.h"

#include <link.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "exporter/base/util.h"

/* A segment that is never writable still equals its file. A page at its edge may be shared with one that is. */
static int unmap_constants(struct dl_phdr_info *file, size_t size, void *unused)
{
    uintptr_t page = (uintptr_t)getpagesize();

    for (const ElfW(Phdr) *segment = file->dlpi_phdr; segment < file->dlpi_phdr + file->dlpi_phnum; segment++) {
        uintptr_t start = file->dlpi_addr + segment->p_vaddr;
        uintptr_t first = roundup(start, page), end = (start + segment->p_filesz) / page * page;

        if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W) && first < end)
            madvise((void *)first, end - first, MADV_DONTNEED); /* NOLINT(performance-no-int-to-ptr) */
    }
    return 0;
}

void memory_trim(void)
{
    malloc_trim(0);
    dl_iterate_phdr(unmap_constants, NULL);
}
