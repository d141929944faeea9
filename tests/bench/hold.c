/* SPDX-License-Identifier: MIT */
/* Keeps the kernel's BPF statistics on until its input ends. Attaches every program of each object that it is given. */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <err.h>
#include <stdio.h>

static void attach(const char *path)
{
    struct bpf_object *object = bpf_object__open(path);
    struct bpf_program *program;

    if (!object || bpf_object__load(object) < 0)
        err(1, "cannot load %s", path);
    bpf_object__for_each_program (program, object)
        if (!bpf_program__attach(program))
            err(1, "cannot attach %s", bpf_program__name(program));
}

int main(int argc, char **argv)
{
    if (bpf_enable_stats(BPF_STATS_RUN_TIME) < 0)
        err(1, "cannot turn the statistics on");
    for (int i = 1; i < argc; i++)
        attach(argv[i]);
    if (puts("ready") == EOF || fflush(stdout) == EOF)
        err(1, "cannot write");
    while (getchar() != EOF)
        ;
    return 0;
}
