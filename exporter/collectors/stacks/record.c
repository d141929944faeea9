/* SPDX-License-Identifier: MIT */
/* Records one profile: runs the BPF programs for the requested time, and reads their maps. */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/param.h>

#include "bpf/abi/stacks.h"
#include "bpf/stacks.skel.h"
#include "exporter/base/clock.h"
#include "exporter/base/util.h"
#include "exporter/collectors/stacks/mappings.h"
#include "exporter/loader/rows.h"

/* A process that starts during the profile has no tables for up to this long. */
#define POLL_MS 5

#define LINKS_MAX 8

static bool reads_mappings(const struct collector *collector)
{
    return collector->options->stacks_user && kernel_sees_our_pids();
}

/* A report that is cancelled keeps what it has. */
static int wait_out(struct profile *profile, const struct collector *collector, struct source *files)
{
    const struct stacks_bpf *bpf = collector->object.bpf;
    uint64_t end_ns = clock_now_ns() + profile->duration_ns, n_requests = 0;
    bool reads = reads_mappings(collector), has_waiting = false;

    for (uint64_t now_ns; (now_ns = clock_now_ns()) < end_ns;) {
        if (profile_is_cancelled(profile,
                                 (int)MIN((end_ns - now_ns) / 1000000 + 1, has_waiting || !reads ? 20 : POLL_MS)))
            return profile->is_report ? 0 : -ECANCELED;
        if (!reads || (!has_waiting && n_requests == bpf->data->n_requests))
            continue;
        n_requests = bpf->data->n_requests;
        source_enter(files);
        has_waiting = mappings_follow(profile, bpf_map__fd(bpf->maps.processes),
                                      bpf_program__fd(bpf->progs.profile_rewalk), end_ns);
        source_leave(files);
    }
    return 0;
}

/* Counts the blocks that are still going on up to the profile's end. Such long ones are what people look for. */
static void add_open_blocks(struct profile *profile, const struct stacks_bpf *bpf, uint64_t since_ns, uint64_t end_ns)
{
    int blocks = bpf_map__fd(bpf->maps.blocks), totals = bpf_map__fd(bpf->maps.totals);
    struct stack_total total;
    struct block block;

    for (__u32 tid = 0; bpf_map_get_next_key(blocks, &tid, &tid) == 0;) {
        if (bpf_map_lookup_elem(blocks, &tid, &block) < 0 || block.since_ns < since_ns ||
            (profile->request.by_time && block.since_ns + profile->request.min_block_ns > end_ns))
            continue;

        __u64 key = block_key(&block), value = profile->request.by_time ? end_ns - block.since_ns : 1;
        int r = bpf_map_lookup_elem(totals, &key, &total);
        if (r == 0) {
            total.value += value;
            r = bpf_map_update_elem(totals, &key, &total, BPF_EXIST);
        }
        if (r < 0) {
            profile->lost_value += value;
            profile->n_lost_at_end++;
        }
    }
}

static void read_totals(struct profile *profile, const struct stacks_bpf *bpf)
{
    int totals = bpf_map__fd(bpf->maps.totals), wakes = bpf_map__fd(bpf->maps.wakes);
    struct woken_total woken = {0};
    struct wake wake = {0};

    for (__u64 key = 0; bpf_map_get_next_key(totals, &key, &key) == 0;)
        if (bpf_map_lookup_elem(totals, &key, &woken.total) == 0 && woken.total.value > 0)
            buf_put(&profile->totals, &woken, sizeof(woken));
    while (bpf_map_get_next_key(wakes, &wake, &wake) == 0) {
        woken.waker = wake.waker;
        if (bpf_map_lookup_elem(totals, &wake.stack_key, &woken.total) == 0 &&
            bpf_map_lookup_elem(wakes, &wake, &woken.total.value) == 0)
            buf_put(&profile->totals, &woken, sizeof(woken));
    }
}

static void empty_map(const struct bpf_map *map)
{
    int fd = bpf_map__fd(map);
    struct wake key, next; /* the largest key of all the maps */

    for (bool more = bpf_map_get_next_key(fd, NULL, &next) == 0; more; bpf_map_delete_elem(fd, &key)) {
        key = next;
        more = bpf_map_get_next_key(fd, &key, &next) == 0;
    }
}

static void empty_maps(const struct stacks_bpf *bpf)
{
    const struct bpf_map *maps[] = {bpf->maps.totals, bpf->maps.blocks, bpf->maps.processes,
                                    bpf->maps.wakes,  bpf->maps.spaces, bpf->maps.chunks};

    for (size_t i = 0; i < ARRAY_SIZE(maps); i++)
        empty_map(maps[i]);
}

/* An interrupt's exit is attached before its entry, and the switch comes last, so that nothing is seen by halves. */
static int attach(const struct profile *profile, const struct stacks_bpf *bpf, struct bpf_link *links[LINKS_MAX])
{
    const struct bpf_program *programs[LINKS_MAX] = {
        bpf->progs.waker_timer_out, bpf->progs.waker_hard_out, bpf->progs.waker_soft_out, bpf->progs.waker_timer_in,
        bpf->progs.waker_hard_in,   bpf->progs.waker_soft_in,  bpf->progs.waker_waking,   bpf->progs.profile_switch};

    for (size_t i = profile->wants_wakers ? 0 : LINKS_MAX - 1; i < LINKS_MAX; i++)
        if (!(links[i] = bpf_program__attach(programs[i])))
            return -errno;
    return 0;
}

static int run_programs(struct profile *profile, const struct collector *collector, struct source *files,
                        uint64_t *ret_end_ns)
{
    const struct stacks_bpf *bpf = collector->object.bpf;
    struct bpf_link *links[LINKS_MAX] = {0};

    bpf->data_request->request = profile->request;
    int r = attach(profile, bpf, links);
    uint64_t start_ns = clock_now_ns();
    if (r == 0)
        r = wait_out(profile, collector, files);
    *ret_end_ns = clock_now_ns();
    profile->duration_ns = *ret_end_ns - start_ns;
    for (size_t i = LINKS_MAX; i-- > 0;)
        bpf_link__destroy(links[i]);
    return r;
}

int profile_record(struct profile *profile, const struct collector *collector, const struct hierarchy *hierarchy,
                   struct source *files)
{
    const struct object *object = &collector->object;
    const struct stacks_bpf *bpf = object->bpf;
    const struct stacks_cpu *first = object->rows;
    uint64_t lost_before = rows_sum(object, &first->lost_value), since_ns = object_measuring_since(object), end_ns;

    empty_maps(bpf); /* the program may still have been running when the previous profile emptied them */
    profile->tables.spaces_fd = bpf_map__fd(bpf->maps.spaces);
    profile->tables.chunks_fd = bpf_map__fd(bpf->maps.chunks);
    source_enter(files);
    if (reads_mappings(collector))
        mappings_preload(profile, collector->options, hierarchy);
    source_leave(files);

    int r = run_programs(profile, collector, files, &end_ns);
    if (r == 0 && object_measuring_since(object) != since_ns)
        r = -EINTR;
    if (profile->is_report)
        profile->socket = -1;
    if (r == 0) {
        profile->lost_value = rows_sum(object, &first->lost_value) - lost_before;
        add_open_blocks(profile, bpf, since_ns, end_ns);
        read_totals(profile, bpf);
    }
    source_enter(files);
    if (r == 0 && reads_mappings(collector))
        mappings_read_last(profile, bpf_map__fd(bpf->maps.processes));
    source_leave(files);
    empty_maps(bpf);
    return r < 0 ? r : profile->totals.error;
}
