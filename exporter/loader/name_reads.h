/* SPDX-License-Identifier: MIT */
/* Reads something about several names at once, on a source. A name may have gone by the time that its result comes. */
#pragma once

#include "exporter/base/source.h"
#include "exporter/cgroup/occupant.h"
#include "exporter/loader/cgroup_names.h"
#include "metrics/buf.h"

struct name_read {
    uint32_t number;
    uint64_t id;
    char *path; /* within the hierarchy */
    bool has_children;
    union {
        struct demand demand;
        struct occupant occupant;
    };
};

/* Runs on the source's thread, and fills in the result. */
typedef void name_reader(const void *context, struct name_read *read);

struct name_reads {
    struct source source;
    name_reader *read;
    const void *context;
    struct buf items; /* struct name_read */
};

void name_reads_open(struct name_reads *reads, const char *source, name_reader *read, const void *context);
void name_reads_close(struct name_reads *reads);

/* Call it only while the source is free. */
void name_reads_add(struct name_reads *reads, const struct cgroup_name *name);

/* Starts the reads that were added, and passes on the results that have come. It calls source_finish. */
void name_reads_run(struct name_reads *reads, const struct cgroup_names *names,
                    void (*apply)(struct cgroup_name *name, const struct name_read *read));
