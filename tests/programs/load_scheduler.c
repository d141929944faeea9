/* SPDX-License-Identifier: MIT */
/* Keeps the sched_ext scheduler in the file argv[1] loaded until its input has a line or ends. */
#include <bpf/libbpf.h>
#include <err.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    struct bpf_object *object = argc == 2 ? bpf_object__open(argv[1]) : NULL;

    if (!object)
        errx(1, "cannot open the scheduler");

    /* Only a sleepable program may create queues, and libbpf 1.1 has no section name for one. */
    struct bpf_program *init = bpf_object__find_program_by_name(object, "init");
    if (init)
        bpf_program__set_flags(init, BPF_F_SLEEPABLE);
    if (bpf_object__load(object) < 0)
        errx(1, "cannot load the scheduler");

    struct bpf_map *map;
    struct bpf_link *link = NULL;
    bpf_object__for_each_map (map, object)
        if (bpf_map__type(map) == BPF_MAP_TYPE_STRUCT_OPS)
            link = bpf_map__attach_struct_ops(map);
    if (!link)
        errx(1, "cannot start the scheduler");
    puts("loaded");
    fflush(stdout);
    getchar();
    return bpf_link__destroy(link) < 0;
}
