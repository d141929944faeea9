/* SPDX-License-Identifier: MIT */
/* Records one profile: runs the BPF program for the requested time, and reads its maps. */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <poll.h>
#include <sys/param.h>

#include "bpf/abi/stacks.h"
#include "bpf/stacks.skel.h"
#include "exporter/base/clock.h"
#include "exporter/base/util.h"
#include "exporter/collectors/stacks/profile.h"
#include "exporter/loader/rows.h"

#define POLL_MS 100

bool profile_is_cancelled(const struct profile *profile, int ms)
{
    return poll(&(struct pollfd){profile->socket, POLLRDHUP}, 1, ms) > 0;
}

/* Reads the mappings of newly seen processes before they can exit. With `all`, reads every process's again. */
static void read_processes(struct profile *profile, const struct stacks_bpf *bpf, struct source *files, bool all)
{
    int fd = bpf_map__fd(bpf->maps.processes);
    __u32 is_new;

    if (!kernel_sees_our_pids())
        return;
    for (__u32 pid = 0; bpf_map_get_next_key(fd, &pid, &pid) == 0;) {
        if (bpf_map_lookup_elem(fd, &pid, &is_new) < 0 || !(is_new || all))
            continue;
        if (profile_is_cancelled(profile, 0))
            return;
        source_enter(files);
        processes_read(&profile->processes, pid);
        source_leave(files);
        if (is_new)
            bpf_map_update_elem(fd, &pid, &(__u32){0}, BPF_EXIST);
    }
}

static int wait_out(struct profile *profile, const struct stacks_bpf *bpf, struct source *files)
{
    uint64_t end_ns = clock_now_ns() + profile->duration_ns;

    for (uint64_t now_ns; (now_ns = clock_now_ns()) < end_ns;) {
        if (profile_is_cancelled(profile, (int)MIN((end_ns - now_ns) / 1000000 + 1, POLL_MS)))
            return -ECANCELED;
        read_processes(profile, bpf, files, false);
    }
    return 0;
}

/* Counts the blocks that are still going on up to the profile's end. Such long ones are what people look for. */
static void add_open_blocks(struct profile *profile, const struct stacks_bpf *bpf, uint64_t end_ns)
{
    int blocks = bpf_map__fd(bpf->maps.blocks), totals = bpf_map__fd(bpf->maps.totals);
    struct stack_total total;
    struct block block;

    for (__u32 tid = 0; bpf_map_get_next_key(blocks, &tid, &tid) == 0;) {
        if (bpf_map_lookup_elem(blocks, &tid, &block) < 0 || block.since_ns < bpf->data->measuring_since_ns ||
            block.since_ns + profile->request.min_block_ns > end_ns)
            continue;

        int r = bpf_map_lookup_elem(totals, &block.key, &total);
        if (r == 0) {
            total.value += end_ns - block.since_ns;
            r = bpf_map_update_elem(totals, &block.key, &total, BPF_EXIST);
        }
        if (r < 0) {
            profile->lost_value += end_ns - block.since_ns;
            profile->n_lost_at_end++;
        }
    }
}

static void read_totals(struct profile *profile, const struct stacks_bpf *bpf)
{
    int fd = bpf_map__fd(bpf->maps.totals);
    struct stack_total total;

    for (__u64 key = 0; bpf_map_get_next_key(fd, &key, &key) == 0;)
        if (bpf_map_lookup_elem(fd, &key, &total) == 0 && total.value > 0)
            buf_put(&profile->totals, &total, sizeof(total));
}

static void empty_map(const struct bpf_map *map)
{
    int fd = bpf_map__fd(map);
    __u64 key, next; /* large enough for the key of each of the maps */

    for (bool more = bpf_map_get_next_key(fd, NULL, &next) == 0; more; bpf_map_delete_elem(fd, &key)) {
        key = next;
        more = bpf_map_get_next_key(fd, &key, &next) == 0;
    }
}

static void empty_maps(const struct stacks_bpf *bpf)
{
    empty_map(bpf->maps.totals);
    empty_map(bpf->maps.blocks);
    empty_map(bpf->maps.processes);
}

int profile_record(struct profile *profile, const struct object *object, struct source *files)
{
    const struct stacks_bpf *bpf = object->bpf;
    const struct stacks_cpu *first = object->rows;
    uint64_t lost_before = rows_sum(object, &first->lost_value), since_ns = *object->measuring_since_ns;

    empty_maps(bpf); /* the program may still have been running when the previous profile emptied them */
    bpf->data_request->request = profile->request;
    struct bpf_link *link = bpf_program__attach(bpf->progs.profile_switch);
    if (!link)
        return -errno;

    int r = wait_out(profile, bpf, files);
    uint64_t end_ns = clock_now_ns();
    bpf_link__destroy(link);
    if (r == 0 && *object->measuring_since_ns != since_ns)
        r = -EINTR;
    if (r == 0) {
        profile->lost_value = rows_sum(object, &first->lost_value) - lost_before;
        add_open_blocks(profile, bpf, end_ns);
        read_totals(profile, bpf);
        read_processes(profile, bpf, files, true);
    }
    empty_maps(bpf);
    return r < 0 ? r : profile->totals.error;
}
