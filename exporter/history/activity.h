/* SPDX-License-Identifier: MIT */
/*
 * An activity is what one subject, such as a cgroup, did during some time. It holds growth and not totals, so two
 * activities add up to that of the longer time. Collectors write them, the history keeps them, and the summary reads
 * them. Durations are in microseconds, which pack smaller.
 *
 * Every string comes from one table of words (words.h), so equal strings have equal addresses. NULL stands for none.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NS_PER_US UINT64_C(1000)
#define US_PER_SECOND UINT64_C(1000000)

enum subject {
    SUBJECT_WAITS, /* of the whole node, by kind */
    SUBJECT_NODE,  /* its oldest wait, its switches as the count, its paused time as the total, and unnamed stalls */
    SUBJECT_ONCPU,
    SUBJECT_OFFCPU,
    SUBJECT_SOFTIRQ,
    SUBJECT_SOFTIRQ_CPU, /* only CPUs with many softirqs */
    SUBJECT_FUNCTION,
    SUBJECT_HITS,
    SUBJECT_DROPS,
    SUBJECT_CGROUP,
};

#define NODE_NAME "node"

/* Bucket 0 ends at 2^ACTIVITY_FLOOR_LOG2 seconds, and each later one at twice the one before. */
#define ACTIVITY_BUCKETS 29
#define ACTIVITY_FLOOR_LOG2 (-20)

#define ACTIVITY_CAUSES 8
extern const char *const activity_cause_names[ACTIVITY_CAUSES];

enum held_by {
    HELD_BY_UNKNOWN,
    HELD_BY_TASK,
    HELD_BY_IDLE,
    HELD_BY_INTERRUPT,
    HELD_BY_STEAL,
    N_HELD_BY,
};

extern const char *const held_by_names[N_HELD_BY];

/* What a stall, a wait of 1 ms or more, shows beyond its cause. */
enum stall_kind {
    STALL_PLAIN,
    STALL_BEHIND_REALTIME, /* a real-time task of another cgroup held the CPU */
    STALL_REALTIME_LIMIT,  /* a real-time task had to give way, because real-time tasks had used up their share */
    STALL_FAIR_SERVER,     /* the same, where the kernel's fair server took the CPU from it */
    /* A task of its own cgroup held the CPU, and: */
    STALL_CROWDED,    /* no other CPU was idle */
    STALL_CONFINED,   /* another CPU was idle, on which it may not run */
    STALL_ISOLATED,   /* it might have run on an idle CPU, but the kernel moves no task to or from an isolated one */
    STALL_UNBALANCED, /* it might have run on an idle CPU, and the kernel did not move it */
    N_STALL_KINDS,
};

/* An activity keeps the longest stall of each of these groups of kinds. */
enum example {
    EXAMPLE_PLAIN,
    EXAMPLE_REALTIME,
    EXAMPLE_SELF,
    N_EXAMPLES,
};

struct example_task {
    const char *comm, *cgroup;
    uint64_t pid, tid, is_realtime; /* a tid of 0 for no task */
};

struct example_stall {
    uint64_t wait_us; /* 0 for none */
    uint64_t at_ns, is_ongoing, kind, cpu, held_by, held_us;
    uint64_t idle_cpu, n_allowed_cpus; /* for the kinds in which a CPU was idle */
    struct example_task task, holder;
};

/* A list of tallies has the largest first, and ends early at one without a name. When it is full, the smallest goes. */
struct tally {
    const char *name;
    uint64_t us;
};

enum activity_flag {
    ACTIVITY_HAS_ENDED = 1, /* its cgroup was removed, soon after it was made */
    ACTIVITY_HOLDS_EXPORTER = 2,
};

/* The figures that simply add up. */
struct figures {
    uint64_t oncpu_us;
    union {
        struct {
            uint64_t unknown_us, idle_us, kernel_us, neighbor_us, self_us, low_priority_us, interrupt_us, steal_us;
        };
        uint64_t cause_us[ACTIVITY_CAUSES];
    };
    uint64_t interrupted_us, stolen_us; /* parts of oncpu_us */
    uint64_t sampled_us;                /* the time on a CPU from which `threads` was tallied */
    uint64_t total_us, count;           /* for subjects other than cgroups: the sum of the buckets, or a plain count */
    uint64_t throttled_us, iowait_us, uninterruptible_us;
    uint64_t slow_wakeups_us;         /* the stalls that followed a wakeup */
    uint64_t ticks_with_new_work;     /* those in which a process that had not been seen before was busy */
    uint64_t stall_us[N_STALL_KINDS]; /* only a few of the longest stalls in each second are looked at */
};

struct activity {
    enum subject subject;
    const char *name;
    const char *path, *command, *alias;
    uint64_t flags;
    struct figures figures;
    uint64_t buckets[ACTIVITY_BUCKETS]; /* a cgroup's are those of its waits */
    uint64_t longest_us;
    uint64_t oldest_us, oldest_at_ns; /* the age of a wait or call that was still going on, and when */
    struct tally culprits[8], kernel_threads[3];
    struct tally jobs[2]; /* the time of culprits that may be short-lived, by the path of the cgroup that they are in */
    struct tally threads[4];
    struct example_stall examples[N_EXAMPLES];
};

#define TALLIES(list) (list), sizeof(list) / sizeof(struct tally)
#define FOR_EACH_TALLY(one, list) \
    for (const struct tally *(one) = (list); (one) < (list) + sizeof(list) / sizeof(*(one)) && (one)->name; (one)++)

void tally_add(struct tally *list, size_t n, const char *name, uint64_t us);

/* Adds a later activity of the same subject and name. */
void activity_add(struct activity *sum, const struct activity *later);
void activity_add_stall(struct activity *activity, const struct example_stall *stall, uint64_t weight_us);

/* The number of samples that were longer than 2^log2 seconds. */
uint64_t activity_count_above(const struct activity *activity, int log2);

static inline uint64_t activity_count(const struct activity *activity)
{
    return activity_count_above(activity, ACTIVITY_FLOOR_LOG2 - 1);
}

/* A cgroup's waits, except those of threads that asked to go last. */
uint64_t activity_waited_us(const struct activity *activity);
/* Those, its throttled time and its time on a CPU. */
uint64_t activity_runnable_us(const struct activity *activity);
/* The part of that in which it did no work of its own. */
uint64_t activity_lost_us(const struct activity *activity);

/* Whether a cgroup has any time of its own. One that the filters leave out may have only the names of its threads. */
bool activity_has_time(const struct activity *activity);

/* The activities of some stretch of time, in the order of their subjects. */
struct window {
    uint64_t from_ns, to_ns;
    size_t n;
    struct activity *activities;
};

#define FOR_EACH_ACTIVITY(one, window, of_subject)                                                                 \
    for (const struct activity *(one) = (window)->activities; (one) && (one) < (window)->activities + (window)->n; \
         (one)++)                                                                                                  \
        if ((one)->subject == (of_subject))

/* Returns an empty activity if there is none of that name. */
const struct activity *window_get(const struct window *window, enum subject subject, const char *name);
