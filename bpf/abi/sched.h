/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The layouts that the sched probes share with their collector. */
#pragma once

#include "bpf/abi/common.h"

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

/* A slot is a row of per-cgroup counters. The first two are only ever culprits. */
enum slot {
    SLOT_UNKNOWN,
    SLOT_IDLE,
    SLOT_KERNEL,
    SLOT_OTHER,
    SLOT_FIRST_NAMED,
};

#define NAMES_MAX 12000

/* A culprit's slot is its cause too, up to the first that is a neighbor. */
enum cause {
    CAUSE_UNKNOWN = SLOT_UNKNOWN,
    CAUSE_IDLE = SLOT_IDLE,
    CAUSE_KERNEL = SLOT_KERNEL,
    CAUSE_NEIGHBOR = SLOT_OTHER,
    CAUSE_SELF,
    CAUSE_LOW_PRIORITY,
    N_CAUSES,
};

/* "pairs" has a row per victim and this many columns. Culprits in later slots share column 0. */
#define CULPRIT_COLUMNS (SLOT_FIRST_NAMED + 512)

struct sched_config {
    __u64 site_min_ns; /* the shortest block that the map "sites" takes; MEASURING_OFF for none */
    struct filter_config filter;
    __u32 thread_mask; /* the size of the thread table, less one */
    __u32 n_slots;     /* 0 switches the per-cgroup work off */
    bool switch_has_state;
    bool cgroup_v1;
    bool count_by_task;   /* fill the map "by_task" */
    bool task_is_process; /* by pid, and not by tid */
};

/* Memory that both sides write to. */
struct sched_policy {
    __u64 epoch; /* rises by EPOCH_STEP when the map "cgroup_slots" has changed */
    __u64 unused[7];
    __u64 cgroup_events; /* cgroups made and removed */
};
#define EPOCH_STEP (1ULL << 40)

/* One cache line per thread. A stamp of 0 means "not now", or "since before we looked". */
struct thread {
    union thread_owner owner;
    __u64 switched_ns; /* its last switch, in or out */
    __u64 wait_since_ns;
    __u64 blamed_until_ns;  /* later than the wait's start once it has changed CPU */
    __u64 throttle_mark_ns; /* its queue's throttled total at that time */
    __u64 slot_key;         /* the cgroup's id plus the epoch that `slot` holds for */
    __u32 displaced;
    __u32 switches; /* the kernel's count at the last switch-out, which shows if one was not reported */
    __u32 queue;    /* which queue the mark is of, with QUEUE_HELD; or 0 */
    __u16 slot;
    __u8 off_state;
    __u8 wait_kind;
} __attribute__((aligned(64)));

#define QUEUE_HELD 1U /* it was throttled when the mark was taken */

#define SLOT_FLOOR_LOG2 (-20)
#define SLOT_BUCKETS 29 /* schema 0; the last starts at 128 s */

enum blocked_state {
    BLOCKED_IOWAIT,
    BLOCKED_UNINTERRUPTIBLE,
    N_BLOCKED_STATES,
};

/* One cgroup on one CPU. The causes add up to the histogram's sum, so that has no counter of its own. */
struct slot_row {
    __u64 cause_ns[N_CAUSES];
    __u64 oncpu_ns;
    __u64 pending; /* time for one culprit that is not in "pairs" yet: ns << PENDING_SHIFT | its slot */
    __u64 buckets[SLOT_BUCKETS];
    __u64 throttled_ns;
    __u64 blocked_ns[N_BLOCKED_STATES];
};
#define PENDING_SHIFT 16

struct task_waits {
    char comm[16];
    __u64 sum_ns;
    __u64 buckets[SLOT_BUCKETS];
};

/* The key of "sites": where a task blocked. All zeros takes the time of those that do not fit. */
#define SITE_FRAMES 3
#define SITES_MAX 4096

struct site {
    __u64 frames[SITE_FRAMES];
};

/* What ran on a CPU: the latest runs exactly, and for longer what ran at every 2^20 ns. */
#define RING_RUNS 256
#define RING_TICKS 4096
#define RING_TICK_SHIFT 20

struct ring {
    __u64 since_ns[RING_RUNS];
    __u16 slots[RING_RUNS];
    __u16 ticks[RING_TICKS];
};

/* A queue's latest throttle that a switch on this CPU saw. */
#define THROTTLE_NOTES 16

struct throttle_note {
    __u64 began_ns;
    __u64 total_before_ns;
    __u64 resumed_ns; /* when the throttle before it ended */
    __u32 queue;
};

struct task_note {
    char comm[16];
    __u32 pid, tid; /* 0 for the idle task */
    __u16 slot;
    __u8 policy;
    __u8 prio; /* the kernel's, plus one: a deadline task has -1 */
};

/* A CPU's longest wait within 2^30 ns. The tick collects them before their place is used again. */
#define STALL_MIN_NS 1000000
#define STALL_WINDOW_SHIFT 30
#define STALL_WINDOWS 4

struct stall {
    __u64 ended_ns; /* 0 while it is being written */
    __u64 wait_ns;
    struct task_note task, ran;
};

/* What the task iterator says of each runnable task. */
enum sighting_kind {
    SIGHTING_RUNNING,
    SIGHTING_WAITING,
    SIGHTING_UNSTAMPED, /* waiting since before we looked, or only for an instant */
};

struct sighting {
    __u64 wait_ns;
    struct task_note task;
    __u32 cpu, switches, kind;
};

#define LONGEST_WINDOW_NS 60000000000ULL

/* The longest wait of one minute of the clock. */
struct longest {
    __u64 until_ns;
    __u64 wait_ns;
};

struct sched_cpu {
    struct drops drops;
    __u64 switches;
    __u64 slice_since_ns;
    __u32 running_tid, running_switches;
    __u32 run;      /* the ring's latest entry, modulo RING_RUNS */
    __u32 run_slot; /* and copies of that entry */
    __u64 run_since_ns;
    struct longest longest[2]; /* this CPU's latest minute with a wait, and the one before */
    struct hist wait[N_WAIT_KINDS][N_PRIORITIES];
    struct hist oncpu[N_SLICE_ENDS];
    struct hist offcpu[N_OFF_STATES];
    struct hist throttled;
    struct ring ring;
    __u64 last_throttle_ns; /* when the latest of the notes began */
    struct throttle_note throttles[THROTTLE_NOTES];
    __u64 long_slice_ended_ns;
    struct task_note long_slice; /* the last task to hold the CPU for long */
    struct stall stalls[STALL_WINDOWS];
    struct slot_row slots[SLOT_FIRST_NAMED + NAMES_MAX] ROW_ALIGNED; /* the loader cuts it to n_slots */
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
