/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Finds where in a wait its throttles lay. Only the stretches between them may be blamed. During a throttle nothing
 * but neighbors and the idle loop can run, so blaming that time would accuse them of what the quota did.
 *
 * Each CPU logs the throttles that begin on it, under the group whose quota ran out. A throttle is first assumed to
 * last until the end of the quota's period, and that is corrected when the same group is next throttled. The log can
 * still miss a throttle or misjudge its end. So the stretches are finally lengthened or shortened until they add up
 * to the wait that throttle.h measured.
 */
#pragma once

#include "bpf/sched/ring.h"

#define THROTTLED_UNKNOWN (~0ULL)

/*
 * Returns 1 if `group` is in the set, else 0. A set holds up to four ids in the 16-bit lanes of one word. This looks
 * for a lane of zeros, since four branches would multiply the verifier's work.
 */
static __always_inline __u64 groups_have(__u64 groups, __u16 group)
{
    const __u64 lanes = 0x0001000100010001;
    __u64 differences = groups ^ group * lanes, has = ((differences - lanes) & ~differences & lanes << 15) >> 1;

    has = exceeds(has, 0) & exceeds(group, 0);
    OPAQUE(has);
    return has;
}

__noinline int throttle_log_add(__u32 group, __u64 began_ns, __u64 ends_ns, __u64 total_before_ns)
{
    struct sched_cpu *cpu = this_cpu();

    if (!cpu)
        return 0;
#pragma nounroll
    for (__u32 age = 0; age < THROTTLES_LOGGED; age++) {
        struct throttle *earlier = &cpu->throttles[(cpu->latest_throttle - age) % THROTTLES_LOGGED];

        if (earlier->group != group)
            continue;
        if (earlier->ended_ns == ends_ns) /* the same throttle has stopped another task */
            return 0;

        __u64 ended_ns = min_of(earlier->began_ns + (total_before_ns - earlier->total_before_ns), began_ns);
        if (ended_ns > earlier->ended_ns) /* one period did not pay off its debt */
            earlier->ended_ns = ended_ns;
        break;
    }
    if (ends_ns > cpu->throttled_until_ns)
        cpu->throttled_until_ns = ends_ns;
    cpu->throttles[++cpu->latest_throttle % THROTTLES_LOGGED] =
        (struct throttle){began_ns, ends_ns, total_before_ns, cpu->taken_ns, (__u16)group};
    return 0;
}

/* Adds the stretch from `from_ns` up to where the search has got. */
static __always_inline void stretch_add(struct settlement *span, __u64 from_ns)
{
    __u64 to_ns = span->searched_from_ns;

    span->stretches[span->n_stretches++ % STRETCHES_MAX] =
        (struct stretch){from_ns, to_ns, span->searched_from_task_ns, to_ns - from_ns};
    span->unthrottled_ns += to_ns - from_ns;
}

/* Takes one logged throttle out of the span being settled. Returns whether older ones may matter too. */
__noinline int stretches_cut(__u64 began_ns, __u64 ended_ns, __u64 taken_ns, int began_held)
{
    struct sched_cpu *here = this_cpu();

    if (!here)
        return false;

    struct settlement *span = &here->settlement;
    if (began_ns < span->from_ns && !began_held)
        return false;
    if (began_ns < span->from_ns)
        began_ns = span->from_ns;
    if (began_ns >= span->searched_from_ns)
        return true;
    if (span->n_stretches == 0 || span->n_to_skip-- == 0) {
        if (span->n_stretches > 0)
            span->n_to_skip = span->stride - 1;
        stretch_add(span, min_of(ended_ns > began_ns ? ended_ns : began_ns, span->searched_from_ns));
    }
    span->searched_from_ns = began_ns;
    span->searched_from_task_ns = began_ns - taken_ns;
    return began_ns > span->from_ns && span->n_stretches < STRETCHES_MAX;
}

/* How many throttles of these groups a CPU has logged since an instant. */
__noinline int throttles_count(__u32 cpu_number, __u64 groups, __u64 since_ns)
{
    const struct sched_cpu *cpu = array_at(&cpus, cpu_number);
    __u64 count = 0;

#pragma nounroll
    for (__u32 age = 0; cpu && age < THROTTLES_LOGGED; age++) {
        const struct throttle *throttle = &cpu->throttles[(cpu->latest_throttle - age) % THROTTLES_LOGGED];

        if (throttle->began_ns < since_ns)
            break;
        count += groups_have(groups, throttle->group);
    }
    return (int)count;
}

/* For stretches that are all known. The error goes to the start of one of them, and what is left to the oldest. */
__noinline int stretches_trim(__u64 wait_ns, __u32 doubtful)
{
    struct sched_cpu *here = this_cpu();

    if (!here)
        return 0;

    struct settlement *span = &here->settlement;
    struct stretch *stretch = &span->stretches[doubtful % STRETCHES_MAX];
    __u64 others_ns = span->unthrottled_ns - stretch->total_ns;
    stretch->total_ns = wait_ns > others_ns ? wait_ns - others_ns : 0;
#pragma nounroll
    for (__u32 i = 0; i < STRETCHES_MAX && i < span->n_stretches; i++) {
        stretch = &span->stretches[i];
        stretch->total_ns = min_of(stretch->total_ns, wait_ns);
        stretch->from_ns = stretch->to_ns - min_of(stretch->total_ns, stretch->to_ns - span->from_ns);
        wait_ns -= stretch->total_ns;
    }
    return 0;
}

/* For a wait with more stretches than those found. The found ones, except the latest, stand for the others too. */
__noinline int stretches_scale(__u64 wait_ns)
{
    struct sched_cpu *here = this_cpu();

    if (!here)
        return 0;

    struct settlement *span = &here->settlement;
    __u64 found_ns = span->unthrottled_ns - span->stretches[0].total_ns;
    wait_ns -= span->stretches[0].total_ns;
#pragma nounroll
    for (__u32 i = 1; i < STRETCHES_MAX && i < span->n_stretches; i++) {
        struct stretch *stretch = &span->stretches[i];

        stretch->total_ns = share_of(wait_ns, stretch->to_ns - stretch->from_ns, found_ns);
        wait_ns -= stretch->total_ns;
        found_ns -= stretch->to_ns - stretch->from_ns;
    }
    return 0;
}

/*
 * Lists the stretches of the span being settled, the latest first, and sets its unthrottled_ns to the sum of their
 * totals. `groups` are the task's groups that have a quota. `began_held` says that the span began inside a throttle.
 */
__noinline int stretches_find(__u64 groups, __u64 throttled_ns, int began_held)
{
    struct sched_cpu *here = this_cpu();
    const struct sched_cpu *cpu = here ? array_at(&cpus, (__u32)here->settlement.whole.cpu) : NULL;

    if (!here || !cpu)
        return 0;

    struct settlement *span = &here->settlement;
    span->n_stretches = 0;
    span->unthrottled_ns = 0;
    span->searched_from_ns = span->to_ns;
    span->searched_from_task_ns = 0;
    span->stride = (__u32)throttles_count((__u32)span->whole.cpu, groups, span->from_ns) / STRETCHES_MAX + 1;
    span->n_to_skip = (__u32)(span->from_ns >> 4) % span->stride; /* a random phase */
#pragma nounroll
    for (__u32 age = 0; age < THROTTLES_LOGGED;) {
        const struct throttle *throttle = &cpu->throttles[(cpu->latest_throttle - age++) % THROTTLES_LOGGED];

        OPAQUE(age); /* or clang ends the loop with the increment, a shape that Linux before 6.7 refuses */
        if (groups_have(groups, throttle->group) &&
            !stretches_cut(throttle->began_ns, throttle->ended_ns, throttle->taken_ns, began_held))
            break;
    }

    __u64 oldest_ns = cpu->throttles[(cpu->latest_throttle + 1) % THROTTLES_LOGGED].began_ns;
    __u64 unsearched_ns = span->searched_from_ns - span->from_ns, wait_ns = span->to_ns - span->from_ns - throttled_ns;
    bool has_room = span->n_stretches < STRETCHES_MAX;
    if (throttled_ns == THROTTLED_UNKNOWN)
        wait_ns = min_of(span->unthrottled_ns * span->stride + unsearched_ns, span->to_ns - span->from_ns);

    bool lacks_some = span->stride > 1 || (unsearched_ns > 0 && (!has_room || oldest_ns > span->from_ns));
    if (lacks_some && span->unthrottled_ns < wait_ns && span->unthrottled_ns > span->stretches[0].total_ns) {
        stretches_scale(wait_ns);
    } else {
        if (unsearched_ns > 0 && has_room)
            stretch_add(span, span->from_ns);
        /* The doubt is about a throttle at the start that was never logged, or else about the end of the latest. */
        stretches_trim(wait_ns, began_held && unsearched_ns > 0 ? span->n_stretches - 1 : 0);
    }
    span->unthrottled_ns = wait_ns;
    return 0;
}
