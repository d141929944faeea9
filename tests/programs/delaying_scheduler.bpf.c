/* SPDX-License-Identifier: MIT */
/*
 * A sched_ext scheduler that ignores weights, and picks a task's queue by its nice value. It delays the queue HELD on
 * purpose: every 25 ms it lets one task out, to CPU 0 and CPU 1 in turn.
 */
#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>

#define TURN_NS 25000000
#define SLICE_NS 10000000
#define CLOCK_MONOTONIC 1
#define DEFAULT_PRIO 120
#define N_SCATTERED 80

#define LOCAL (1ULL << 63 | 2)
#define SHARED 0
#define HELD 7
#define LOBBY 8 /* ordered by virtual time, and emptied into HELD at once */
#define FIRST_SCATTERED (1ULL << 40)

enum nice {
    NICE_HELD = 5,
    NICE_LOBBY,
    NICE_LOCAL,
    NICE_SCATTERED, /* for one task at a time, which gets another queue at each insertion */
};

struct task_struct {
    int static_prio;
} __attribute__((preserve_access_index));

struct bpf_iter_scx_dsq {
    __u64 opaque[6];
};

typedef int operation(const __u64 *args);

struct sched_ext_ops {
    operation *select_cpu, *enqueue, *dispatch, *init;
    char name[128];
};

int scx_bpf_create_dsq(__u64 queue, int node) __ksym;
void scx_bpf_dsq_insert(struct task_struct *task, __u64 queue, __u64 slice_ns, __u64 flags) __ksym;
void scx_bpf_dsq_insert_vtime(struct task_struct *task, __u64 queue, __u64 slice_ns, __u64 vtime, __u64 flags) __ksym;
bool scx_bpf_dsq_move(struct bpf_iter_scx_dsq *from, struct task_struct *task, __u64 queue, __u64 flags) __ksym;
bool scx_bpf_dsq_move_to_local(__u64 queue) __ksym;
void scx_bpf_kick_cpu(int cpu, __u64 flags) __ksym;
int bpf_iter_scx_dsq_new(struct bpf_iter_scx_dsq *iterator, __u64 queue, __u64 flags) __ksym;
struct task_struct *bpf_iter_scx_dsq_next(struct bpf_iter_scx_dsq *iterator) __ksym;
void bpf_iter_scx_dsq_destroy(struct bpf_iter_scx_dsq *iterator) __ksym;

struct turn_timer {
    struct bpf_timer timer;
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct turn_timer);
} timers SEC(".maps");

int turns, open_cpu;
__u64 scattered;

/* Without this, the kernel would put a task straight into the local queue of an idle CPU. */
SEC("struct_ops/select_cpu")
int select_cpu(const __u64 *args)
{
    return (int)args[1];
}

SEC("struct_ops/enqueue")
int enqueue(const __u64 *args)
{
    struct task_struct *task = (void *)args[0];
    int nice = task->static_prio - DEFAULT_PRIO;
    __u64 queue = nice == NICE_HELD ? HELD : nice == NICE_LOCAL ? LOCAL : SHARED;

    if (nice == NICE_SCATTERED)
        queue = FIRST_SCATTERED + ++scattered % N_SCATTERED;
    if (nice == NICE_LOBBY)
        scx_bpf_dsq_insert_vtime(task, LOBBY, SLICE_NS, 0, args[1]);
    else
        scx_bpf_dsq_insert(task, queue, SLICE_NS, args[1]);
    return 0;
}

SEC("struct_ops/dispatch")
int dispatch(const __u64 *args)
{
    struct bpf_iter_scx_dsq lobby;

    bpf_iter_scx_dsq_new(&lobby, LOBBY, 0);
    struct task_struct *task = bpf_iter_scx_dsq_next(&lobby);
    if (task)
        scx_bpf_dsq_move(&lobby, task, HELD, 0);
    bpf_iter_scx_dsq_destroy(&lobby);

    if (open_cpu == (int)args[0]) {
        open_cpu = -1;
        if (scx_bpf_dsq_move_to_local(HELD))
            return 0;
    }
    if (!scx_bpf_dsq_move_to_local(FIRST_SCATTERED + scattered % N_SCATTERED))
        scx_bpf_dsq_move_to_local(SHARED);
    return 0;
}

static int take_turn(void *map, const __u32 *key, struct turn_timer *value)
{
    int cpu = ++turns & 1;

    open_cpu = cpu;
    scx_bpf_kick_cpu(cpu, 0);
    bpf_timer_start(&value->timer, TURN_NS, 0);
    return 0;
}

SEC("struct_ops/init")
int init(const __u64 *args)
{
    struct turn_timer *value = bpf_map_lookup_elem(&timers, &(__u32){0});

    if (!value)
        return -1;
    scx_bpf_create_dsq(SHARED, -1);
    scx_bpf_create_dsq(HELD, -1);
    scx_bpf_create_dsq(LOBBY, -1);
    for (int i = 0; i < N_SCATTERED; i++)
        scx_bpf_create_dsq(FIRST_SCATTERED + i, -1);
    bpf_timer_init(&value->timer, &timers, CLOCK_MONOTONIC);
    bpf_timer_set_callback(&value->timer, take_turn);
    return bpf_timer_start(&value->timer, TURN_NS, 0) ? -1 : 0;
}

struct sched_ext_ops delaying SEC(".struct_ops") = {select_cpu, enqueue, dispatch, init, "delaying"};

char LICENSE[] SEC("license") = "Dual MIT/GPL";
