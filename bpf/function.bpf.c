/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Times and counts calls of any function. The entry, return and hit programs are templates: the collector loads a copy
 * for each target, with the target's number patched in. Attach cookies would do the same, but Linux 5.10 has none.
 *
 * Each thread that is inside a timed function has a small stack of its calls in flight, in the thread table. An entry
 * pushes the call's id and a timestamp. The id is made of the target's number and the address of the call's stack
 * frame, and a return finds its entry by that id, not by order. So a call whose other end was missed, through a longjmp
 * or a full kretprobe pool, is counted as lost, and its timestamp is never paired with another call's return.
 *
 * A thread may make no further call after a longjmp. So its user calls are also checked whenever it leaves a CPU or a
 * timer interrupts it (left_calls.h). That only marks them, since it may have interrupted an entry or a return.
 *
 * When a thread's stack is full, a new kernel call evicts the oldest call, and a new user call is not recorded.
 *
 * These programs can be preempted and interrupted, so the counters are atomic.
 */
#include "bpf/abi/function.h"
#include "bpf/left_calls.h"
#include "bpf/object.h"

CONFIG(struct function_config);
SHARED_CUT_ARRAY(cpus, struct function_cpu);

typedef struct thread_calls thread_entry;

static __always_inline void thread_reset(thread_entry *thread)
{
    thread->bottom = 0;
    thread->top = 0;
    thread->evicted = 0;
    thread->users = 1;
}

#include "bpf/filter.h"
#include "bpf/thread_table.h"

#define IDLE_KEY 0x40000000 /* above every tid */

static __always_inline __u64 target_number(void)
{
    __u64 marked = TARGET_NUMBER_PLACEHOLDER;

    OPAQUE(marked);
    return marked & CALL_TARGET_MASK;
}

static __always_inline struct function_cpu *this_cpu(void)
{
    return row_here(&cpus);
}

static __always_inline void count_loss(enum drop_reason reason)
{
    struct function_cpu *cpu = this_cpu();

    if (cpu)
        ATOMIC_ADD(cpu->drops.count[reason], 1);
}

/* The current task's key in the thread table. Every CPU's idle task has tid 0, so each gets a made-up key. */
static __always_inline __u32 current_key(void)
{
    __u32 tid = (__u32)bpf_get_current_pid_tgid();

    return tid != 0 ? tid : IDLE_KEY + bpf_get_smp_processor_id();
}

static __always_inline volatile struct call *call_at(volatile thread_entry *thread, __u32 position)
{
    return &thread->calls[position % CALLS_MAX];
}

static __always_inline __u64 call_id(__u64 frame, __u64 space)
{
    return frame << CALL_FRAME_SHIFT | space | target_number();
}

/* Returns the timestamp of the call that was on top. */
static __always_inline __u64 pop(volatile thread_entry *thread)
{
    volatile struct call *call = call_at(thread, thread->top - 1);
    __u64 since_ns = call->since_ns;

    call->since_ns = 0;
    thread->top--;
    return since_ns;
}

/* Pops a call whose return will never be seen, and counts it as lost. */
static __always_inline void abandon_top(volatile thread_entry *thread)
{
    bool is_counted = thread->is_left[(thread->top - 1) % CALLS_MAX];

    if (is_current(pop(thread)) && !is_counted)
        count_loss(DROP_LOST_RETURN);
}

/* Ends this program's use of the entry, and frees it if nothing else needs it. */
static __always_inline void put(volatile thread_entry *thread, __u32 key)
{
    if (thread->users == 1 && thread->top == thread->bottom && thread->evicted == 0)
        thread_release((thread_entry *)thread, key);
    else
        thread->users--;
}

/*
 * Whether a new call proves that an earlier one has ended. It does if it has the same id. In user space it also does if
 * its frame is higher, since stacks grow down. That does not hold in the kernel, which runs on several stacks.
 */
static __always_inline bool supersedes(__u64 id, __u64 earlier_id)
{
    return id == earlier_id ||
           (id & earlier_id & CALL_IN_USER_SPACE && id >> CALL_FRAME_SHIFT > earlier_id >> CALL_FRAME_SHIFT);
}

static __noinline void abandon_superseded(volatile thread_entry *thread, __u64 id)
{
#pragma nounroll
    for (int i = 0; i < CALLS_MAX; i++) {
        if (thread->top == thread->bottom || !supersedes(id, call_at(thread, thread->top - 1)->id))
            return;
        abandon_top(thread);
    }
}

static __always_inline int enter(__u64 id, __u64 mark)
{
    __u32 key = current_key();

    if (!filter_passes_current())
        return 0;

    volatile thread_entry *thread = thread_find(key);
    if (thread) {
        thread->users++;
        abandon_superseded(thread, id);
    } else {
        thread = thread_add(key);
        if (!thread)
            return 0; /* the return counts the loss */
    }
    if (thread->top - thread->bottom >= CALLS_MAX) {
        if (is_measuring())
            count_loss(DROP_TOO_DEEP);
        if (id & CALL_IN_USER_SPACE) { /* the kernel will report no return for this one */
            thread->users--;
            return 0;
        }
        thread->bottom++;
        thread->evicted++;
    }

    __u32 index = thread->top++ % CALLS_MAX;
    volatile struct call *call = &thread->calls[index];
    thread->entry_marks[index] = (__u16)mark;
    thread->is_left[index] = false;
    call->id = id;
    call->since_ns = is_measuring() && filter_passes_cpu() ? bpf_ktime_get_ns() : 0;
    thread->users--;
    return 0;
}

static __noinline bool is_in_flight(volatile thread_entry *thread, __u64 id)
{
#pragma nounroll
    for (__u32 i = 0; i < CALLS_MAX && i < thread->top - thread->bottom; i++)
        if (call_at(thread, thread->top - 1 - i)->id == id)
            return true;
    return false;
}

/* Pops the calls above this one, which began inside it and so have ended. Returns false if it is not in flight. */
static __noinline bool unwind_to(volatile thread_entry *thread, __u64 id)
{
    if (!is_in_flight(thread, id))
        return false;
#pragma nounroll
    for (int i = 0; i < CALLS_MAX && call_at(thread, thread->top - 1)->id != id; i++)
        abandon_top(thread);
    return true;
}

static __always_inline int leave(__u64 id)
{
    __u64 now_ns = bpf_ktime_get_ns();
    __u32 key = current_key();
    volatile thread_entry *thread = thread_find(key);
    struct function_cpu *cpu = this_cpu();

    if (!cpu)
        return 0;
    if (!thread) {
        if (is_measuring() && filter_passes_current())
            ATOMIC_ADD(cpu->drops.count[DROP_LOST_ENTRY], 1);
        return 0;
    }

    thread->users++;
    if (LIKELY(thread->top != thread->bottom && call_at(thread, thread->top - 1)->id == id) || unwind_to(thread, id)) {
        __u64 since_ns = pop(thread);

        if (is_sample(&cpu->drops, since_ns, now_ns))
            hist_add_atomic(&cpu->targets[target_number()].duration, now_ns - since_ns);
    } else if (thread->evicted > 0) {
        thread->evicted--;
    } else if (is_measuring()) {
        ATOMIC_ADD(cpu->drops.count[DROP_LOST_ENTRY], 1);
    }
    put(thread, key);
    return 0;
}

/* fentry and fexit get the same context, which lies in the trampoline's frame. */
SEC("raw_tp")
int on_fentry(void *context)
{
    return enter(call_id(identity_of(context), 0), 0);
}

SEC("raw_tp")
int on_fexit(void *context)
{
    return leave(call_id(identity_of(context), 0));
}

SEC("kprobe")
int on_kprobe(const struct pt_regs *regs)
{
    /*
     * The kretprobe's entry hook has already run, and has replaced the return address unless its pool was empty. In
     * that case no return will be reported, and a recorded entry would look like a hung call for ever.
     */
    if (config.return_trampoline != 0 && regs_return_address(regs) != config.return_trampoline) {
        if (is_measuring() && filter_passes_current() && filter_passes_cpu())
            count_loss(DROP_LOST_RETURN);
        return 0;
    }
    return enter(call_id(regs->sp, 0), 0);
}

SEC("kprobe")
int on_kretprobe(const struct pt_regs *regs)
{
    return leave(call_id(regs_entry_sp(regs), 0));
}

SEC("kprobe")
int on_uprobe(const struct pt_regs *regs)
{
    user_regs_locate(regs);
    return enter(call_id(regs->sp, CALL_IN_USER_SPACE), user_entry_mark(regs));
}

SEC("kprobe")
int on_uretprobe(const struct pt_regs *regs)
{
    return leave(call_id(regs_entry_sp(regs), CALL_IN_USER_SPACE));
}

SEC("raw_tp")
int on_hit(void *context)
{
    struct function_cpu *cpu = this_cpu();

    if (cpu && is_measuring() && filter_passes_current() && filter_passes_cpu())
        ATOMIC_ADD(cpu->targets[target_number()].hits, 1);
    return 0;
}

/* Returns whether to go on to the calls above. This is global so that it is verified once, and not for each depth. */
__noinline int mark_if_left(__u32 key, __u32 position)
{
    volatile thread_entry *thread = thread_find(key);
    __u32 index = position % CALLS_MAX;
    struct user_state state = {0};

    if (!thread)
        return false;

    __u64 id = thread->calls[index].id, frame = id >> CALL_FRAME_SHIFT;
    if (!(id & CALL_IN_USER_SPACE) || thread->is_left[index] || !is_current(thread->calls[index].since_ns))
        return true;
    if (!user_state_read(&state) || user_call_is_in_trap(&state, frame, thread->entry_marks[index]))
        return false;
    if (user_call_is_left(&state, frame)) {
        thread->is_left[index] = true;
        count_loss(DROP_LOST_RETURN);
    }
    return true;
}

static __always_inline int mark_left_calls(__u32 tid)
{
    volatile thread_entry *thread = tid != 0 ? thread_find(tid) : NULL;

    if (LIKELY(!thread) || thread->users != 0)
        return 0;
    thread->users++;
#pragma nounroll
    for (__u32 i = 0; i < CALLS_MAX && i < thread->top - thread->bottom; i++)
        if (!mark_if_left(tid, thread->bottom + i))
            break;
    thread->users--;
    return 0;
}

SEC("tp_btf/sched_switch")
int function_switch(const __u64 *args)
{
    return mark_left_calls(((const struct task_struct *)args[1])->pid);
}

/* The scheduler's tick is such a timer, so this reaches a thread that never leaves its CPU. */
SEC("tp_btf/hrtimer_expire_entry")
int function_timer(const __u64 *args)
{
    return mark_left_calls((__u32)bpf_get_current_pid_tgid());
}

/* Drops a dead thread's calls. They never return, so they have no duration and do not count as lost samples. */
static __always_inline int forget(__u32 tid)
{
    thread_entry *thread = thread_find(tid);

    if (thread)
        thread_release(thread, tid);
    return 0;
}

/* After exit or exec, the thread's user calls will never return, but the kernel functions that it is in still may. */
static __always_inline int forget_user_calls(__u32 tid)
{
    volatile thread_entry *thread = thread_find(tid);

    if (!thread)
        return 0;
    thread->users++;
#pragma nounroll
    for (int i = 0; i < CALLS_MAX; i++) {
        if (thread->top == thread->bottom || !(call_at(thread, thread->bottom)->id & CALL_IN_USER_SPACE))
            break;
        call_at(thread, thread->bottom++)->since_ns = 0;
    }
    thread->evicted = 0;
    put(thread, tid);
    return 0;
}

SEC("tp_btf/sched_process_exit")
int function_exit(const __u64 *args)
{
    return forget_user_calls(((const struct task_struct *)args[0])->pid);
}

/* A thread that calls exec takes over its leader's tid. */
SEC("tp_btf/sched_process_exec")
int function_exec(const __u64 *args)
{
    __u32 tid = ((const struct task_struct *)args[0])->pid, old_tid = (__u32)args[1];

    return tid == old_tid ? forget_user_calls(tid) : forget(old_tid);
}

SEC("tp_btf/sched_process_free")
int function_free(const __u64 *args)
{
    return forget(((const struct task_struct *)args[0])->pid);
}
