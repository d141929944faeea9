/* SPDX-License-Identifier: MIT */
#include "exporter/loader/object.h"

#include <assert.h>
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "exporter/base/clock.h"
#include "exporter/base/util.h"

static struct bpf_map *find_map(const struct probes *probes, const char *name)
{
    struct bpf_map *map = bpf_object__find_map_by_name(probes->object, name);

    assert(map);
    return map;
}

static const char *tracepoint_of(const struct bpf_program *program)
{
    return bpf_program__autoload(program) ? skip_prefix(bpf_program__section_name(program), "tp_btf/") : NULL;
}

int probes_open(struct probes *probes, const struct kernel *kernel, const struct probes_spec *spec, struct error *error)
{
    LIBBPF_OPTS(bpf_object_open_opts, open_options, .object_name = "sched_ex");
    size_t size;
    const void *elf = spec->elf(&size);

    probes->object = bpf_object__open_mem(elf, size, &open_options);
    if (!probes->object)
        return kernel_explain(kernel, -errno, "open the probes", error);

    int r = bpf_map__set_max_entries(find_map(probes, "cpus"), kernel->n_cpus);
    if (r == 0 && spec->row_size)
        r = bpf_map__set_value_size(find_map(probes, "cpus"), (__u32)roundup(spec->row_size, ROW_ALIGNMENT));
    if (r == 0 && spec->filter)
        r = bpf_map__reuse_fd(find_map(probes, "filter"), spec->filter->map_fd);
    if (r == 0 && spec->config)
        r = bpf_map__set_initial_value(find_map(probes, ".rodata.config"), spec->config, spec->config_size);
    for (const struct map_spec *map = spec->maps; r == 0 && map && map->name; map++)
        if (map->entries > 0)
            r = bpf_map__set_max_entries(find_map(probes, map->name), map->entries);
    return r < 0 ? kernel_explain(kernel, r, "configure the probes", error) : 0;
}

static int map_array(struct probes *probes, const char *name, void *ret_address)
{
    const struct bpf_map *map = find_map(probes, name);
    size_t size = (size_t)bpf_map__max_entries(map) * ((bpf_map__value_size(map) + 7) & ~7u);
    void *address = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);

    if (address == MAP_FAILED)
        return -errno;
    assert(probes->n_mappings < PROBES_MAPPINGS_MAX);
    probes->mappings[probes->n_mappings++] = (struct mapping){address, size};
    memcpy(ret_address, &address, sizeof(address));
    return 0;
}

int probes_load(struct probes *probes, const struct kernel *kernel, const struct probes_spec *spec, struct error *error)
{
    struct bpf_program *program;

    bpf_object__for_each_program (program, probes->object) {
        const char *tracepoint = tracepoint_of(program);

        if (tracepoint && kernel_tracepoint_arguments(kernel, tracepoint) < 0)
            return error_set(error, -ENOENT, "this kernel has no %s tracepoint; use one that has it", tracepoint);
    }

    int r = bpf_object__load(probes->object);
    if (r < 0)
        return kernel_explain(kernel, r, "load the probes", error);

    r = map_array(probes, "cpus", &probes->cpus);
    if (r == 0)
        r = map_array(probes, ".data", &probes->measuring_since_ns);
    for (const struct map_spec *map = spec->maps; r == 0 && map && map->name; map++)
        if (map->mapping)
            r = map_array(probes, map->name, map->mapping);
    if (r < 0)
        return kernel_explain(kernel, r, "map the counters", error);

    probes->n_cpus = kernel->n_cpus;
    probes->n_cpus_online = kernel->n_cpus_online;
    probes->row_size = bpf_map__value_size(find_map(probes, "cpus"));
    probes->drop_reasons = spec->drop_reasons;
    return 0;
}

/* Attaches the loaded programs whose section is tp_btf/NAME or iter/NAME, unless their autoattach is off. */
static int probes_attach(struct probes *probes, const struct kernel *kernel, struct health *health, struct error *error)
{
    struct bpf_program *program;

    bpf_object__for_each_program (program, probes->object) {
        bool is_iterator = skip_prefix(bpf_program__section_name(program), "iter/");

        if (!(tracepoint_of(program) || is_iterator) || !bpf_program__autoattach(program))
            continue;

        struct bpf_link *link = bpf_program__attach(program);
        if (!link)
            return kernel_explain(kernel, -errno, "attach the probes", error);
        assert(probes->n_links < PROBES_LINKS_MAX);
        probes->links[probes->n_links++] = (struct kept_link){link, bpf_program__name(program)};

        struct probe_status *status = health_add_probe(health, NULL, is_iterator ? "iterator" : "tp_btf");
        snprintf(status->own_name, sizeof(status->own_name), "%s", bpf_program__name(program));
        status->name = status->own_name;
        status->attached = true;
    }
    return 0;
}

int probes_start(struct probes *probes, const struct kernel *kernel, const struct probes_spec *spec,
                 struct health *health, struct error *error)
{
    int r = probes_open(probes, kernel, spec, error);

    if (r == 0)
        r = probes_load(probes, kernel, spec, error);
    return r < 0 ? r : probes_attach(probes, kernel, health, error);
}

int probes_map_fd(const struct probes *probes, const char *name)
{
    return bpf_map__fd(find_map(probes, name));
}

int probes_open_iterator(const struct probes *probes, const char *program)
{
    for (size_t i = 0; i < probes->n_links; i++)
        if (streq(probes->links[i].program, program))
            return bpf_iter_create(bpf_link__fd(probes->links[i].link));
    return -ENOENT;
}

void probes_keep_fd(struct probes *probes, int fd, const char *program)
{
    assert(probes->n_fds < PROBES_FDS_MAX);
    probes->fds[probes->n_fds++] = (struct kept_fd){fd, program};
}

void probes_close_fds(struct probes *probes, size_t n_left)
{
    while (probes->n_fds > n_left)
        close(probes->fds[--probes->n_fds].fd);
}

uint32_t thread_table_size(uint64_t wanted)
{
    uint32_t size = 64;

    while (size < wanted)
        size *= 2;
    return size;
}

void probes_switch(struct probes *probes, bool on)
{
    if (probes->measuring_since_ns)
        *probes->measuring_since_ns = on ? clock_now_ns() : MEASURING_OFF;
}

void probes_close(struct probes *probes)
{
    probes_switch(probes, false);
    probes_close_fds(probes, 0);
    for (size_t i = 0; i < probes->n_links; i++)
        bpf_link__destroy(probes->links[i].link);
    for (size_t i = 0; i < probes->n_mappings; i++)
        munmap(probes->mappings[i].address, probes->mappings[i].size);
    bpf_object__close(probes->object);
    *probes = (struct probes){0};
}
