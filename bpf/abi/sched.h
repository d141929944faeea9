/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The layouts that the sched object shares with its collector. */
#pragma once

#include "bpf/abi/stalls.h"

enum wait_kind {
    WAIT_WAKEUP,
    WAIT_PREEMPTED,
    N_WAIT_KINDS,
};

enum priority {
    PRIORITY_REALTIME,
    PRIORITY_NORMAL,
    PRIORITY_LOW,
    N_PRIORITIES,
};

enum slice_end {
    END_BLOCKED,
    END_PREEMPTED,
    N_SLICE_ENDS,
};

/* A slot is the number of a named cgroup. The first two stand for no cgroup, and are only ever culprits. */
enum slot {
    SLOT_UNKNOWN,
    SLOT_IDLE,
    SLOT_KERNEL,
    SLOT_OTHER,
    SLOT_FIRST_NAMED,
};

#define NAMES_MAX 12000

/*
 * A culprit is a slot, or CULPRIT_FIRST_FAMILY plus the number of a family of kernel threads. As victims, all families
 * share SLOT_KERNEL.
 */
#define CULPRIT_FIRST_FAMILY 0x3f00U
_Static_assert(SLOT_FIRST_NAMED + NAMES_MAX <= CULPRIT_FIRST_FAMILY, "no slot has a family's number");

enum kernel_family {
    FAMILY_UNLISTED, /* the map "families" had no room for its name */
    FAMILY_KSOFTIRQD,
    FAMILY_FIRST_LISTED,
    N_FAMILY_NUMBERS = 128,
};

union family_name {
    char text[16];
    __u64 words[2];
};

/* A flag beside a slot or a culprit: the cgroup or the task has asked to go last. */
#define GOES_LAST 0x8000U

/* The first three causes have the numbers of the slots that stand for them. */
enum cause {
    CAUSE_UNKNOWN = SLOT_UNKNOWN,
    CAUSE_IDLE = SLOT_IDLE,
    CAUSE_KERNEL = SLOT_KERNEL,
    CAUSE_NEIGHBOR = SLOT_OTHER,
    CAUSE_SELF,
    CAUSE_LOW_PRIORITY,
    CAUSE_INTERRUPT,
    CAUSE_STEAL,
    N_CAUSES,
};

/* The map "pairs" is a table of victims by culprits: first slots, then families. */
#define SLOT_COLUMNS (SLOT_FIRST_NAMED + 512)
#define CULPRIT_COLUMNS (SLOT_COLUMNS + N_FAMILY_NUMBERS)

struct pair_row {
    __u64 ns[CULPRIT_COLUMNS];
};

/* A far slot has no column. Its time is in a hash map, with the key victim << FAR_VICTIM_SHIFT | culprit. */
#define FAR_VICTIM_SHIFT 16

/* A value in the map "cgroup_slots" is a slot or SLOT_UNKNOWN, GOES_LAST, and above them its name's number or 0. */
#define NAME_NUMBER_SHIFT 16

struct sched_config {
    __u64 top_cgroup_id; /* the root of the tree that user space sees */
    __u64 site_min_ns;   /* the shortest block that the map "sites" takes; MEASURING_OFF for none */
    /* The distance from a CPU's run queue to another of its per-CPU variables, or 0 if the kernel lists no such one. */
    __s64 kvm_steal_offset, arm_steal_offset, irqtime_offset;
    struct filter_config filter;
    __u32 thread_mask;  /* the size of the thread table, less one */
    __u32 n_slots;      /* 0 switches the per-cgroup work off */
    __u32 n_fixed_rows; /* n_slots, or 0 if the CPUs lend their rows */
    bool lends_rows;
    bool switch_has_state;
    bool queues_are_per_cpu; /* a cgroup's queues are per-CPU data, and not an array of pointers */
    bool cgroup_v1;
    bool has_short_path;  /* there is no filter, and "by_task" is off: see bpf/sched/short_path.h */
    bool count_by_task;   /* fill the map "by_task" */
    bool task_is_process; /* by pid, and not by tid */
    bool task_is_name;    /* by the thread's name */
};

/* Each cgroup of the v2 hierarchy that is made or removed is logged. */
#define CHANGES_LOGGED 32

struct cgroup_change {
    __u64 id, at_ns;
    bool is_removal;
    __u32 n_outer;  /* how many levels of the path lead to config.top_cgroup_id, or ~0 if it does not lie below that */
    char path[480]; /* from the real root, and cut if it is too long */
};

/* Memory that both sides write to. */
struct sched_policy {
    __u32 epoch;   /* user space adds EPOCH_STEP to make every thread look up its cgroup again */
    __u32 far_map; /* which of the two maps of far pairs to write to */
    __u32 unused[14];
    __u64 cgroup_events;                      /* cgroups made and removed */
    __u64 listed_families, unlisted_families; /* names added to the map "families", and lookups that found no room */
    __u64 unlisted_pairs;                     /* charges that found no room in a map of far pairs */
    __u64 unrecorded_stalls;                  /* lost because two CPUs wanted one record at once */
    __u64 n_changes;                          /* the next index into `changes`, modulo CHANGES_LOGGED */
    struct cgroup_change changes[CHANGES_LOGGED];
};
#define EPOCH_STEP 0x9e3779b1U

/* One cache line per thread. A timestamp of 0 means "not now", or "since before measuring began". */
struct thread {
    union thread_owner owner;
    __u64 switched_ns; /* its last switch, in or out */
    __u64 wait_since_ns;
    __u64 blamed_until_ns;  /* the part of the wait before this time has been charged */
    __u64 throttle_mark_ns; /* its queue's total of throttled time at blamed_until_ns */
    __u64 taken_mark;       /* its CPU's totals of taken time at blamed_until_ns: see bpf/sched/clock.h */
    __u32 account_key;      /* from the cgroup and the epoch for which `account` is valid */
    __u32 displaced;
    __u16 switches; /* the kernel's count at the last switch-out, which shows if one was not reported */
    __u16 queue;    /* which queue throttle_mark_ns belongs to, with QUEUE_HELD; or 0 */
    __u16 account;  /* the thread as a culprit, with GOES_LAST if its cgroup does */
    __u8 off_state; /* with WAS_THROTTLED */
    bool was_woken; /* a waker came while it was still on a CPU */
} __attribute__((aligned(64)));
_Static_assert(sizeof(struct thread) == 64, "a switch touches one cache line per thread");

#define WAS_THROTTLED 0x80U /* a quota has held it during this wait */
#define QUEUE_HELD 1U       /* the queue was throttled when the mark was taken */

#define SLOT_FLOOR_LOG2 (-20)
#define SLOT_BUCKETS 29 /* schema 0; the last starts at 128 s */

enum blocked_state {
    BLOCKED_IOWAIT,
    BLOCKED_UNINTERRUPTIBLE,
    N_BLOCKED_STATES,
};

/* The causes add up to the sum of the histogram of waits, so that has no counter of its own. */
struct slot_times {
    __u64 throttled_ns;
    __u64 blocked_ns[N_BLOCKED_STATES];
    __u64 interrupted_ns[N_TAKERS];
    __u64 cause_ns[N_CAUSES];
    __u64 oncpu_ns;
};

/* One slot's part of a CPU's row. These are most of the exporter's memory on a large machine. */
struct slot_row {
    union {
        struct slot_times times;
        __u64 time_words[sizeof(struct slot_times) / sizeof(__u64)];
    };
    __u64 pending; /* time for one culprit that is not in "pairs" yet: ns << PENDING_SHIFT | the culprit */
    __u32 buckets[SLOT_BUCKETS]; /* they wrap, and user space adds up their growth */
    __u32 slow_wakeups_us;       /* the stalls that followed a wakeup. It wraps too */
};
#define PENDING_SHIFT 16

/* What a CPU has in place of a row for every slot, on a very large host: see bpf/sched/lending.h. */
#define LENT_ROWS 80
#define PLACE_RECALLED 0x80U /* user space is taking the row back */

struct lent_rows {
    struct slot_row rows[LENT_ROWS + 1]; /* the last is the scratch row */
    __u64 n_lent;                        /* the next to be lent, modulo LENT_ROWS */
    __u64 n_returned;                    /* user space writes it */
    __u64 n_shared_updates;
    __u8 places[SLOT_FIRST_NAMED + NAMES_MAX]; /* each slot's index into `rows` plus one, with PLACE_RECALLED; or 0 */
};

/* The key of "by_task". */
union task_key {
    char comm[16];
    __u32 id;
};

struct task_waits {
    char comm[16];
    __u64 sum_ns, oncpu_ns;
    __u64 buckets[SLOT_BUCKETS];
};

/* The key of "sites": where a task blocked. All zeros takes the time of those that do not fit. */
#define SITE_FRAMES 3
#define SITES_MAX 4096

struct site {
    __u64 frames[SITE_FRAMES];
};

/* What ran on a CPU, by its task clock: the latest runs exactly, and further back the culprit at every 2^20 ns. */
#define RING_RUNS 256
#define RING_STEPS 4096
#define RING_STEP_SHIFT 20

struct ring {
    __u64 since_ns[RING_RUNS];
    __u64 since_wall_ns[RING_RUNS];
    __u16 culprits[RING_RUNS];
    __u16 steps[RING_STEPS];
};

/* The latest throttles that began on a CPU. */
#define THROTTLES_LOGGED 128

struct throttle {
    __u64 began_ns, ended_ns;
    __u64 total_before_ns; /* the earlier throttled time of the group's queue */
    __u64 taken_ns;        /* the CPU's, when it began */
    __u16 group;           /* whose quota ran out; 0 in an unused entry */
};

/* A CPU's sources of taken time, as they were last read. */
struct taken_reading {
    __u64 total_ns[N_TAKERS];
    __u64 unseen_interrupt_ns; /* how far the kernel's own total of interrupt time is ahead of ours */
};

/* An unthrottled part of a wait, on the wall clock. */
#define STRETCHES_MAX 8

struct stretch {
    __u64 from_ns, to_ns;
    __u64 to_task_ns; /* its end on the task clock, if a throttle began then; else 0 */
    __u64 total_ns;   /* the time to charge, which includes a share of any stretches that were left out */
};

/*
 * Working memory for charging a throttled wait. BPF's stack is small, and on 5.10 a global function takes no
 * pointers.
 */
struct settlement {
    __u64 from_ns, to_ns;   /* the span being charged, on the wall clock */
    struct wait_part whole; /* the same span */
    /* The search for throttles goes backwards from to_ns, and has got this far, on each clock. */
    __u64 searched_from_ns, searched_from_task_ns;
    __u64 unthrottled_ns; /* the sum of the stretches */
    __u32 n_stretches;
    __u32 stride, n_to_skip; /* of more stretches than fit, one in each `stride` is kept */
    struct stretch stretches[STRETCHES_MAX];
    struct wait_part current, longest;
    struct wait_part last; /* the result of settling the last of a wait, throttled or not */
};

#define LONGEST_WINDOW_NS 60000000000ULL

/* The longest wait of one minute of the clock. */
struct longest {
    __u64 until_ns;
    __u64 wait_ns;
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the fields are grouped by cache line */
struct sched_cpu {
    struct drops drops;

    /* Every switch uses this cache line. */
    __u64 switches;
    __u64 slice_since_ns;
    __u32 running_tid;
    __u16 running_switches, running_slot;
    __u32 run; /* the ring's latest entry, modulo RING_RUNS */
    __u32 run_culprit;
    __u64 run_since_ns, run_since_wall_ns;
    __u64 taken_ns; /* all taken time up to the start of the current slice: the task clock is this far behind */

    struct longest longest[2];   /* this CPU's latest minute with a wait, and the one before */
    __u64 kernel_read_latest_ns; /* the kernel's figures must be read again by then */
    struct taken_reading reading;

    __u64 seen_grains[N_TAKERS]; /* `reading` as of the start of the current slice */
    __u64 throttled_until_ns;    /* the latest end of any logged throttle */
    __u64 rq_clock_lag_ns;       /* how far the scheduler's clock is behind ours */
    __u64 rq_synced_ns;          /* when that was last measured */
    __u64 rq_identity;
    __u64 unblamed_until_ns; /* the result of blame_latest_runs */
    __u64 latest_hold;       /* an index into `holds`, modulo HOLDS */
    struct hist wait[N_WAIT_KINDS][N_PRIORITIES];
    struct hist oncpu[N_SLICE_ENDS];
    struct hist offcpu[N_OFF_STATES];
    struct hist throttled;
    struct ring ring;
    __u64 latest_throttle; /* an index into `throttles`, modulo THROTTLES_LOGGED */
    struct throttle throttles[THROTTLES_LOGGED];
    struct settlement settlement;
    struct hold holds[HOLDS];
    union { /* the loader cuts either to n_slots */
        struct slot_row slots[SLOT_FIRST_NAMED + NAMES_MAX] ROW_ALIGNED;
        struct lent_rows lent;
    };
};
_Static_assert(sizeof(struct sched_cpu) < 4 << 20, "older kernels hold a map's value to 4 MiB: lower NAMES_MAX");

ABI_INLINE void longest_record(struct longest longest[2], __u64 now_ns, __u64 wait_ns)
{
    if (now_ns >= longest[0].until_ns) {
        longest[1] = longest[0];
        longest[0] = (struct longest){now_ns - now_ns % LONGEST_WINDOW_NS + LONGEST_WINDOW_NS, wait_ns};
    } else if (wait_ns > longest[0].wait_ns) {
        longest[0].wait_ns = wait_ns;
    }
}

/* The longest wait of this minute and the one before. */
ABI_INLINE __u64 longest_read(const volatile struct longest longest[2], __u64 now_ns)
{
    __u64 result = 0;

    for (int i = 0; i < 2; i++) {
        __u64 wait_ns = now_ns < longest[i].until_ns + LONGEST_WINDOW_NS ? longest[i].wait_ns : 0;

        if (wait_ns > result)
            result = wait_ns;
    }
    return result;
}
