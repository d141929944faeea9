/* SPDX-License-Identifier: MIT */
#pragma once

#include "bpf/abi/common.h"
#include "exporter/loader/filter.h"
#include "exporter/loader/health.h"
#include "exporter/loader/kernel.h"

#define PROBES_LINKS_MAX 16
#define PROBES_FDS_MAX 512
#define PROBES_MAPPINGS_MAX 8

/* A map that gets its size at the start, unless that is 0. With `mapping`, it is a SHARED_ARRAY, and *mapping gets its
 * address. */
struct map_spec {
    const char *name;
    uint32_t entries;
    void *mapping;
};

struct probes_spec {
    const void *(*elf)(size_t *ret_size); /* NAME_bpf__elf_bytes, from the skeleton */
    const void *config;                   /* for CONFIG */
    size_t config_size;
    size_t row_size;             /* where it is less than the object declares */
    const struct filter *filter; /* for an object that includes filter.h */
    unsigned drop_reasons;       /* those that the programs can count, as 1 << reason */
    const struct map_spec *maps; /* ends with a map that has no name */
};

/*
 * One collector's BPF object, and all that the kernel holds for it. Every object has a SHARED_ARRAY "cpus" with one
 * row for each CPU, which starts with struct drops. All zeros is empty.
 */
struct probes {
    struct bpf_object *object;
    unsigned n_cpus, n_cpus_online;
    void *cpus;
    size_t row_size;
    unsigned drop_reasons;
    volatile uint64_t *measuring_since_ns;
    struct kept_link {
        struct bpf_link *link;
        const char *program;
    } links[PROBES_LINKS_MAX];
    struct mapping {
        void *address;
        size_t size;
    } mappings[PROBES_MAPPINGS_MAX];
    struct kept_fd {
        int fd;
        const char *program; /* its name, if it is a program */
    } fds[PROBES_FDS_MAX];
    size_t n_links, n_mappings, n_fds;
};

/* Opens, loads and attaches. The programs measure nothing before probes_switch. Close the probes after a failure too.
 */
int probes_start(struct probes *probes, const struct kernel *kernel, const struct probes_spec *spec,
                 struct health *health, struct error *error);

/* The first steps of probes_start, for a collector that attaches its programs itself. */
int probes_open(struct probes *probes, const struct kernel *kernel, const struct probes_spec *spec,
                struct error *error);
int probes_load(struct probes *probes, const struct kernel *kernel, const struct probes_spec *spec,
                struct error *error);

int probes_map_fd(const struct probes *probes, const char *name);

/* Runs an attached iterator. Returns a descriptor to read its output from, or -errno. */
int probes_open_iterator(const struct probes *probes, const char *program);

/* For programs, links and events that a collector makes without libbpf's objects. */
void probes_keep_fd(struct probes *probes, int fd, const char *program);
/* Closes all but the first `n_left` of those. */
void probes_close_fds(struct probes *probes, size_t n_left);

/* The size of a table for bpf/thread_table.h that has at least so many places. */
uint32_t thread_table_size(uint64_t wanted);

void probes_switch(struct probes *probes, bool on);
void probes_close(struct probes *probes);
