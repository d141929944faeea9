/* SPDX-License-Identifier: MIT */
#include "exporter/loader/object.h"

#include <assert.h>
#include <bpf/libbpf.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "exporter/base/clock.h"
#include "exporter/base/util.h"

static const char *tracepoint_of(const struct bpf_program *program)
{
    return bpf_program__autoload(program) ? skip_prefix(bpf_program__section_name(program), "tp_btf/") : NULL;
}

static int configure_maps(struct object *object, const struct kernel *kernel, const struct object_spec *spec)
{
    int r = bpf_map__set_max_entries(object->rows_map, kernel->n_rows);

    if (r == 0 && spec->row_size)
        r = bpf_map__set_value_size(object->rows_map, (__u32)roundup(spec->row_size, ROW_ALIGNMENT));
    for (const struct map_spec *map = spec->maps; r == 0 && map && map->map; map++) {
        if (map->shared_fd)
            r = bpf_map__reuse_fd(map->map, *map->shared_fd);
        else if (map->entries > 0)
            r = bpf_map__set_max_entries(map->map, map->entries);
    }
    return r;
}

static int map_array(struct object *object, const struct bpf_map *map, void *ret_address)
{
    size_t size = (size_t)bpf_map__max_entries(map) * roundup(bpf_map__value_size(map), sizeof(__u64));
    void *address = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);

    if (address == MAP_FAILED)
        return -errno;
    assert(object->n_mappings < OBJECT_MAPPINGS_MAX);
    object->mappings[object->n_mappings++] = (struct mapping){address, size};
    memcpy(ret_address, &address, sizeof(address));
    return 0;
}

static int map_arrays(struct object *object, const struct object_spec *spec)
{
    int r = map_array(object, object->rows_map, &object->rows);

    for (const struct map_spec *map = spec->maps; r == 0 && map && map->map; map++)
        if (map->ret_address)
            r = map_array(object, map->map, map->ret_address);
    return r;
}

/* libbpf would fail too, but without naming the tracepoint. */
static int check_tracepoints(const struct object *object, const struct kernel *kernel, struct error *error)
{
    struct bpf_program *program;

    bpf_object__for_each_program (program, *object->skeleton->obj) {
        const char *tracepoint = tracepoint_of(program);

        if (tracepoint && kernel_tracepoint_arguments(kernel, tracepoint) < 0)
            return error_set(error, -ENOENT, "this kernel has no %s tracepoint; use one that has it", tracepoint);
    }
    return 0;
}

int object_load(struct object *object, const struct kernel *kernel, const struct object_spec *spec, struct error *error)
{
    int r = configure_maps(object, kernel, spec);

    if (r < 0)
        return kernel_explain(kernel, r, "configure the BPF maps", error);
    r = check_tracepoints(object, kernel, error);
    if (r < 0)
        return r;
    r = bpf_object__load_skeleton(object->skeleton);
    if (r < 0)
        return kernel_explain(kernel, r, "load the BPF programs", error);
    r = map_arrays(object, spec);
    if (r < 0)
        return kernel_explain(kernel, r, "map the counters", error);

    object->n_cpus = kernel->n_rows;
    object->n_cpus_online = kernel->n_cpus_online;
    object->row_size = bpf_map__value_size(object->rows_map);
    object->drop_reasons = spec->drop_reasons;
    return 0;
}

static int attach_programs(struct object *object, const struct kernel *kernel, struct health *health,
                           struct error *error)
{
    for (int i = 0; i < object->skeleton->prog_cnt; i++) {
        const struct bpf_prog_skeleton *entry = &object->skeleton->progs[i];
        bool is_iterator = skip_prefix(bpf_program__section_name(*entry->prog), "iter/");

        if (!tracepoint_of(*entry->prog) && !is_iterator)
            continue;
        *entry->link = bpf_program__attach(*entry->prog);
        if (!*entry->link)
            return kernel_explain(kernel, -errno, "attach the probes", error);
        health_add_probe(health, entry->name, is_iterator ? "iterator" : "tp_btf")->attached = true;
    }
    return 0;
}

int object_start(struct object *object, const struct kernel *kernel, const struct object_spec *spec,
                 struct health *health, struct error *error)
{
    int r = object_load(object, kernel, spec, error);

    return r < 0 ? r : attach_programs(object, kernel, health, error);
}

void object_keep_fd(struct object *object, int fd, const struct bpf_program *copy_of)
{
    assert(object->n_fds < OBJECT_FDS_MAX);
    object->fds[object->n_fds++] = (struct kept_fd){fd, copy_of};
}

void object_close_fds(struct object *object, size_t n_left)
{
    while (object->n_fds > n_left)
        close(object->fds[--object->n_fds].fd);
}

void object_set_measuring(struct object *object, bool on)
{
    if (object->measuring_since_ns)
        __atomic_store_n(object->measuring_since_ns, on ? clock_now_ns() : MEASURING_OFF, __ATOMIC_RELAXED);
}

uint64_t object_measuring_since(const struct object *object)
{
    return __atomic_load_n(object->measuring_since_ns, __ATOMIC_RELAXED);
}

uint64_t object_count_rowless(const struct object *object)
{
    return object->rowless ? *object->rowless : 0;
}

void object_close(struct object *object)
{
    object_set_measuring(object, false);
    object_close_fds(object, 0);
    for (size_t i = 0; i < object->n_mappings; i++)
        munmap(object->mappings[i].address, object->mappings[i].size);
    if (object->skeleton)
        bpf_object__destroy_skeleton(object->skeleton);
    free(object->bpf);
    buf_free(&object->sums);
    *object = (struct object){0};
}

uint32_t thread_table_size(uint64_t wanted)
{
    uint32_t size = 64;

    while (size < wanted)
        size *= 2;
    return size;
}
