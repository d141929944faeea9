/* SPDX-License-Identifier: MIT */
/*
 * Copies scheduler events into a ring buffer and interprets none of them. trace.py reads the records.
 *
 * It is the second opinion on the exporter's probes, so it includes nothing from bpf/.
 */
#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define PF_KTHREAD 0x00200000
#define NICE_0_PRIO 120
#define KERNEL_TYPE __attribute__((preserve_access_index))

struct kernfs_node {
    __u64 id;
} KERNEL_TYPE;

struct cgroup {
    struct kernfs_node *kn;
} KERNEL_TYPE;

struct css_set {
    struct cgroup *dfl_cgrp;
} KERNEL_TYPE;

struct thread_info {
    __u32 cpu;
} KERNEL_TYPE;

struct task_struct {
    struct thread_info thread_info;
    unsigned cpu; /* before Linux 5.16 */
    unsigned flags;
    unsigned policy;
    int static_prio;
    int pid;
    char comm[16];
    struct css_set *cgroups;
    struct task_group *sched_task_group;
    _Bool throttled; /* from Linux 6.18, where a quota stops tasks one by one */
} KERNEL_TYPE;

struct rq {
    int cpu;
} KERNEL_TYPE;

enum kind {
    SWITCH,
    WAKING,
    WAKEUP,
    MIGRATE,
    SOFTIRQ,
    HARDIRQ,
    THROTTLE,
    TIMER
};

struct task_record {
    __u64 cgroup_id;
    __u64 group;
    __u32 tid;
    __u16 cpu;
    __u8 policy;
    __s8 nice;
    char kthread[15];  /* its name, or empty for a user thread */
    __s8 is_throttled; /* -1 on a kernel that throttles whole groups */
};

/* A record is this and then the tasks or the group of its kind. */
struct header {
    __u64 time_ns;
    __u16 kind;
    __u16 cpu;
    __s32 value;
};

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 32 << 20);
} records SEC(".maps");

/* recorder.c maps this. */
struct {
    __u64 is_recording;
    __u64 lost;
} control;

static __always_inline void describe(struct task_record *out, const struct task_struct *task)
{
    *out = (struct task_record){
        .cgroup_id = task->cgroups->dfl_cgrp->kn->id,
        .group = (__u64)task->sched_task_group,
        .tid = task->pid,
        .cpu = bpf_core_field_exists(task->cpu) ? task->cpu : task->thread_info.cpu,
        .policy = task->policy,
        .nice = (__s8)(task->static_prio - NICE_0_PRIO),
        .is_throttled = (__s8)(bpf_core_field_exists(task->throttled) ? task->throttled : -1),
    };
    if (task->flags & PF_KTHREAD)
        bpf_probe_read_kernel(out->kthread, sizeof(out->kthread), task->comm);
}

static __always_inline struct header *reserve(__u64 body_size)
{
    if (!control.is_recording)
        return NULL;

    struct header *header = bpf_ringbuf_reserve(&records, sizeof(*header) + body_size, 0);

    if (!header)
        __sync_fetch_and_add(&control.lost, 1);
    return header;
}

/* The clock is read last, which is as near as it gets to the reading of a program that is attached after this one. */
static __always_inline int submit(struct header *header, enum kind kind, __u32 cpu, int value)
{
    header->kind = kind;
    header->cpu = cpu;
    header->value = value;
    header->time_ns = bpf_ktime_get_ns();
    bpf_ringbuf_submit(header, BPF_RB_NO_WAKEUP);
    return 0;
}

static __always_inline int record_task(enum kind kind, __u64 task, int value)
{
    struct header *header = reserve(sizeof(struct task_record));

    if (!header)
        return 0;
    describe((struct task_record *)(header + 1), (struct task_struct *)task);
    return submit(header, kind, bpf_get_smp_processor_id(), value);
}

static __always_inline int record_interrupt(enum kind kind, int step)
{
    struct header *header = reserve(0);

    return header ? submit(header, kind, bpf_get_smp_processor_id(), step) : 0;
}

/* The kernel calls these two for the group that ran out of quota and for each group below it, with one CPU's queue. */
static __always_inline int record_throttle(const __u64 *args, int step)
{
    struct rq *queue = (struct rq *)args[1];
    int cpu = BPF_CORE_READ(queue, cpu);
    struct header *header = reserve(sizeof(__u64));

    if (!header)
        return 0;
    *(__u64 *)(header + 1) = args[0];
    return submit(header, THROTTLE, cpu, step);
}

SEC("tp_btf/sched_switch")
int on_switch(const __u64 *args)
{
    struct header *header = reserve(2 * sizeof(struct task_record));

    if (!header)
        return 0;

    struct task_record *tasks = (struct task_record *)(header + 1);

    describe(&tasks[0], (struct task_struct *)args[1]);
    describe(&tasks[1], (struct task_struct *)args[2]);
    return submit(header, SWITCH, bpf_get_smp_processor_id(), (__u8)args[0]);
}

#define ON(type, name, call)         \
    SEC(#type "/" #name)             \
    int on_##name(const __u64 *args) \
    {                                \
        return call;                 \
    }

ON(tp_btf, sched_waking, record_task(WAKING, args[0], 0))
ON(tp_btf, sched_wakeup, record_task(WAKEUP, args[0], 0))
ON(tp_btf, sched_wakeup_new, record_task(WAKEUP, args[0], 0))
ON(tp_btf, sched_migrate_task, record_task(MIGRATE, args[0], (int)args[1]))
ON(tp_btf, softirq_entry, record_interrupt(SOFTIRQ, 1))
ON(tp_btf, softirq_exit, record_interrupt(SOFTIRQ, -1))
ON(tp_btf, irq_handler_entry, record_interrupt(HARDIRQ, 1))
ON(tp_btf, irq_handler_exit, record_interrupt(HARDIRQ, -1))
ON(tp_btf, local_timer_entry, record_interrupt(TIMER, 1))
ON(tp_btf, local_timer_exit, record_interrupt(TIMER, -1))
ON(fentry, tg_throttle_down, record_throttle(args, 1))
ON(fentry, tg_unthrottle_up, record_throttle(args, -1))

char LICENSE[] SEC("license") = "Dual MIT/GPL";
