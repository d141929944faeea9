/* SPDX-License-Identifier: MIT */
#include "exporter/collectors/sched/stall_list.h"

#include <sys/param.h>

#include "exporter/base/util.h"
#include "metrics/text.h"

void stall_list_add(struct stall_list *list, const struct listed_stall *stall)
{
    size_t at = list->n;

    while (at > 0 && list->items[at - 1].wait_ns < stall->wait_ns)
        at--;
    if (at == STALLS_LISTED)
        return;
    list->n = MIN(list->n + 1, STALLS_LISTED);
    memmove(&list->items[at + 1], &list->items[at], (list->n - 1 - at) * sizeof(list->items[0]));
    list->items[at] = *stall;
}

void stall_list_drop_older(struct stall_list *list, uint64_t oldest_at_ns)
{
    size_t kept = 0;

    for (size_t i = 0; i < list->n; i++) {
        if (list->items[i].at_ns < oldest_at_ns)
            continue;
        if (kept != i)
            list->items[kept] = list->items[i];
        kept++;
    }
    list->n = kept;
}

static void write_task(struct buf *out, const char *key, const struct task_note *task, const struct cgroup_slots *slots)
{
    static const char *const policies[] = {"other", "fifo", "rr", "batch", "unknown", "idle", "deadline", "ext"};
    const struct cgroup_name *name = cgroup_slots_name(slots, task->slot);
    int prio = task->prio - 1;

    if (task->tid == 0) {
        buf_printf(out, ",\"%s\":null", key);
        return;
    }
    buf_printf(out, ",\"%s\":{\"comm\":", key);
    text_put_quoted(out, task_note_comm(task).text);
    buf_printf(out, ",\"pid\":%u,\"tid\":%u,\"cgroup\":", task->pid, task->tid);
    text_put_quoted(out, name ? name->identity->fields[FIELD_CGROUP] : "");
    buf_printf(out, ",\"policy\":\"%s\"", task->policy < ARRAY_SIZE(policies) ? policies[task->policy] : "unknown");
    if (prio >= 100)
        buf_printf(out, ",\"nice\":%d", prio - 120);
    else if (prio >= 0)
        buf_printf(out, ",\"rt_priority\":%d", 99 - prio);
    buf_putc(out, '}');
}

void stall_list_write(const struct stall_list *list, const struct cgroup_slots *slots, uint64_t now_ns, struct buf *out)
{
    buf_putc(out, '[');
    for (const struct listed_stall *listed = list->items; listed < list->items + list->n; listed++) {
        buf_puts(out, listed == list->items ? "\n{\"wait_seconds\":" : ",\n{\"wait_seconds\":");
        buf_put_seconds(out, listed->wait_ns);
        buf_puts(out, ",\"seconds_ago\":");
        buf_put_seconds(out, now_ns - MIN(listed->at_ns, now_ns));
        buf_printf(out, ",\"cpu\":%u", listed->cpu);
        write_task(out, "task", &listed->task, slots);
        write_task(out, "ran", &listed->holder.task, slots);
        buf_printf(out, ",\"held_by\":\"%s\",\"held_seconds\":", held_by_names[listed->holder.by]);
        buf_put_seconds(out, listed->holder.held_ns);
        buf_putc(out, '}');
    }
    buf_putc(out, ']');
}
