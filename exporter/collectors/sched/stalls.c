/* SPDX-License-Identifier: MIT */
#include "exporter/collectors/sched/stalls.h"

#include <bpf/bpf.h>
#include <sys/param.h>

#include "exporter/base/log.h"
#include "exporter/base/util.h"
#include "exporter/loader/rows.h"
#include "metrics/text.h"

#define RECENT_NS (2 * LONGEST_WINDOW_NS)

int stalls_start(struct stalls *stalls, struct collector *collector, const struct cgroup_slots *slots, int scan_link_fd)
{
    stalls->collector = collector;
    stalls->slots = slots;
    stalls->scan_link_fd = scan_link_fd;
    stalls->oldest_by_slot_ns = calloc(slots->n_slots + 1, sizeof(*stalls->oldest_by_slot_ns));
    stalls->running = calloc(collector->object.n_cpus, sizeof(*stalls->running));
    if (!stalls->oldest_by_slot_ns || !stalls->running)
        return error_no_memory(&collector->error);
    if (!kernel_sees_our_pids())
        log_warn("inside a pid namespace, the oldest wait covers only its own tasks; share the host's (hostPID)");
    return 0;
}

void stalls_free(struct stalls *stalls)
{
    free(stalls->oldest_by_slot_ns);
    free(stalls->running);
}

static void copy_cgroup(const struct stalls *stalls, const struct task_note *task, char ret[256])
{
    const struct cgroup_identity *identity = cgroup_slots_identity(stalls->slots, task->slot);

    snprintf(ret, 256, "%s", identity ? identity->fields[FIELD_CGROUP] : "");
}

/* Returns its place, with all but the wait left to fill, or NULL if the list is full of longer ones. */
static struct listed_stall *list_insert(struct stall_list *list, uint64_t wait_ns)
{
    size_t at = list->n;

    while (at > 0 && list->items[at - 1].wait_ns < wait_ns)
        at--;
    if (at == STALLS_LISTED)
        return NULL;
    list->n = MIN(list->n + 1, STALLS_LISTED);
    memmove(&list->items[at + 1], &list->items[at], (list->n - 1 - at) * sizeof(list->items[0]));
    list->items[at] = (struct listed_stall){.wait_ns = wait_ns};
    return &list->items[at];
}

static void gather_stall(struct stalls *stalls, unsigned cpu, const struct stall *live, uint64_t now_ns)
{
    uint64_t ended_ns = __atomic_load_n(&live->ended_ns, __ATOMIC_ACQUIRE);
    struct stall stall = *live;

    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    if (ended_ns == 0 || ended_ns != __atomic_load_n(&live->ended_ns, __ATOMIC_RELAXED) ||
        ended_ns + RECENT_NS < now_ns)
        return;
    for (size_t i = 0; i < stalls->recent.n; i++)
        if (stalls->recent.items[i].at_ns == ended_ns && stalls->recent.items[i].cpu == cpu)
            return;

    struct listed_stall *listed = list_insert(&stalls->recent, stall.wait_ns);
    if (!listed)
        return;
    *listed = (struct listed_stall){stall.wait_ns, ended_ns, cpu, stall.task, stall.ran};
    copy_cgroup(stalls, &stall.task, listed->cgroup);
    copy_cgroup(stalls, &stall.ran, listed->ran_cgroup);
}

static void gather_recent(struct stalls *stalls, uint64_t now_ns)
{
    const struct object *object = &stalls->collector->object;
    const struct sched_cpu *first = object->rows;
    struct stall_list *recent = &stalls->recent;
    size_t kept = 0;

    for (size_t i = 0; i < recent->n; i++)
        if (recent->items[i].at_ns + RECENT_NS >= now_ns)
            memmove(&recent->items[kept++], &recent->items[i], sizeof(recent->items[i]));
    recent->n = kept;
    for (unsigned cpu = 0; cpu < object->n_cpus; cpu++)
        for (size_t window = 0; window < STALL_WINDOWS; window++)
            gather_stall(stalls, cpu, rows_on_cpu(object, &first->stalls[window], cpu), now_ns);
}

static uint64_t unstamped_age_ns(struct stalls *stalls, const struct unstamped_list *earlier,
                                 const struct sighting *sighting, uint64_t now_ns)
{
    struct unstamped task = {sighting->task.tid, sighting->switches, now_ns};

    for (size_t i = 0; i < earlier->n; i++)
        if (earlier->items[i].tid == task.tid && earlier->items[i].switches == task.switches)
            task.since_ns = earlier->items[i].since_ns;
    if (stalls->unstamped.n < UNSTAMPED_MAX)
        stalls->unstamped.items[stalls->unstamped.n++] = task;
    return now_ns - task.since_ns;
}

static void take_sighting(struct stalls *stalls, const struct unstamped_list *earlier, const struct sighting *sighting,
                          uint64_t now_ns)
{
    if (sighting->cpu >= stalls->collector->object.n_cpus)
        return;
    if (sighting->kind == SIGHTING_RUNNING) {
        stalls->running[sighting->cpu] = sighting->task;
        return;
    }

    uint64_t wait_ns =
        sighting->kind == SIGHTING_WAITING ? sighting->wait_ns : unstamped_age_ns(stalls, earlier, sighting, now_ns);
    uint64_t *oldest_ns = &stalls->oldest_by_slot_ns[MIN(sighting->task.slot, stalls->slots->n_slots)];
    struct listed_stall *listed = wait_ns > 0 ? list_insert(&stalls->ongoing, wait_ns) : NULL;

    *oldest_ns = MAX(*oldest_ns, wait_ns);
    if (listed)
        *listed = (struct listed_stall){wait_ns, now_ns, sighting->cpu, sighting->task};
}

static void gather_ongoing(struct stalls *stalls, uint64_t now_ns)
{
    const struct object *object = &stalls->collector->object;
    const struct unstamped_list earlier = stalls->unstamped;
    AUTO_CLOSE int fd = bpf_iter_create(stalls->scan_link_fd);
    struct sighting sightings[256];
    size_t held = 0;
    ssize_t len;

    stalls->ongoing.n = stalls->unstamped.n = 0;
    memset(stalls->oldest_by_slot_ns, 0, stalls->slots->n_slots * sizeof(*stalls->oldest_by_slot_ns));
    memset(stalls->running, 0, object->n_cpus * sizeof(*stalls->running));

    /* A read ends where the kernel's buffer does, which may be inside a record. */
    while ((len = read(fd, (char *)sightings + held, sizeof(sightings) - held)) > 0) {
        size_t n = (held + (size_t)len) / sizeof(*sightings);

        for (size_t i = 0; i < n; i++)
            take_sighting(stalls, &earlier, &sightings[i], now_ns);
        held = (held + (size_t)len) % sizeof(*sightings);
        memmove(sightings, sightings + n, held);
    }
    health_loss(&stalls->collector->health, "task_scan_failed")->count += len < 0;
    for (struct listed_stall *listed = stalls->ongoing.items; listed < stalls->ongoing.items + stalls->ongoing.n;
         listed++) {
        listed->ran = stalls->running[listed->cpu];
        copy_cgroup(stalls, &listed->task, listed->cgroup);
        copy_cgroup(stalls, &listed->ran, listed->ran_cgroup);
    }
}

void stalls_tick(struct stalls *stalls, uint64_t now_ns)
{
    gather_recent(stalls, now_ns);
    gather_ongoing(stalls, now_ns);
}

static void write_task(struct buf *out, const char *key, const struct task_note *task, const char *cgroup)
{
    static const char *const policies[] = {"other", "fifo", "rr", "batch", "unknown", "idle", "deadline", "ext"};
    char comm[sizeof(task->comm) + 1] = "";
    int prio = task->prio - 1;

    if (task->tid == 0) {
        buf_printf(out, ",\"%s\":null", key);
        return;
    }
    memcpy(comm, task->comm, sizeof(task->comm));
    buf_printf(out, ",\"%s\":{\"comm\":", key);
    text_put_quoted(out, comm);
    buf_printf(out, ",\"pid\":%u,\"tid\":%u,\"cgroup\":", task->pid, task->tid);
    text_put_quoted(out, cgroup);
    buf_printf(out, ",\"policy\":\"%s\"", task->policy < ARRAY_SIZE(policies) ? policies[task->policy] : "unknown");
    if (prio >= 100)
        buf_printf(out, ",\"nice\":%d", prio - 120);
    else if (prio >= 0)
        buf_printf(out, ",\"rt_priority\":%d", 99 - prio);
    buf_putc(out, '}');
}

static void write_list(struct buf *out, const struct stall_list *list, uint64_t now_ns)
{
    for (const struct listed_stall *listed = list->items; listed < list->items + list->n; listed++) {
        buf_puts(out, listed == list->items ? "\n{\"wait_seconds\":" : ",\n{\"wait_seconds\":");
        buf_put_seconds(out, listed->wait_ns);
        buf_puts(out, ",\"seconds_ago\":");
        buf_put_seconds(out, now_ns - MIN(listed->at_ns, now_ns));
        buf_printf(out, ",\"cpu\":%u", listed->cpu);
        write_task(out, "task", &listed->task, listed->cgroup);
        write_task(out, "ran", &listed->ran, listed->ran_cgroup);
        buf_putc(out, '}');
    }
}

void stalls_write_json(const struct stalls *stalls, uint64_t now_ns, struct buf *out)
{
    buf_puts(out, "{\"ongoing\":[");
    write_list(out, &stalls->ongoing, now_ns);
    buf_puts(out, "],\n\"recent\":[");
    write_list(out, &stalls->recent, now_ns);
    buf_puts(out, "]}\n");
}
