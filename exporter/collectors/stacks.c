/* SPDX-License-Identifier: MIT */
/*
 * Shows where tasks block, in two ways. Blocked time by kernel function is always on, and comes from a map that the
 * sched collector fills (stacks/sites.c). A profile of whole stacks is taken only for an HTTP request, with a program
 * that is attached for just that long (stacks/profile.h).
 */
#include "bpf/abi/stacks.h"

#include <malloc.h>

#include "bpf/stacks.skel.h"
#include "exporter/base/gzip.h"
#include "exporter/base/log.h"
#include "exporter/base/offload.h"
#include "exporter/base/util.h"
#include "exporter/collectors/stacks/profile.h"
#include "exporter/collectors/stacks/sites.h"
#include "exporter/loader/rows.h"
#include "exporter/symbols/kallsyms.h"

struct stacks {
    struct sites sites;
    struct hierarchy hierarchy; /* its path is empty if no cgroup file system was found */
    bool is_busy;               /* the thread that sets it owns `kallsyms` and the profile's maps */
    struct source files;        /* that thread reads them itself */
    FILE *kallsyms;             /* NULL if the kernel hides its addresses */
    uint64_t unlisted_mappings, lost_at_end, cut_stacks, incomplete_tables;
    uint32_t next_chunk;
};

/* Opens kallsyms, or returns NULL if it shows every address as 0. */
static FILE *open_kernel_names(const char *procfs)
{
    FILE *kallsyms = kallsyms_open(procfs);
    char line[64];

    /* Test a function's address, because the file may start with per-CPU variables, whose addresses start at 0. */
    while (kallsyms && fgets(line, sizeof(line), kallsyms))
        if (strstr(line, " T ") || strstr(line, " t "))
            break;
    if (kallsyms && !feof(kallsyms) && !ferror(kallsyms) && strtoull(line, NULL, 16) != 0)
        return kallsyms;
    if (kallsyms)
        fclose(kallsyms);
    return NULL;
}

static void list_capabilities(const struct options *options, struct capability_list *list)
{
    capability_list_add(list, CAP_SYSLOG, "--collector.stacks", "to name kernel frames", CAPABILITY_AT_START);
    if (!options->stacks_user)
        return;
    capability_list_add(list, CAP_SYS_PTRACE, "--stacks.user", "to read other processes' mappings", CAPABILITY_KEPT);
    capability_list_add(list, CAP_DAC_READ_SEARCH, "--stacks.user", "to read their files", CAPABILITY_KEPT);
    capability_list_add(list, CAP_CHECKPOINT_RESTORE, "--stacks.user", "to read libraries that have been replaced",
                        CAPABILITY_KEPT);
}

/* That takes an iterator over one process's threads, and a program that may sleep and yet use maps that grow. */
static bool can_rewalk(const struct kernel *kernel)
{
    return kernel_has_field(kernel, "bpf_iter_seq_task_common", "pid") && kernel_has_struct(kernel, "bpf_mem_alloc");
}

static int load(struct collector *collector, const struct kernel *kernel)
{
    const struct stacks *stacks = collector->state;
    struct stacks_bpf *bpf = OBJECT_OPEN(&collector->object, stacks_bpf, kernel, &collector->error);

    if (!bpf)
        return -EINVAL;
    bpf->rodata_config->config = (struct stacks_config){
        .filter = collector->filter->config,
        .switch_has_state = kernel_switch_has_state(kernel),
        .cgroup_v1 = stacks->hierarchy.v1,
        .user_frames = collector->options->stacks_user,
    };
    /* Allocating under the run-queue lock is safe only with BPF's own allocator. Older kernels must preallocate. */
    if (kernel_has_struct(kernel, "bpf_mem_alloc")) {
        bpf_map__set_map_flags(bpf->maps.totals, BPF_F_NO_PREALLOC);
        bpf_map__set_map_flags(bpf->maps.blocks, BPF_F_NO_PREALLOC);
        bpf_map__set_map_flags(bpf->maps.wakes, BPF_F_NO_PREALLOC);
        bpf_map__set_map_flags(bpf->maps.processes, BPF_F_NO_PREALLOC);
    }

    bool rewalks = collector->options->stacks_user && can_rewalk(kernel);
    bpf_program__set_autoload(bpf->progs.profile_rewalk, rewalks);
    if (collector->options->stacks_user)
        health_add_feature(&collector->health, "new_process_stacks", rewalks,
                           "needs Linux 6.1; a process that starts during a profile has [truncated] stacks until its "
                           "tables are loaded");

    const struct object_spec spec = {
        .drop_reasons =
            1 << DROP_CLOCK_BACKWARDS | 1 << DROP_THREAD_TABLE_FULL | 1 << DROP_UNPAIRED | 1 << DROP_STACK_LOST,
        .maps = (const struct map_spec[]){{bpf->maps.filter, .shared_fd = &collector->filter->map_fd}, {0}},
    };
    return object_load(&collector->object, kernel, &spec, &collector->error);
}

static int start(struct collector *collector, const struct kernel *kernel)
{
    const char *procfs = collector->options->procfs;
    struct stacks *stacks = collector->state;
    struct error ignored;

    if (hierarchy_find(collector->options, &stacks->hierarchy, &ignored) < 0)
        stacks->hierarchy = (struct hierarchy){0};
    stacks->kallsyms = open_kernel_names(procfs);
    if (!stacks->kallsyms)
        log_warn("kernel frames and sites will have no names, as kallsyms hides its addresses; set "
                 "kernel.kptr_restrict below 2, and run with CAP_SYSLOG");
    if (collector->options->stacks_user && !kernel_sees_our_pids())
        log_warn("user frames will have no names inside a pid namespace; share the host's (hostPID)");

    source_open(&stacks->files, "profiled_files", NULL, NULL);

    int r = sites_start(&stacks->sites, *resource_fd(collector, RESOURCE_BLOCK_SITES), open_kernel_names(procfs),
                        &collector->health);
    return r < 0 ? kernel_explain(kernel, r, "prepare the table of sites", &collector->error) : load(collector, kernel);
}

static void tick(struct collector *collector, uint64_t now_ns)
{
    struct stacks *stacks = collector->state;
    const struct stacks_cpu *first = collector->object.rows;

    sites_tick(&stacks->sites);
    health_loss(&collector->health, "stack_lost_at_end")->count =
        __atomic_load_n(&stacks->lost_at_end, __ATOMIC_RELAXED);
    health_loss(&collector->health, "stack_cut")->count = __atomic_load_n(&stacks->cut_stacks, __ATOMIC_RELAXED);
    health_loss(&collector->health, "unwind_table_full")->count =
        __atomic_load_n(&stacks->incomplete_tables, __ATOMIC_RELAXED);
    health_loss(&collector->health, "waker_table_full")->count = rows_sum(&collector->object, &first->unlisted_wakers);
    health_loss(&collector->health, "mapping_table_full")->count =
        __atomic_load_n(&stacks->unlisted_mappings, __ATOMIC_RELAXED) +
        rows_sum(&collector->object, &first->unlisted_processes);
}

static int collect(struct collector *collector, struct snapshot *snapshot)
{
    sites_collect(&((struct stacks *)collector->state)->sites, snapshot);
    return 0;
}

static void take_profile(struct collector *collector, struct profile *profile, struct response *response)
{
    struct stacks *stacks = collector->state;

    profile->tables.next_chunk = &stacks->next_chunk;
    int r = profile_record(profile, collector, &stacks->hierarchy, &stacks->files);
    if (r == 0) {
        source_enter(&stacks->files);
        profile_name(profile, stacks->kallsyms, &stacks->hierarchy);
        source_leave(&stacks->files);
        (profile->folded ? profile_encode_folded : profile_encode_pprof)(profile, &response->body);
        r = profile->samples.error ? profile->samples.error : profile->strings.error;
    }
    __atomic_fetch_add(&stacks->unlisted_mappings, profile->processes.unlisted, __ATOMIC_RELAXED);
    __atomic_fetch_add(&stacks->lost_at_end, profile->n_lost_at_end, __ATOMIC_RELAXED);
    __atomic_fetch_add(&stacks->cut_stacks, profile->n_cut, __ATOMIC_RELAXED);
    __atomic_fetch_add(&stacks->incomplete_tables, profile->tables.n_incomplete, __ATOMIC_RELAXED);
    if (r == -EINTR) {
        response_fail(response, 409, "measuring was paused during the profile; take it again");
    } else if (r < 0) {
        response_fail(response, r == -ECANCELED ? 503 : 500, "cannot take the profile: %s", strerror(-r));
    } else if (!profile->folded) {
        gzip_in_place(&response->body);
        response->content_type = "application/octet-stream";
        response->is_compressed = true;
    }
}

struct exchange {
    struct collector *collector;
    const struct request *request;
    struct response *response;
};

static int answer_profile(void *context)
{
    const struct exchange *exchange = context;
    struct collector *collector = exchange->collector;
    struct response *response = exchange->response;
    struct stacks *stacks = collector->state;
    struct profile *profile = calloc(1, sizeof(*profile));
    struct error error;

    source_enter(&stacks->files);
    int r = profile ? profile_parse(profile, collector->options, &stacks->hierarchy, exchange->request, &error)
                    : error_no_memory(&error);
    source_leave(&stacks->files);
    if (r < 0)
        response_fail(response, r == -ENOMEM ? 500 : 400, "%s", error.text);
    else if (object_measuring_since(&collector->object) == MEASURING_OFF)
        response_fail(response, 409, "measuring is paused; POST /-/resume first");
    else
        take_profile(collector, profile, response);

    source_enter(&stacks->files);
    if (profile)
        profile_free(profile);
    source_leave(&stacks->files);
    free(profile);
    return r;
}

/* Even the parameters need files to be read, so a request does nothing unless it is the only one. */
static void get_profile(struct collector *collector, const struct request *request, struct response *response)
{
    struct stacks *stacks = collector->state;

    if (__atomic_exchange_n(&stacks->is_busy, true, __ATOMIC_ACQUIRE)) {
        response_fail(response, 429, "another profile is being taken; try again when it has ended");
        return;
    }
    /* User frames need the files of any process that starts meanwhile. */
    (collector->options->stacks_user ? offload_run_always
                                     : offload_run)(answer_profile, &(struct exchange){collector, request, response});
    __atomic_store_n(&stacks->is_busy, false, __ATOMIC_RELEASE);
    malloc_trim(0);
}

static void get_index(struct collector *collector, const struct request *request, struct response *response)
{
    /* The links are relative, so that they work behind a proxy. */
    const char *here = has_suffix(request->path, "/") ? "" : "pprof/";

    response->content_type = "text/html; charset=utf-8";
    buf_printf(&response->body,
               "<!doctype html>\n<html lang=en>\n<title>sched_exporter profiles</title>\n<h1>Profiles</h1>\n<ul>\n"
               "<li><a href=\"%soffcpu\">offcpu</a>: time off the CPU, by stack\n"
               "<li><a href=\"%soffcpu?waker=1\">offcpu?waker=1</a>: the same, with who ended each block\n"
               "<li><a href=\"%sswitches\">switches</a>: context switches, by stack\n</ul>\n"
               "<p>Each takes 10 seconds, and only one runs at a time. The parameters are seconds, format (pprof or "
               "folded), pid, cgroup, sample and, for offcpu, min_block.\n<p>%s\n",
               here, here, here,
               collector->options->stacks_user ? "Stacks have user and kernel frames."
                                               : "Stacks have only kernel frames. --stacks.user adds the others.");
}

static void stop(struct collector *collector)
{
    struct stacks *stacks = collector->state;

    source_close(&stacks->files);
    sites_free(&stacks->sites);
    if (stacks->kallsyms)
        fclose(stacks->kallsyms);
}

const struct collector_type stacks_collector = {
    .name = "stacks",
    .help = "Blocked time by kernel function, and off-CPU profiles on request",
    .needs = RESOURCE_BIT(RESOURCE_BLOCK_SITES),
    .list_capabilities = list_capabilities,
    .state_size = sizeof(struct stacks),
    .start = start,
    .tick = tick,
    .collect = collect,
    .stop = stop,
    .routes = (const struct collector_route[]){{"/debug/pprof/offcpu", get_profile, .is_slow = true},
                                               {"/debug/pprof/switches", get_profile, .is_slow = true},
                                               {"/debug/pprof/", get_index, .is_slow = true},
                                               {"/debug/pprof", get_index, .is_slow = true},
                                               {0}},
};
