/* SPDX-License-Identifier: MIT */
#include "exporter/collectors/sched/by_task.h"

#include <bpf/bpf.h>

#include "bpf/abi/sched.h"

void by_task_collect(int map_fd, enum report_by by, struct snapshot *snapshot)
{
    static const struct metric wait = {METRIC_HISTOGRAM, "report_task_wait_seconds", ""};
    static const struct metric oncpu = {METRIC_COUNTER, "report_task_oncpu_seconds_total", ""};
    static const struct histogram_layout layout = {0, SLOT_FLOOR_LOG2, SLOT_BUCKETS};
    struct task_waits waits;
    union task_key key;

    for (const union task_key *last = NULL;
         bpf_map_get_next_key(map_fd, last, &key) == 0 && bpf_map_lookup_elem(map_fd, &key, &waits) == 0; last = &key) {
        char comm[sizeof(waits.comm) + 1] = "";

        memcpy(comm, waits.comm, sizeof(waits.comm));
        const struct labels *labels = snapshot_label(snapshot, NULL, by == REPORT_BY_COMM ? "id" : "comm", comm);
        if (by != REPORT_BY_COMM)
            labels = snapshot_label_number(snapshot, labels, "id", key.id);

        struct histogram *histogram = family_add_histogram(snapshot_family(snapshot, &wait), labels, &layout);
        if (!histogram)
            return;
        histogram->sum_ns = waits.sum_ns;
        memcpy(histogram->buckets, waits.buckets, sizeof(waits.buckets));
        snapshot_add(snapshot, &oncpu, labels, waits.oncpu_ns);
    }
}
