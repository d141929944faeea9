/*
 * Runs the programs of the hardirq or softirq object in a given order, as the interrupts of a kernel that nests them
 * would. Prints the number of samples and of unpaired drops.
 *
 * Usage: nest OBJECT BTF STEP...   A step is PROGRAM:ARGUMENT, or "wait" for more than a second.
 */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <err.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bpf/abi/hardirq.h"

static struct bpf_object *load(const char *path, const char *btf)
{
    LIBBPF_OPTS(bpf_object_open_opts, options, .btf_custom_path = btf);
    struct bpf_object *object = bpf_object__open_file(path, &options);
    struct bpf_map *map;

    if (!object)
        err(1, "%s", path);
    bpf_object__for_each_map (map, object) {
        if (bpf_map__is_internal(map) && strstr(bpf_map__name(map), ".data"))
            *(__u64 *)bpf_map__initial_value(map, &(size_t){0}) = 1; /* measuring_since_ns */
        else if (!bpf_map__is_internal(map))
            bpf_map__set_max_entries(map, (__u32)sched_getcpu() + 1);
    }
    if (bpf_object__load(object) < 0)
        err(1, "load");
    return object;
}

static void run(const struct bpf_object *object, char *step)
{
    const struct bpf_program *program = bpf_object__find_program_by_name(object, strsep(&step, ":"));
    __u64 arguments[2] = {step ? strtoull(step, NULL, 10) : 0};
    LIBBPF_OPTS(bpf_test_run_opts, options, .ctx_in = arguments, .ctx_size_in = sizeof(arguments));

    if (!step)
        usleep(1100000);
    else if (!program || bpf_prog_test_run_opts(bpf_program__fd(program), &options) < 0)
        err(1, "run");
}

int main(int argc, char **argv)
{
    static union {
        struct hardirq_cpu hard;
        struct plain_cpu soft;
    } row;
    cpu_set_t here;
    __u64 samples = 0;

    CPU_ZERO(&here);
    CPU_SET((size_t)sched_getcpu(), &here);
    if (argc < 3 || sched_setaffinity(0, sizeof(here), &here) < 0)
        errx(2, "usage: nest OBJECT BTF STEP...");

    struct bpf_object *object = load(argv[1], argv[2]);
    for (int i = 3; i < argc; i++)
        run(object, argv[i]);
    if (bpf_map_lookup_elem(bpf_object__find_map_fd_by_name(object, "cpus"), &(int){sched_getcpu()}, &row) < 0)
        err(1, "lookup");

    const struct hist *hist = strstr(argv[1], "hardirq") ? &row.hard.by_name[0] : &row.soft.events[0].duration;
    for (size_t i = 0; i < HIST_BUCKETS; i++)
        samples += hist->buckets[i];
    printf("%llu %llu\n", samples, row.hard.drops.count[DROP_UNPAIRED]);
    bpf_object__close(object);
    return 0;
}
