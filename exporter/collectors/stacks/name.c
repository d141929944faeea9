/* SPDX-License-Identifier: MIT */
/* Turns a profile's addresses and cgroup ids into names. No kernel address gets past this file. */
#include <fts.h>
#include <inttypes.h>

#include "exporter/base/util.h"
#include "exporter/collectors/stacks/profile.h"
#include "exporter/loader/off_state.h"

/* A return address points after its call, and so perhaps into the next function. Frame 0 is not a return address. */
static uint64_t call_site(const __u64 *frames, size_t i)
{
    return frames[i] - (i > 0);
}

static void add_addresses(struct profile *profile, struct resolver *kernel, const struct stack *stack)
{
    uint64_t offset;

    for (size_t i = 0; i < KERNEL_FRAMES && stack->kernel[i]; i++)
        resolver_add(kernel, call_site(stack->kernel, i));
    for (size_t i = 0; i < USER_FRAMES && stack->user[i]; i++) {
        struct mapped_file *file = processes_find(&profile->processes, stack->pid, call_site(stack->user, i), &offset);

        if (file)
            resolver_add(&file->resolver, offset);
    }
}

static void add_frame(struct profile *profile, struct sample *sample, const char *name)
{
    sample->frames[sample->n_frames++] = profile_intern(profile, name);
}

static bool is_tracing_frame(const char *name)
{
    return !name || strstr(name, "bpf_") || skip_prefix(name, "__traceiter_");
}

static void add_kernel_frames(struct profile *profile, const struct resolver *kernel, const struct stack *stack,
                              struct sample *sample)
{
    size_t i = 0;

    while (i < KERNEL_FRAMES && stack->kernel[i] &&
           is_tracing_frame(resolver_name(kernel, call_site(stack->kernel, i))))
        i++;
    for (; i < KERNEL_FRAMES && stack->kernel[i]; i++) {
        const char *name = resolver_name(kernel, call_site(stack->kernel, i));

        add_frame(profile, sample, name ? name : "[kernel]");
    }
    if (sample->n_frames == 0)
        add_frame(profile, sample, "[kernel]");
    if (stack->kernel[KERNEL_FRAMES - 1])
        add_frame(profile, sample, "[truncated]");
}

static void add_user_frames(struct profile *profile, const struct stack *stack, struct sample *sample)
{
    for (size_t i = 0; i < USER_FRAMES && stack->user[i]; i++) {
        uint64_t offset;
        const struct mapped_file *file =
            processes_find(&profile->processes, stack->pid, call_site(stack->user, i), &offset);
        const char *name = file ? resolver_name(&file->resolver, offset) : "[unknown]";
        char file_and_offset[96];

        if (!name)
            snprintf(file_and_offset, sizeof(file_and_offset), "%s+0x%" PRIx64, file->name, offset);
        add_frame(profile, sample, name ? name : file_and_offset);
    }
    if (stack->user[USER_FRAMES - 1])
        add_frame(profile, sample, "[truncated]");
}

static int compare_cgroups(const void *a, const void *b)
{
    uint64_t one = ((const struct stack_total *)a)->stack.cgroup_id,
             other = ((const struct stack_total *)b)->stack.cgroup_id;

    return (one > other) - (one < other);
}

/* The totals must be sorted by cgroup id, and sample N must have been made from total N. */
static void name_cgroups(struct profile *profile, const struct hierarchy *hierarchy, const struct stack_total *totals,
                         size_t n)
{
    char *roots[] = {(char *)hierarchy->path, NULL};
    FTS *tree =
        hierarchy->path[0] ? fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, NULL) : NULL;
    struct stack_total wanted;

    for (const FTSENT *entry; tree && (entry = fts_read(tree));) {
        if (entry->fts_info != FTS_D)
            continue;
        wanted.stack.cgroup_id = entry->fts_ino;

        const struct stack_total *total = bsearch(&wanted, totals, n, sizeof(*totals), compare_cgroups);
        while (total && total > totals && compare_cgroups(total - 1, &wanted) == 0)
            total--;
        for (; total && total < totals + n && compare_cgroups(total, &wanted) == 0; total++)
            ((struct sample *)profile->samples.data)[total - totals].cgroup =
                profile_intern(profile, entry->fts_level > 0 ? entry->fts_path + strlen(hierarchy->path) : "/");
    }
    if (tree)
        fts_close(tree);
}

static void add_sample(struct profile *profile, struct sample *sample, uint64_t value)
{
    sample->value = (uint64_t)((double)value / profile->sample_share + 0.5);
    buf_put(&profile->samples, sample, sizeof(*sample));
}

static void name_totals(struct profile *profile, FILE *kallsyms, const struct stack_total *totals, size_t n)
{
    struct resolver kernel = {0};

    processes_sort(&profile->processes);
    for (size_t i = 0; i < n; i++)
        add_addresses(profile, &kernel, &totals[i].stack);
    if (kallsyms)
        resolver_read_kernel(&kernel, kallsyms);
    for (struct mapped_file *file = profile->processes.files;
         file < profile->processes.files + profile->processes.n_files; file++)
        if (!profile_is_cancelled(profile, 0))
            resolver_read_elf(&file->resolver, file->fd);

    for (const struct stack_total *total = totals; total < totals + n; total++) {
        char comm[sizeof(total->stack.comm) + 1] = "";

        memcpy(comm, total->stack.comm, sizeof(total->stack.comm));
        struct sample sample = {.task = profile_intern(profile, comm),
                                .state = profile_intern(profile, off_state_name(total->stack.off_state))};
        add_kernel_frames(profile, &kernel, &total->stack, &sample);
        add_user_frames(profile, &total->stack, &sample);
        add_sample(profile, &sample, total->value);
    }
    resolver_free(&kernel);
}

void profile_name(struct profile *profile, FILE *kallsyms, const struct hierarchy *hierarchy)
{
    struct stack_total *totals = (struct stack_total *)profile->totals.data;
    size_t n = profile->totals.len / sizeof(*totals);

    if (n > 0) {
        qsort(totals, n, sizeof(*totals), compare_cgroups);
        name_totals(profile, kallsyms, totals, n);
    }
    if (n > 0 && !profile->samples.error)
        name_cgroups(profile, hierarchy, totals, n);
    if (profile->lost_value > 0) {
        struct sample lost = {0};

        add_frame(profile, &lost, "[lost]");
        add_sample(profile, &lost, profile->lost_value);
    }
}
