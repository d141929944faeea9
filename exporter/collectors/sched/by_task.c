/* SPDX-License-Identifier: MIT */
#include "exporter/collectors/sched/by_task.h"

#include <bpf/bpf.h>

#include "bpf/abi/sched.h"

void by_task_collect(int map_fd, struct snapshot *snapshot)
{
    static const struct metric metric = {METRIC_HISTOGRAM, "report_task_wait_seconds", ""};
    static const struct histogram_layout layout = {0, SLOT_FLOOR_LOG2, SLOT_BUCKETS};
    struct task_waits waits;

    for (__u32 id = 0; bpf_map_get_next_key(map_fd, &id, &id) == 0 && bpf_map_lookup_elem(map_fd, &id, &waits) == 0;) {
        char comm[sizeof(waits.comm) + 1] = "";

        memcpy(comm, waits.comm, sizeof(waits.comm));
        const struct labels *name = snapshot_label(snapshot, NULL, "comm", comm);
        struct histogram *histogram = family_add_histogram(snapshot_family(snapshot, &metric),
                                                           snapshot_label_number(snapshot, name, "id", id), &layout);
        if (!histogram)
            return;
        histogram->sum_ns = waits.sum_ns;
        memcpy(histogram->buckets, waits.buckets, sizeof(waits.buckets));
    }
}
