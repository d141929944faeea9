/* SPDX-License-Identifier: MIT */
/* Turns a profile's addresses and cgroup ids into names. No kernel address gets past this file. */
#include <inttypes.h>

#include "exporter/base/util.h"
#include "exporter/cgroup/paths.h"
#include "exporter/collectors/stacks/profile.h"
#include "exporter/loader/off_state.h"
#include "exporter/loader/softirq_name.h"

/* A return address points after its call, and so perhaps into the next function. Frame 0 is not a return address. */
static uint64_t call_site(const __u64 *frames, size_t i)
{
    return frames[i] - (i > 0);
}

static struct place place_of(const struct profile *profile, const struct stack *stack, size_t i)
{
    return processes_find(&profile->processes, stack->pid, stack->reading, call_site(stack->user, i));
}

static void add_addresses(struct profile *profile, struct resolver *kernel, const struct stack *stack)
{
    for (size_t i = 0; i < KERNEL_FRAMES && stack->kernel[i]; i++)
        resolver_add(kernel, call_site(stack->kernel, i));
    for (size_t i = 0; i < USER_FRAMES && stack->user[i]; i++) {
        struct place place = place_of(profile, stack, i);

        if (place.file)
            resolver_add(&place.file->resolver, place.offset);
    }
}

static void add_frame(struct profile *profile, struct sample *sample, const char *name)
{
    sample->frames[sample->n_frames++] = profile_intern(profile, name);
}

/* Every stack ends in the probe and in the scheduler, which would hide the function that blocked from pprof -top. */
static bool is_common_frame(const char *name)
{
    static const char *const prefixes[] = {"__traceiter_",       "__schedule",       "schedule_timeout",
                                           "schedule_hrtimeout", "schedule_preempt", "io_schedule",
                                           "preempt_schedule",   "__cond_resched",   "_cond_resched"};

    for (size_t i = 0; name && i < ARRAY_SIZE(prefixes); i++)
        if (skip_prefix(name, prefixes[i]))
            return true;
    return !name || strstr(name, "bpf_") || streq(name, "schedule");
}

static void add_kernel_frames(struct profile *profile, const struct resolver *kernel, const struct stack *stack,
                              struct sample *sample)
{
    size_t i = 0;

    while (i < KERNEL_FRAMES && stack->kernel[i] && is_common_frame(resolver_name(kernel, call_site(stack->kernel, i))))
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

static void add_user_frame(struct profile *profile, const struct place *place, struct sample *sample)
{
    const char *name = place->file ? resolver_name(&place->file->resolver, place->offset) : NULL;
    char file_and_offset[96];

    if (!name && place->file && !place->file->is_perf_map) {
        snprintf(file_and_offset, sizeof(file_and_offset), "%s+0x%" PRIx64, place->file->name, place->offset);
        name = file_and_offset;
    }
    add_frame(profile, sample, name ?: "[unknown]");
}

/* The probe went through a file that it did not know yet by the frame pointer, and so may have skipped callers. */
static void add_user_frames(struct profile *profile, const struct stack *stack, struct sample *sample)
{
    struct place place = {0};

    for (size_t i = 0; i < USER_FRAMES && stack->user[i] && !place.is_late; i++) {
        place = place_of(profile, stack, i);
        if (stack->user[i] == FRAME_SIGNAL)
            add_frame(profile, sample, "[signal]");
        else
            add_user_frame(profile, &place, sample);
    }
    if (stack->is_cut || place.is_late)
        add_frame(profile, sample, "[truncated]");
    profile->n_cut += stack->is_cut || place.is_late || stack->kernel[KERNEL_FRAMES - 1];
}

/* The waker is the innermost frame, so that it also shows in folded text and in a flame graph. */
static void add_waker(struct profile *profile, const struct waker *waker, const char *cgroup, struct sample *sample)
{
    AUTO_BUF who = {0};
    AUTO_BUF frame = {0};

    if (waker->kind == WAKER_NONE)
        return;
    if (waker->kind == WAKER_TASK)
        buf_printf(&who, "%.16s pid %u tid %u", waker->name, waker->pid, waker->tid);
    else if (waker->kind == WAKER_HANDLER)
        buf_printf(&who, "interrupt %.16s", waker->name);
    else if (waker->kind == WAKER_SOFTIRQ)
        buf_printf(&who, "softirq %s", softirq_name(waker->tid));
    else
        buf_puts(&who, waker->kind == WAKER_TIMER ? "timer interrupt" : "interrupt");
    buf_printf(&frame, "[woken by %s%s%s]", buf_string(&who), *cgroup ? " in " : "", cgroup);
    sample->waker = profile_intern(profile, buf_string(&who));
    sample->waker_cgroup = profile_intern(profile, cgroup);
    add_frame(profile, sample, buf_string(&frame));
}

static void add_sample(struct profile *profile, struct sample *sample, uint64_t value)
{
    sample->value = (uint64_t)((double)value / profile->sample_share + 0.5);
    buf_put(&profile->samples, sample, sizeof(*sample));
}

static void read_symbols(struct profile *profile, struct resolver *kernel, FILE *kallsyms)
{
    if (kallsyms)
        resolver_read_kernel(kernel, kallsyms);
    for (struct mapped_file *file = profile->processes.files;
         file < profile->processes.files + profile->processes.n_files && !profile_is_cancelled(profile, 0); file++)
        processes_resolve(&profile->processes, file);
}

static void add_total(struct profile *profile, const struct resolver *kernel, const struct cgroup_paths *cgroups,
                      const struct woken_total *woken)
{
    const struct stack *stack = &woken->total.stack;
    char comm[sizeof(stack->comm) + 1] = "";

    memcpy(comm, stack->comm, sizeof(stack->comm));
    struct sample sample = {.task = profile_intern(profile, comm),
                            .cgroup = profile_intern(profile, cgroup_paths_get(cgroups, stack->cgroup_id)),
                            .state = profile_intern(profile, off_state_name(stack->off_state))};
    add_waker(profile, &woken->waker, cgroup_paths_get(cgroups, woken->waker.cgroup_id), &sample);
    add_kernel_frames(profile, kernel, stack, &sample);
    add_user_frames(profile, stack, &sample);
    add_sample(profile, &sample, woken->total.value);
}

void profile_name(struct profile *profile, FILE *kallsyms, const struct hierarchy *hierarchy)
{
    const struct woken_total *totals = (const struct woken_total *)profile->totals.data;
    size_t n = profile->totals.len / sizeof(*totals);
    struct cgroup_paths cgroups = {0};
    struct resolver kernel = {0};

    for (size_t i = 0; i < n; i++) {
        add_addresses(profile, &kernel, &totals[i].total.stack);
        cgroup_paths_want(&cgroups, totals[i].total.stack.cgroup_id);
        cgroup_paths_want(&cgroups, totals[i].waker.cgroup_id);
    }
    if (n > 0) {
        read_symbols(profile, &kernel, kallsyms);
        cgroup_paths_read(&cgroups, hierarchy);
    }
    for (size_t i = 0; i < n; i++)
        add_total(profile, &kernel, &cgroups, &totals[i]);
    resolver_free(&kernel);
    cgroup_paths_free(&cgroups);
    if (profile->lost_value > 0) {
        struct sample lost = {0};

        add_frame(profile, &lost, "[lost]");
        add_sample(profile, &lost, profile->lost_value);
    }
}
