/* SPDX-License-Identifier: MIT */
#include "exporter/collectors/stacks/tables.h"

#include <bpf/bpf.h>
#include <elfutils/libdwelf.h>
#include <errno.h>
#include <sys/param.h>

#include "exporter/base/util.h"
#include "exporter/collectors/stacks/rules.h"

/* Returns false if some did not fit. */
static bool load_rules(struct tables *tables, struct table *table, const struct buf *list)
{
    const struct rule *rules = (const struct rule *)list->data;
    size_t n = list->len / sizeof(*rules);

    table->first_chunk = *tables->next_chunk + 1;
    for (size_t first = 0; first < n; first += CHUNK_RULES) {
        struct chunk_of_rules chunk;
        __u32 number = ++*tables->next_chunk;

        for (size_t i = 0; i < CHUNK_RULES; i++)
            chunk.rules[i] = first + i < n ? rules[first + i] : (struct rule){NO_OFFSET};
        if (bpf_map_update_elem(tables->chunks_fd, &number, &chunk, BPF_ANY) < 0) {
            table->n_chunks = 0; /* the last rule that fitted would apply to all the rest */
            return false;
        }
        table->n_chunks++;
        tables->n_chunks++;
    }
    return true;
}

/* Containers from one image have the same files, each on a file system of its own. */
static const struct table *find_twin(const struct tables *tables, const struct elf_file *file, struct table *table)
{
    const void *id;
    ssize_t len = dwelf_elf_gnu_build_id(file->elf, &id);

    if (len <= 0)
        return NULL;
    memcpy(table->build_id, id, MIN((size_t)len, sizeof(table->build_id)));
    for (const struct table *other = tables->by_file; other < tables->by_file + MAPPED_FILES_MAX; other++)
        if (other->n_chunks > 0 && memcmp(other->build_id, table->build_id, sizeof(table->build_id)) == 0)
            return other;
    return NULL;
}

static void load_file(struct tables *tables, struct table *table, int fd, uint64_t deadline_ns)
{
    struct elf_file file;
    AUTO_BUF rules = {0};

    table->is_loaded = fd >= 0;
    if (fd < 0 || elf_file_open(fd, &file) < 0)
        return;

    const struct table *twin = find_twin(tables, &file, table);
    if (twin) {
        *table = *twin;
    } else {
        int r = rules_read(&file, (size_t)(CHUNKS_MAX - tables->n_chunks) * CHUNK_RULES, deadline_ns, &rules);

        tables->n_incomplete += !load_rules(tables, table, &rules) || (r < 0 && r != -ENOENT);
    }
    elf_file_close(&file);
}

void tables_load(struct tables *tables, const struct processes *processes, const struct process *process,
                 uint64_t deadline_ns)
{
    const struct space_key key = {image_of(process->start_code, process->end_code, process->start_stack), process->pid};
    const struct mapped_code *mappings = (const struct mapped_code *)process->latest.data;
    struct space space;
    size_t n = 0;
    bool fits = true;

    for (size_t i = 0; i < process->latest.len / sizeof(*mappings); i++) {
        const struct mapped_code *mapping = &mappings[i];
        struct table *table = &tables->by_file[mapping->file - processes->files];

        if (mapping->file->is_perf_map)
            continue;
        if (n == SPACE_MAPPINGS || mapping->offset + mapping->end - mapping->start > INT32_MAX) {
            fits = false;
            continue;
        }
        if (!table->is_loaded)
            load_file(tables, table, mapping->file->fd, deadline_ns);
        space.mappings[n++] = (struct code_mapping){mapping->start, (__u32)(mapping->end - mapping->start),
                                                    (__u32)mapping->offset, table->first_chunk, table->n_chunks};
    }
    for (size_t i = n; i < SPACE_MAPPINGS; i++)
        space.mappings[i] = (struct code_mapping){NO_ADDRESS};
    tables->n_incomplete += bpf_map_update_elem(tables->spaces_fd, &key, &space, BPF_ANY) < 0 || !fits;
}
