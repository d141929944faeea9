/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The few kernel types that the programs read, declared by hand so that the build needs no BTF. libbpf relocates
 * them.
 */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "bpf/abi/common.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct rq {
    unsigned int nr_running;
    struct task_struct *curr;
    __u64 clock, clock_task, clock_pelt;
    unsigned long lost_idle_time;
    __u64 prev_steal_time, prev_steal_time_rq;
};

struct hrtimer {
    __s64 _softexpires;
};

struct cfs_bandwidth {
    __u64 quota; /* all ones for none */
    struct hrtimer period_timer;
};

struct task_group {
    struct cfs_rq **cfs_rq; /* see config.queues_are_per_cpu */
    struct cfs_bandwidth cfs_bandwidth;
    int idle; /* 5.15 */
    struct task_group *parent;
};

/* Each pair is when a throttle began and the total of those that ended. A kernel has one pair or two. */
struct cfs_rq {
    struct rq *rq;
    struct task_group *tg;
    int throttle_count; /* by its own group's quota and those above */
    __u64 throttled_clock_self, throttled_clock_self_time;
    __u64 throttled_clock_pelt, throttled_clock_pelt_time;
    __u64 throttled_clock_task, throttled_clock_task_time;
};

struct thread_info {
    __u32 cpu; /* 5.16 */
};

struct sched_entity {
    struct sched_entity *parent;
    struct cfs_rq *cfs_rq;
    unsigned char sched_delayed; /* 6.12 */
};

struct kernfs_node {
    __u64 id; /* the directory's inode number */
};

struct cgroup_subsys_state {
    struct cgroup *cgroup;
    struct cgroup_subsys_state *parent;
};

struct cgroup_root {
    int hierarchy_id; /* 0 for v2 */
};

struct cgroup {
    struct cgroup_root *root;
    struct cgroup_subsys_state self;
    struct kernfs_node *kn;
    int level;
    struct cgroup *ancestors[1]; /* by level, itself included; from 6.1 */
    __u64 ancestor_ids[1];       /* the same before 6.1 */
};

enum cgroup_subsys_id {
    cpu_cgrp_id,
};

struct css_set {
    struct cgroup_subsys_state *subsys[1];
    struct cgroup *dfl_cgrp;
};

struct irqaction {
    const char *name;
};

/* Both architectures have sp. ip, bp, di and cs are x86-64's, and the others are arm64's. */
struct pt_regs {
    __u64 sp;
    __u64 ip, bp, di;
    __u16 cs;
    __u64 pc, pstate, regs[31];
};

/* The kernel's own type has no name. */
struct mm_context {
    void *vdso;
};

struct mm_struct {
    unsigned long start_code, end_code, start_stack;
    struct mm_context context;
};

struct sched_dl_entity {
    __u64 dl_deadline, dl_period;
    __u64 deadline; /* on the scheduler's clock */
    unsigned int dl_throttled : 1;
};

struct raw_spinlock {
    __u32 unused;
};

struct task_struct {
    struct thread_info thread_info;
    unsigned int __state;
    unsigned int flags;
    unsigned int on_rq, on_cpu; /* bytes in 7.x, and libbpf resizes only unsigned loads */
    int prio;
    unsigned int policy;
    struct sched_entity se;
    struct sched_dl_entity dl;
    struct task_group *sched_task_group;
    unsigned int in_iowait : 1;
    unsigned int frozen : 1;
    int pid;
    int tgid;
    struct task_struct *group_leader, *real_parent;
    struct mm_struct *mm;
    void *stack;
    char comm[16];
    struct css_set *cgroups;
    struct raw_spinlock pi_lock;
    unsigned long nvcsw, nivcsw;
    __u64 start_time;
};

struct task_struct___preempt_rt {
    int softirq_disable_cnt;
};

struct task_struct___before_5_14 {
    long state;
};

struct task_struct___before_5_16 {
    unsigned int cpu;
};

struct scx_dispatch_q {
    __u64 id;
};

struct bpf_iter_meta {
    struct seq_file *seq;
};

struct bpf_iter__task {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
};

#pragma clang attribute pop

#define TASK_INTERRUPTIBLE 0x1
#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_STOPPED 0x4
#define TASK_TRACED 0x8
#define TASK_PARKED 0x40
#define TASK_DEAD 0x80
#define TASK_WAKING 0x200
#define TASK_NOLOAD 0x400
#define TASK_RTLOCK_WAIT 0x1000
#define TASK_FROZEN 0x8000

#define PF_KTHREAD 0x00200000

#define ENQUEUE_RESTORE 0x2

#define MAX_RT_PRIO 100
#define DEFAULT_PRIO 120
#define NICE_TO_PRIO(nice) (DEFAULT_PRIO + (nice))
#define SCHED_NORMAL 0
#define SCHED_BATCH 3
#define SCHED_IDLE 5

/* A pointer that was computed has no type for the verifier, and can be followed only with a helper. */
#define FIELD(pointer, field, by_helper) ((by_helper) ? BPF_CORE_READ(pointer, field) : (pointer)->field)

/* A one-bit field in an unsigned int. */
#define TASK_BIT(task, field)                                                                       \
    ((__u64) * (const __u32 *)((const char *)(task) +                                               \
                               __builtin_preserve_field_info((task)->field, BPF_FIELD_BYTE_OFFSET)) \
         << __builtin_preserve_field_info((task)->field, BPF_FIELD_LSHIFT_U64) >>                   \
     63)

/* The low bits of its number of switch-outs. The kernel counts each one just before it reports it. */
static __always_inline __u16 task_switches(const struct task_struct *task)
{
    return (__u16)(task->nvcsw + task->nivcsw);
}

/* A deadline task that has ended its job or used up its runtime. It runs again in its next period, with no wakeup. */
static __always_inline bool task_awaits_period(const struct task_struct *task)
{
    return UNLIKELY(task->prio < 0) && TASK_BIT(task, dl.dl_throttled);
}

/* A sleeper can stay queued until it is next picked (delayed dequeue), and a preempted task can have a sleep state. */
static __always_inline bool task_is_dequeued(const struct task_struct *task)
{
    return !task->on_rq || (bpf_core_field_exists(task->se.sched_delayed) && task->se.sched_delayed);
}

static __always_inline bool task_is_blocked(const struct task_struct *task)
{
    return task_is_dequeued(task) || task_awaits_period(task);
}

/* A remote waker may overwrite this at any moment, so prefer the tracepoint's argument where there is one. */
static __always_inline __u32 task_live_state(const struct task_struct *task)
{
    if (bpf_core_field_exists(task->__state))
        return task->__state;
    return (__u32)((const struct task_struct___before_5_14 *)task)->state;
}

/* A waker holds the task's pi_lock from before sched_waking until it has set this state or queued the task. */
static __always_inline bool task_is_being_woken(const struct task_struct *task)
{
    return *(const volatile __u32 *)&task->pi_lock != 0 || task_live_state(task) == TASK_WAKING;
}

static __always_inline __u32 task_cpu(const struct task_struct *task)
{
    if (bpf_core_field_exists(task->thread_info.cpu))
        return task->thread_info.cpu;
    return ((const struct task_struct___before_5_16 *)task)->cpu;
}

/* For a pointer that the verifier does not know the type of, such as the current task before 5.11. */
static __always_inline const struct cgroup *task_cgroup_by_helper(const struct task_struct *task, bool v1)
{
    const struct css_set *set = BPF_CORE_READ(task, cgroups);
    const struct cgroup_subsys_state *cpu = NULL;

    if (!v1 || !bpf_core_enum_value_exists(enum cgroup_subsys_id, cpu_cgrp_id))
        return BPF_CORE_READ(set, dfl_cgrp);
    bpf_probe_read_kernel(&cpu, sizeof(void *),
                          (const char *)set + bpf_core_field_offset(set->subsys) +
                              bpf_core_enum_value(enum cgroup_subsys_id, cpu_cgrp_id) * sizeof(void *));
    return BPF_CORE_READ(cpu, cgroup);
}

/* The run queue of the task's CPU, whatever its scheduling class. NULL on a kernel without group scheduling. */
static __always_inline const struct rq *task_rq(const struct task_struct *task)
{
    return bpf_core_field_exists(task->se.cfs_rq) ? task->se.cfs_rq->rq : NULL;
}

static __always_inline __u64 cgroup_id_by_helper(const struct cgroup *cgroup)
{
    return BPF_CORE_READ(cgroup, kn, id);
}

static __always_inline const struct cgroup *cgroup_parent_by_helper(const struct cgroup *cgroup)
{
    return (const struct cgroup *)BPF_CORE_READ(cgroup, self.parent); /* self is the first member */
}

/*
 * The id of the cgroup that is `n` levels above this one, or 0 past the root. A cgroup that lies deeper than
 * CGROUP_LEVELS_MAX counts as its ancestor at the last of those levels.
 */
static __always_inline __u64 cgroup_ancestor_id(const struct cgroup *cgroup, __u32 n)
{
    __u64 level = (__u32)BPF_CORE_READ(cgroup, level), word = 0;
    bool has_ids = bpf_core_field_exists(cgroup->ancestor_ids);

    if (level >= CGROUP_LEVELS_MAX)
        level = CGROUP_LEVELS_MAX - 1;
    if (n > level)
        return 0;
    bpf_probe_read_kernel(
        &word, sizeof(word),
        (const char *)cgroup + (level - n) * sizeof(word) +
            (has_ids ? bpf_core_field_offset(cgroup->ancestor_ids) : bpf_core_field_offset(cgroup->ancestors)));
    return has_ids ? word : cgroup_id_by_helper((const struct cgroup *)word);
}

static __always_inline bool regs_are_arm64(const struct pt_regs *regs)
{
    return bpf_core_field_exists(regs->regs);
}

/* At a function's entry. */
static __always_inline __u64 regs_return_address(const struct pt_regs *regs)
{
    __u64 address = 0;

    if (regs_are_arm64(regs)) {
        __u64 link_register = regs->regs[30];

        OPAQUE(link_register); /* or clang computes its address first, which the verifier forbids for a context */
        return link_register;
    }
    bpf_probe_read_kernel(&address, sizeof(address), (const void *)regs->sp);
    return address;
}

/* At a function's return: what the stack pointer was at its entry. x86 has popped the return address since. */
static __always_inline __u64 regs_entry_sp(const struct pt_regs *regs)
{
    return regs_are_arm64(regs) ? regs->sp : regs->sp - sizeof(__u64);
}

/* The commonest case in which blocked_state gives OFF_SLEEP. */
static __always_inline bool task_sleeps_plainly(const struct task_struct *task, __u32 state)
{
    return state == TASK_INTERRUPTIBLE && !TASK_BIT(task, frozen) && !(task->flags & PF_KTHREAD);
}

static __always_inline enum off_state blocked_state(const struct task_struct *task, __u32 state)
{
    if (state & (TASK_STOPPED | TASK_TRACED | TASK_FROZEN))
        return OFF_STOPPED;
    /* The cgroup freezer sleeps interruptibly. A parent that waits in vfork has this bit too, but is in state D. */
    if (TASK_BIT(task, frozen) && !(state & TASK_UNINTERRUPTIBLE))
        return OFF_STOPPED;
    if (state & (TASK_PARKED | TASK_NOLOAD))
        return task->flags & PF_KTHREAD ? OFF_PARKED : OFF_SLEEP;
    /* io_uring sets this bit for any wait with a request pending, even a read of an idle socket. */
    if (!(state & TASK_INTERRUPTIBLE) && TASK_BIT(task, in_iowait))
        return OFF_IOWAIT;
    if (state & (TASK_UNINTERRUPTIBLE | TASK_RTLOCK_WAIT))
        return OFF_UNINTERRUPTIBLE;
    return task->flags & PF_KTHREAD ? OFF_PARKED : OFF_SLEEP;
}
