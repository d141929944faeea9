/* SPDX-License-Identifier: MIT */
#include "exporter/loader/demand.h"

#include <sys/param.h>

#include "exporter/base/clock.h"

#define DEMAND_WINDOW_NS (16 * NS_PER_SECOND)
#define DEMAND_READS_PER_SECOND 128 /* of files, for established names that have no slot */
#define FRESH_NS (10 * NS_PER_SECOND)

void demand_update(struct demand *demand, uint64_t total_ns, uint64_t now_ns)
{
    uint64_t span_ns = now_ns - demand->read_ns;

    if (demand->read_ns != 0 && total_ns >= demand->total_ns && span_ns > 0) {
        double rate = (double)(total_ns - demand->total_ns) / (double)span_ns * NS_PER_SECOND;
        double weight = rate > (double)demand->per_second_ns ? 1 : MIN((double)span_ns / DEMAND_WINDOW_NS, 1);

        demand->per_second_ns = (uint64_t)(weight * rate + (1 - weight) * (double)demand->per_second_ns);
    }
    demand->total_ns = total_ns;
    demand->read_ns = now_ns;
}

void demand_read_newcomers(const struct hierarchy *hierarchy, struct cgroup_name **newcomers, size_t n, uint64_t now_ns)
{
    for (size_t i = 0; i < n; i++) {
        struct cgroup_name *name = newcomers[i];
        bool is_fresh = now_ns - name->since_ns < FRESH_NS;

        /* The kernel's total would include the time of the names below it. */
        if (name->has_children || name->is_needed)
            name->demand = (struct demand){0};
        else if (now_ns - name->demand.read_ns >= (is_fresh ? 0 : n * NS_PER_SECOND / DEMAND_READS_PER_SECOND)) {
            /* A new cgroup's total was 0 at about the walk before the one that found it. */
            if (is_fresh && name->demand.read_ns == 0 && name->life.born_ns == 0)
                name->demand.read_ns = name->since_ns - NS_PER_SECOND / 2;
            demand_update(&name->demand, hierarchy_demand_ns(hierarchy, name->identity->fields[FIELD_PATH]), now_ns);
        }
    }
}
