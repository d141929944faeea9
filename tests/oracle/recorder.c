/* SPDX-License-Identifier: MIT */
/*
 * Usage: recorder OBJECT FILE
 *
 * Attaches recorder.bpf.c and prints "ready". One line of input starts a recording, and the next ends it and writes
 * FILE. The ring buffer is read only then, so that the recorder is no part of the load.
 */
#include <bpf/libbpf.h>
#include <err.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

struct control {
    __u64 is_recording;
    __u64 lost;
};

static bool await_line(void)
{
    char line[16];

    return fgets(line, sizeof(line), stdin);
}

/* Forces a switch on each CPU. A switch tells what runs there, and that no program of ours is still under way. */
static void visit_cpus(void)
{
    for (long cpu = sysconf(_SC_NPROCESSORS_ONLN) - 1; cpu >= 0; cpu--) {
        cpu_set_t set;

        CPU_ZERO(&set);
        CPU_SET(cpu, &set);
        if (sched_setaffinity(0, sizeof(set), &set) < 0)
            err(1, "cannot move to CPU %ld", cpu);
        usleep(1000);
    }
}

static int write_record(void *file, void *record, size_t size)
{
    return fwrite(record, size, 1, file) == 1 ? 0 : -1;
}

static void save(int ring_fd, const char *path)
{
    FILE *file = fopen(path, "we");
    struct ring_buffer *ring = file ? ring_buffer__new(ring_fd, write_record, file, NULL) : NULL;

    if (!ring || ring_buffer__consume(ring) < 0 || fclose(file) != 0)
        err(1, "cannot write %s", path);
    ring_buffer__free(ring);
}

int main(int argc, char **argv)
{
    struct bpf_object *object = argc == 3 ? bpf_object__open(argv[1]) : NULL;
    struct bpf_program *program;

    if (!object || bpf_object__load(object) < 0)
        err(1, "cannot load the object");
    bpf_object__for_each_program (program, object)
        if (!bpf_program__attach(program))
            err(1, "cannot attach %s", bpf_program__name(program));

    volatile struct control *control = mmap(NULL, sizeof(*control), PROT_READ | PROT_WRITE, MAP_SHARED,
                                            bpf_object__find_map_fd_by_name(object, ".bss"), 0);

    if (control == MAP_FAILED)
        err(1, "cannot map the object's variables");
    setlinebuf(stdout);
    puts("ready");
    while (await_line()) {
        control->lost = 0;
        control->is_recording = 1;
        visit_cpus();
        puts("recording");
        await_line();
        control->is_recording = 0;
        visit_cpus();
        save(bpf_object__find_map_fd_by_name(object, "records"), argv[2]);
        printf("lost %llu\n", control->lost);
    }
    return 0;
}
