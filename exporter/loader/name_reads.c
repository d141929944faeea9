/* SPDX-License-Identifier: MIT */
#include "exporter/loader/name_reads.h"

#include "exporter/base/util.h"

static void read_all(void *job)
{
    const struct name_reads *reads = job;

    for (size_t i = 0; i < reads->items.len / sizeof(struct name_read); i++)
        reads->read(reads->context, (struct name_read *)reads->items.data + i);
}

void name_reads_open(struct name_reads *reads, const char *source, name_reader *read, const void *context)
{
    *reads = (struct name_reads){.read = read, .context = context};
    source_open(&reads->source, source, read_all, reads);
}

static void clear(struct name_reads *reads)
{
    for (size_t i = 0; i < reads->items.len / sizeof(struct name_read); i++)
        free(((struct name_read *)reads->items.data)[i].path);
    buf_free(&reads->items);
}

void name_reads_close(struct name_reads *reads)
{
    source_close(&reads->source);
    clear(reads);
}

void name_reads_add(struct name_reads *reads, const struct cgroup_name *name)
{
    char *path =
        buf_reserve(&reads->items, sizeof(struct name_read)) ? strdup(name->identity->fields[FIELD_PATH]) : NULL;

    if (path)
        buf_put(&reads->items, &(struct name_read){name->number, name->newest_id, path, name->has_children},
                sizeof(struct name_read));
}

void name_reads_run(struct name_reads *reads, const struct cgroup_names *names,
                    void (*apply)(struct cgroup_name *name, const struct name_read *read))
{
    if (reads->items.len == 0 || !source_run(&reads->source))
        return;
    for (size_t i = 0; i < reads->items.len / sizeof(struct name_read); i++) {
        const struct name_read *read = (const struct name_read *)reads->items.data + i;
        struct cgroup_name *name = names->by_number[read->number];

        if (name && name->newest_id == read->id)
            apply(name, read);
    }
    clear(reads);
}
