/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Times a task from its insertion into a dispatch queue until it runs.
 *
 * At the switch, the task no longer says where it was queued, and no tracepoint reports an insertion. The functions
 * that schedulers call for it have had many names, call each other, and only ask for an insertion that may not happen.
 * But all insertions, the kernel's own too, end in one internal function, and the probe is on that.
 *
 * A task can pass through several queues before it runs. That is one wait, and it counts under the queue in which the
 * task stayed longest. The last step is always to a CPU's local queue, and the kernel takes it through that function
 * only for a task that changes CPU. So time in a local queue counts under the queue before it, if there was one.
 */
#include "bpf/abi/sched_ext.h"
#include "bpf/object.h"

CONFIG(struct sched_ext_config);
SHARED_ARRAY(cpus, struct sched_ext_cpu);
SHARED_ARRAY(queues, struct queue_table);

typedef struct queued_thread thread_entry;

static __always_inline void thread_reset(thread_entry *thread)
{
    thread->since_ns = 0;
}

#include "bpf/filter.h"
#include "bpf/thread_table.h"

/* The verifier lets a program read its context only at a constant offset. It removes all reads but one. */
static __always_inline __u64 argument_at(const __u64 *args, __u32 position)
{
    __u64 value = 0;

#pragma unroll
    for (__u32 i = 0; i < INSERTION_ARGUMENTS_MAX; i++) {
        __u32 candidate = i;

        OPAQUE(candidate);
        if (position == candidate)
            value = ONCE(args[i]);
    }
    return value;
}

static __always_inline bool missed_a_switch(const thread_entry *thread, const struct task_struct *task)
{
    return (__u16)(task_switches(task) - thread->switches) > thread->was_running;
}

static __noinline void count_drop(const struct task_struct *task, enum drop_reason reason)
{
    struct sched_ext_cpu *cpu =
        is_measuring() && filter_passes_cpu() && filter_passes_task(task) ? row_here(&cpus) : NULL;

    if (cpu)
        ATOMIC_ADD(cpu->drops.count[reason], 1);
}

static __always_inline void end_stay(thread_entry *thread, __u64 now_ns)
{
    __s64 stay_ns = (__s64)(now_ns - thread->queue_since_ns);

    if (stay_ns > (__s64)thread->longest_ns) {
        thread->longest_ns = (__u64)stay_ns;
        thread->longest_queue = thread->queue;
    }
}

/* It goes on during a pause, so that a later move is not mistaken for the start of a wait. */
SEC("fentry")
int queue_insert(const __u64 *args)
{
    const struct task_struct *task = (void *)argument_at(args, config.arguments.task);
    __u64 queue = ((const struct scx_dispatch_q *)argument_at(args, config.arguments.queue))->id;
    bool is_running = task->on_cpu;

    /* To change a setting of a running task, the kernel passes it through the local queue. It does not stop running. */
    if (is_running && argument_at(args, config.arguments.flags) & ENQUEUE_RESTORE)
        return 0;

    thread_entry *thread = thread_find(task->pid) ?: thread_add(task->pid);
    if (!thread) {
        count_drop(task, DROP_THREAD_TABLE_FULL);
        return 0;
    }
    if (thread->since_ns != 0 && (is_running || missed_a_switch(thread, task))) {
        count_drop(task, DROP_UNPAIRED);
        thread->since_ns = 0;
    }

    __u64 now_ns = bpf_ktime_get_ns();
    if (thread->since_ns == 0) {
        thread->switches = task_switches(task);
        thread->was_running = is_running;
        thread->since_ns = thread->queue_since_ns = now_ns;
        thread->queue = thread->longest_queue = queue;
        thread->longest_ns = 0;
    } else if (queue != DSQ_LOCAL && queue != thread->queue) {
        end_stay(thread, now_ns);
        thread->queue = queue;
        thread->queue_since_ns = now_ns;
    }
    return 0;
}

/*
 * Finds the queue's histogram, or claims a free one. Every kernel with sched_ext has compare-and-swap in BPF. It is a
 * global function so that the verifier walks the loop only once.
 */
__noinline __u32 histogram_of(__u64 queue)
{
    struct queue_table *table = array_at(&queues, 0);

    if (queue - DSQ_GLOBAL < QUEUES_RESERVED)
        return (__u32)(queue - DSQ_GLOBAL);
#pragma nounroll
    for (__u32 attempt = 0; table && attempt < QUEUES_MAX - QUEUES_RESERVED; attempt++) {
        __u64 index =
            QUEUES_RESERVED + (queue % (QUEUES_MAX - QUEUES_RESERVED) + attempt) % (QUEUES_MAX - QUEUES_RESERVED);

        OPAQUE(index);
        __u64 *key = &table->keys[index % QUEUES_MAX];
        __u64 found = ONCE(*key) ?: __sync_val_compare_and_swap(key, 0, QUEUE_KEY(queue));
        if (found == 0 || found == QUEUE_KEY(queue))
            return (__u32)index;
    }
    return QUEUE_OTHER;
}

static __always_inline void end_wait(thread_entry *thread, const struct task_struct *task)
{
    struct sched_ext_cpu *cpu = row_here(&cpus);
    __u64 now_ns = bpf_ktime_get_ns();

    if (!cpu || !is_sample(&cpu->drops, thread->since_ns, now_ns))
        return;
    if (missed_a_switch(thread, task)) {
        ATOMIC_ADD(cpu->drops.count[DROP_UNPAIRED], 1);
        return;
    }
    end_stay(thread, now_ns);

    __u64 index = histogram_of(thread->longest_queue);
    OPAQUE(index);
    if (index < QUEUES_MAX) {
        hist_add(&cpu->by_queue[index], now_ns - thread->since_ns);
    } else {
        hist_add(&cpu->by_queue[QUEUE_OTHER], now_ns - thread->since_ns);
        cpu->unnamed++;
    }
}

SEC("tp_btf/sched_switch")
int queue_switch(const __u64 *args)
{
    const struct task_struct *prev = (void *)args[1], *next = (void *)args[2];

    /* A preempted task has just been inserted again. One that blocks has an entry only if its start was missed. */
    thread_entry *thread = prev->pid != 0 && task_is_blocked(prev) ? thread_find(prev->pid) : NULL;
    if (UNLIKELY(thread)) {
        count_drop(prev, DROP_UNPAIRED);
        thread_release(thread, prev->pid);
    }

    thread = next->pid != 0 ? thread_find(next->pid) : NULL;
    if (!thread)
        return 0;
    if (is_measuring() && filter_passes_cpu() && filter_passes_task(next))
        end_wait(thread, next);
    thread_release(thread, next->pid);
    return 0;
}
