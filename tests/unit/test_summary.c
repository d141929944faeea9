/* SPDX-License-Identifier: MIT */
/* Scenes, each with its findings in short: "LEVEL CAUSE VICTIM <CULPRITS> ACTION [CGROUPS]", worst first. */
#include "tests/unit/scenes.h"

#define DB "/app.slice/db.service"
#define BACKUP "/app.slice/backup.service"
#define BUILD "/system.slice/build.service"
#define API "/system.slice/api.service"
#define USER "/user.slice/user-1000.slice"
#define ID "3f4e8a9c1b2d3f4e8a9c1b2d3f4e8a9c1b2d3f4e8a9c1b2d3f4e8a9c1b2d3f4e"
#define DOCKER "/system.slice/docker-" ID ".scope"
#define POD "/kubepods/burstable/pod11111111-2222-3333-4444-555555555555"
#define OTHER_POD "/kubepods/pod99999999-2222-3333-4444-555555555555"
#define JOB(number) CGROUP("/system.slice/run-r" #number ".service", .flags = ACTIVITY_HAS_ENDED, THREAD("zstd"))

#define SELF_STALL(of_kind, n_allowed)                                                     \
    .figures = {10 * S, .self_us = 10 * S, .stall_us[of_kind] = S}, .buckets[MS_3] = 3000, \
    .examples[EXAMPLE_SELF] = {4 * MS,                                                     \
                               .kind = (of_kind),                                          \
                               .cpu = 1,                                                   \
                               .idle_cpu = 2,                                              \
                               .n_allowed_cpus = (n_allowed),                              \
                               .task = {"worker", API, 70, 71}}

#define OFTEN_CROWDED                                                                                    \
    .figures = {10 * S, .self_us = 10 * S, .stall_us = {[STALL_CROWDED] = 3 * S, [STALL_CONFINED] = S}}, \
    .examples[EXAMPLE_SELF] = {4 * MS, .kind = STALL_CONFINED}

static const struct row {
    const char *name;
    struct scene scene;
    const char *findings;
    const char *text, *commands; /* of the first finding: a part of its text, and all its commands */
} rows[] = {
    {"a calm node",
     {{CGROUP(API, .figures = {S, .idle_us = 800 * MS, .neighbor_us = 40 * MS}, .buckets[US_50] = 20000)}},
     ""},
    {"a compile with one job per CPU, beside a daemon",
     {{CGROUP(BUILD, .figures = {19 * S, .self_us = 500 * MS, .slow_wakeups_us = 400 * MS, .ticks_with_new_work = 9}),
       CGROUP(API, .figures = {2 * MS, .neighbor_us = 50 * MS}, .buckets[MS_3] = 20, .culprits = {{BUILD, 50 * MS}})}},
     ""},
    {"a batch job that waits for its own threads",
     {{CGROUP(BUILD, .figures = {20 * S, .self_us = 60 * S, .stall_us[STALL_CROWDED] = S}, .buckets[MS_3] = 5000)}},
     ""},
    {"a nice-19 backup that reads a disk",
     {{CGROUP(BACKUP, .figures = {S, .low_priority_us = S, .interrupted_us = 900 * MS, .iowait_us = 8 * S})}},
     ""},
    {"one unlucky wait", {{CGROUP(API, .figures = {MS, .neighbor_us = 40 * MS}, .buckets[MS_3 + 4] = 1)}}, ""},
    {"kernel threads are no service", {{{SUBJECT_CGROUP, "kernel", TICKER_BEHIND(BUILD)}}}, ""},

    {"a ticker and a hog",
     {{CGROUP(BUILD, HOG("cc1plus")), CGROUP(API, TICKER_BEHIND(BUILD))}, {WEIGHT(API, 100), WEIGHT(BUILD, 100)}},
     "bad neighbor " API " <" BUILD "> raise_weight [" API "]",
     "api.service lost 91% of its runnable time, mostly while build.service (cc1plus) ran.",
     "systemctl set-property api.service CPUWeight=10000"},
    {"the same under a BPF scheduler",
     {{CGROUP(BUILD, HOG("cc1plus")), CGROUP(API, TICKER_BEHIND(BUILD))},
      {WEIGHT(API, 100), WEIGHT(BUILD, 100)},
      .has_bpf_scheduler = true},
     "bad neighbor " API " <" BUILD "> limit_culprit [" BUILD "]",
     "The BPF scheduler lavd is in charge, and may ignore weights",
     ""},
    {"a BPF scheduler that holds a task beside an idle CPU",
     {{CGROUP(API, .figures = {300 * MS, .idle_us = 3 * S}, .buckets[MS_3] = 1000)}, .has_bpf_scheduler = true},
     "warn idle " API " <> check_scheduler []",
     "The BPF scheduler lavd is in charge",
     ""},
    {"a BPF scheduler that does not spread threads",
     {{CGROUP(API, SELF_STALL(STALL_UNBALANCED, 2))}, .has_bpf_scheduler = true},
     "warn placement " API " <> spread_threads [" API "]",
     "but the BPF scheduler did not move them"},
    {"two slices, and one who spends the victim's share",
     {{CGROUP(BUILD, .figures = {5 * S, .neighbor_us = 5 * S}, .buckets[MS_3] = 1500, .culprits = {{BACKUP, 5 * S}}),
       CGROUP(BACKUP, .figures = {4700 * MS}, THREAD("zstd")), CGROUP(DB, TICKER_BEHIND(BUILD))},
      {WEIGHT("/app.slice", 100), WEIGHT(DB, 100), WEIGHT("/system.slice", 100)}},
     "bad neighbor " DB " <" BUILD " " BACKUP "> raise_weight [/app.slice " DB "]; "
     "warn neighbor " BUILD " <" BACKUP "> raise_weight [/system.slice " BUILD "]",
     "The weights meet at app.slice, and backup.service (zstd) used 94% of",
     "systemctl set-property app.slice CPUWeight=10000; systemctl set-property db.service CPUWeight=10000"},
    {"plain cgroups on v1",
     {{CGROUP("/a/b/c", TICKER_BEHIND("/a/d"))}, {WEIGHT("/a/b", 100), WEIGHT("/a/b/c", 10000)}, .is_v1 = true},
     "bad neighbor /a/b/c </a/d> raise_weight [/a/b /a/b/c]",
     "",
     "echo 102400 > /sys/fs/cgroup/cpu/a/b/cpu.shares"},
    {"a container",
     {{CGROUP(DOCKER, .alias = "shop-db", TICKER_BEHIND(BUILD))}, {WEIGHT(DOCKER, 100)}},
     "bad neighbor " DOCKER " <" BUILD "> raise_weight [" DOCKER "]",
     "shop-db lost",
     "docker update --cpu-shares 262144 3f4e8a9c1b2d"},
    {"a unit in a guest is not the host's",
     {{CGROUP("/lxc.payload.a/x.service", TICKER_BEHIND("/lxc.payload.a/y.service"))}},
     "bad neighbor /lxc.payload.a/x.service </lxc.payload.a/y.service> raise_weight [/lxc.payload.a/x.service]",
     "",
     "echo 10000 > /sys/fs/cgroup/lxc.payload.a/x.service/cpu.weight"},
    {"a burstable pod and a guaranteed one",
     {{{SUBJECT_CGROUP, "k8s/shop/db/main", POD "/" ID, TICKER_BEHIND("k8s/ci/job/make")},
       {SUBJECT_CGROUP, "k8s/ci/job/make", OTHER_POD "/" ID, HOG("make")}},
      {WEIGHT("/kubepods/burstable", 4), WEIGHT(POD, 4), WEIGHT(POD "/" ID, 4), WEIGHT(OTHER_POD, 39)}},
     "bad neighbor k8s/shop/db/main <k8s/ci/job/make> raise_weight [/kubepods/burstable " POD " " POD "/" ID "]",
     "",
     "kubectl -n shop patch pod db --subresource resize -p "
     "'{\"spec\":{\"containers\":[{\"name\":\"main\",\"resources\":{\"requests\":{\"cpu\":\"1000m\"}}}]}}'"},
    {"a guaranteed pod stays one",
     {{{SUBJECT_CGROUP, "k8s/shop/db/main", OTHER_POD "/" ID, TICKER_BEHIND(POD)}},
      {WEIGHT("/kubepods/burstable", 39), WEIGHT(OTHER_POD, 8), QUOTA(OTHER_POD "/" ID, 20)}},
     "bad neighbor k8s/shop/db/main <" POD "> raise_weight [" OTHER_POD " " OTHER_POD "/" ID "]",
     "",
     "kubectl -n shop patch pod db --subresource resize -p '{\"spec\":{\"containers\":[{\"name\":\"main\","
     "\"resources\":{\"requests\":{\"cpu\":\"1000m\"},\"limits\":{\"cpu\":\"1000m\"}}}]}}'"},
    {"no cpu controller",
     {{CGROUP("/t/api", TICKER_BEHIND("/t/hog")), CGROUP("/t/hog", HOG("x"))},
      {WEIGHT("/t", 100), WEIGHT("/t/api", 0), WEIGHT("/t/hog", 0)}},
     "bad neighbor /t/api </t/hog> limit_culprit [/t/hog]",
     "weights have no effect",
     "echo +cpu > /sys/fs/cgroup/t/cgroup.subtree_control; echo 22500 > /sys/fs/cgroup/t/hog/cpu.max"},
    {"weights that are the highest already",
     {{CGROUP(API, TICKER_BEHIND(BUILD)), CGROUP(BUILD, .figures = {8 * S})}, {WEIGHT(API, 10000)}},
     "bad neighbor " API " <" BUILD "> limit_culprit [" BUILD "]",
     "highest",
     "systemctl set-property build.service CPUQuota=20%"},
    {"a batch job without a weight, beside a service",
     {{CGROUP("/", .figures = {5 * S, .neighbor_us = 5 * S}, .buckets[MS_3] = 1500, .culprits = {{API, 5 * S}}),
       CGROUP(API, .figures = {15 * S})}},
     "warn neighbor / <" API "> limit_culprit [" API "]",
     "the root cgroup lost 50%",
     ""},
    {"a batch job whose weight is low on purpose",
     {{CGROUP(BUILD, .figures = {S, .neighbor_us = 9 * S}, .buckets[MS_3] = 300, .culprits = {{API, 9 * S}})},
      {WEIGHT(BUILD, 1)}},
     "warn neighbor " BUILD " <" API "> raise_weight [" BUILD "]",
     "",
     ""},
    {"a service that has gone since",
     {{CGROUP(API, TICKER_BEHIND(BUILD))}, {{API, .exists = false}}},
     "bad neighbor " API " <" BUILD "> raise_weight [" API "]",
     "",
     ""},
    {"a brief job that waited",
     {{CGROUP(API, .flags = ACTIVITY_HAS_ENDED, .figures = {100 * MS, .neighbor_us = 900 * MS}, .buckets[MS_3] = 300)}},
     ""},
    {"a request stays within the limit",
     {{{SUBJECT_CGROUP, "k8s/shop/db/main", POD "/" ID, TICKER_BEHIND(BUILD)}},
      {WEIGHT(POD, 4), QUOTA(POD "/" ID, 50)}},
     "bad neighbor k8s/shop/db/main <" BUILD "> raise_weight [/kubepods /kubepods/burstable " POD " " POD "/" ID "]",
     "",
     "echo 10000 > /sys/fs/cgroup/kubepods/cpu.weight; kubectl -n shop patch pod db --subresource resize -p "
     "'{\"spec\":{\"containers\":[{\"name\":\"main\",\"resources\":{\"requests\":{\"cpu\":\"500m\"}}}]}}'"},
    {"a busy service, of which a real-time task freezes one thread",
     {{CGROUP(API, .figures = {15 * S, .neighbor_us = 3 * S, .stall_us[STALL_BEHIND_REALTIME] = 3 * S},
              .buckets[MS_300] = 10, .longest_us = 300 * MS, .culprits = {{BUILD, 3 * S}},
              .examples[EXAMPLE_REALTIME] = {300 * MS, .kind = STALL_BEHIND_REALTIME,
                                             .holder = {"poll", BUILD, 9, 9, 1}})}},
     "bad neighbor " API " <" BUILD "> limit_culprit [" BUILD "]",
     "(poll) ran. poll (pid 9) has a real-time priority, so no weight helps against it. Its longest wait was 300 ms.",
     "chrt -a -o -p 0 9"},
    {"two requests a second beside one hog",
     {{CGROUP(API, .figures = {20 * MS, .neighbor_us = 60 * MS}, .buckets[MS_3] = 20, .culprits = {{BUILD, 59 * MS}}),
       CGROUP(BUILD, .figures = {10 * S})}},
     "warn neighbor " API " <" BUILD "> raise_weight [" API "]"},
    {"a stream of jobs",
     {{CGROUP(API, .figures = {300 * MS, .neighbor_us = 3 * S}, .buckets[MS_3] = 1000,
              .culprits = {{"/system.slice/run-r1.service", S}, {"/system.slice", 900 * MS}},
              .jobs = {{"/system.slice", 3 * S}}),
       CGROUP("/system.slice"), JOB(1), JOB(2)}},
     "bad neighbor " API " </system.slice/run-r1.service /system.slice> raise_weight [" API "]",
     "mostly while short-lived jobs in system.slice (zstd) ran."},
    {"a service with long requests, and a hog that loses a larger share to it",
     {{CGROUP(BUILD, .figures = {5300 * MS, .neighbor_us = 37600 * MS, .self_us = 37100 * MS}, .buckets[MS_3] = 900,
              .culprits = {{API, 37600 * MS}}),
       CGROUP(API, .figures = {4700 * MS, .neighbor_us = 4 * S}, .buckets[MS_3] = 900, .culprits = {{BUILD, 4 * S}})}},
     "warn neighbor " API " <" BUILD "> raise_weight [" API "]; warn neighbor " BUILD " <" API "> raise_weight [" BUILD
     "]"},
    {"a stream of jobs that lose a larger share to their victim",
     {{CGROUP("/system.slice", .figures = {4 * S, .neighbor_us = 4 * S}, .culprits = {{API, 4 * S}}),
       CGROUP("/system.slice/run-r1.service", .flags = ACTIVITY_HAS_ENDED, .figures = {S, .neighbor_us = S},
              .culprits = {{API, S}}),
       CGROUP(API, .figures = {5 * S, .neighbor_us = 4 * S}, .culprits = {{"/system.slice", 4 * S}},
              .jobs = {{"/system.slice", 4 * S}})}},
     "warn neighbor " API " </system.slice> raise_weight [" API "]",
     "short-lived jobs in system.slice"},
    {"jobs behind a cgroup that others delay have an alert, and so a finding",
     {{CGROUP("/system.slice", .figures = {4 * S, .neighbor_us = 4 * S}, .culprits = {{API, 4 * S}}),
       CGROUP(API, .figures = {5 * S, .neighbor_us = 4 * S}, .culprits = {{DB, 4 * S}})}},
     "warn neighbor " API " <" DB "> raise_weight [/system.slice " API "]; "
     "warn neighbor /system.slice <" API "> limit_culprit [" API "]"},
    {"so do jobs outside of a slice, which the alerts cannot recognize",
     {{CGROUP("/ci", .figures = {4 * S, .neighbor_us = 4 * S, .ticks_with_new_work = 9}, .culprits = {{API, 4 * S}}),
       CGROUP(API, .figures = {5 * S, .neighbor_us = 4 * S}, .culprits = {{"/ci", 4 * S}})},
      {WEIGHT("/ci", 100)}},
     "warn neighbor " API " </ci> raise_weight [/system.slice " API "]; warn neighbor /ci <" API
     "> raise_weight [/ci]"},
    {"a hog, and a real-time task that costs less but has its own alert",
     {{CGROUP(API, TICKER_BEHIND(BUILD), .figures.stall_us = {[STALL_PLAIN] = S, [STALL_BEHIND_REALTIME] = 200 * MS},
              .examples[EXAMPLE_REALTIME] = {200 * MS, .kind = STALL_BEHIND_REALTIME,
                                             .holder = {"poll", DB, 9, 9, 1}})}},
     "bad neighbor " API " <" BUILD " " DB "> raise_weight [" API "]",
     "It also waited for 200 ms behind the real-time task poll (pid 9)."},
    {"a steady hog in a user's slice is no stream of jobs",
     {{CGROUP(API, TICKER_BEHIND(USER), .jobs = {{USER, 3 * S}}), CGROUP(USER, HOG("make"))}},
     "bad neighbor " API " <" USER "> raise_weight [/system.slice " API "]",
     "mostly while user-1000.slice (make) ran."},
    {"nor is one in a slice that a flag names as a whole",
     {{CGROUP(API, TICKER_BEHIND("/ci.slice"), .jobs = {{"/ci.slice", 3 * S}}), CGROUP("/ci.slice", HOG("make"))},
      .name_glob = "ci.*"},
     "bad neighbor " API " </ci.slice> raise_weight [/system.slice " API "]",
     "mostly while ci.slice (make) ran."},
    {"one job that has a name",
     {{CGROUP(API, TICKER_BEHIND("/system.slice/run-r1.service"), .jobs = {{"/system.slice", 3 * S}}), JOB(1)}},
     "bad neighbor " API " </system.slice/run-r1.service> raise_weight [" API "]",
     "mostly while run-r1.service (zstd) ran."},
    {"many small neighbors, and a steady one",
     {{CGROUP(API, .figures = {300 * MS, .neighbor_us = 3 * S}, .buckets[MS_3] = 1000,
              .culprits = {{BUILD, 400 * MS}})}},
     "bad neighbor " API " <" BUILD "> raise_weight [" API "]",
     "to many neighbors. Part of that was while build.service ran."},
    {"a task that is starved now",
     {{CGROUP(API, .figures = {15 * S, .neighbor_us = 2 * S}, .oldest_us = 2 * S, .culprits = {{BUILD, 2 * S}})}},
     "bad neighbor " API " <" BUILD "> raise_weight [" API "]",
     "A thread is starved: it has waited for 2 s"},

    {"its own quota, below a looser one",
     {{CGROUP(DB, .figures = {2 * S, .throttled_us = 4 * S})}, {QUOTA(DB, 20), QUOTA("/app.slice", 50)}},
     "warn quota " DB " <> raise_quota [" DB "]",
     "its own quota of 20% of a CPU",
     "systemctl set-property db.service CPUQuota=50%"},
    {"a parent's quota, spent by a sidecar",
     {{CGROUP(BACKUP, .figures = {2900 * MS, .throttled_us = 7 * S}, .buckets[US_50] = 100, THREAD("zstd")),
       CGROUP(DB, .figures = {100 * MS, .throttled_us = 3 * S}, .buckets[US_50] = 600)},
      {QUOTA(DB, 50), QUOTA("/app.slice", 30)}},
     "bad shared_quota " DB " <" BACKUP "> raise_quota [/app.slice]; warn shared_quota " BACKUP
     " <> raise_quota [/app.slice]",
     "on app.slice. Of that quota, backup.service (zstd) spent 97%.",
     "systemctl set-property app.slice CPUQuota=170%"},
    {"a pod's quota that equals its container's",
     {{{SUBJECT_CGROUP, "k8s/shop/db/main", POD "/" ID, .figures = {2 * S, .throttled_us = 30 * S}}},
      {QUOTA(POD, 20), QUOTA(POD "/" ID, 20)}},
     "warn quota k8s/shop/db/main <> raise_quota [" POD "/" ID "]"},
    {"a guaranteed pod that has half of the node already",
     {{{SUBJECT_CGROUP, "k8s/shop/db/main", OTHER_POD "/" ID, .figures = {10 * S, .throttled_us = 30 * S}}},
      {QUOTA(OTHER_POD, 100), QUOTA(OTHER_POD "/" ID, 100)}},
     "warn quota k8s/shop/db/main <> raise_quota [" OTHER_POD "/" ID "]",
     "",
     ""},

    {"a hog inside a service",
     {{CGROUP(API, .figures = {20 * S, .self_us = S, .sampled_us = S, .slow_wakeups_us = 800 * MS},
              .threads = {{"bgsave", 950 * MS}, {"redis-server", 50 * MS}})}},
     "warn self " API " <> fewer_threads [" API "]",
     "Its busiest threads are bgsave (95%)."},
    {"an exporter on one slow CPU, whose threads wait for each other",
     {{CGROUP(API, .flags = ACTIVITY_HOLDS_EXPORTER,
              .figures = {1500 * MS, .self_us = 700 * MS, .slow_wakeups_us = 500 * MS})}},
     ""},
    {"a hog in the exporter's cgroup",
     {{CGROUP(API, .flags = ACTIVITY_HOLDS_EXPORTER, .figures = {20 * S, .self_us = S, .slow_wakeups_us = 800 * MS})}},
     "warn self " API " <> fewer_threads [" API "]"},
    {"pinned threads",
     {{CGROUP(API, SELF_STALL(STALL_CONFINED, 1))}, {{API, true, .has_processes = true}}},
     "warn placement " API " <> spread_threads [" API "]",
     "affinity",
     "xargs -n1 taskset -p -c 0-1 < /sys/fs/cgroup" API "/cgroup.threads"},
    {"pinned threads whose longest waits fall when the spare CPU is briefly busy",
     {{CGROUP(API, OFTEN_CROWDED)}},
     "warn placement " API " <> spread_threads [" API "]"},
    {"the same waits on a node that has no CPU to spare",
     {{CGROUP(API, OFTEN_CROWDED), CGROUP(BUILD, .figures = {9 * S})}},
     ""},
    {"an ancestor's cpuset",
     {{CGROUP(API, SELF_STALL(STALL_CONFINED, 1))}, {{"/system.slice", true, .n_cpus = 1, .cpus = "1"}}},
     "warn placement " API " <> spread_threads [" API "]",
     "cpuset, which has only CPU 1",
     "systemctl set-property system.slice AllowedCPUs=0-1"},
    {"isolated CPUs",
     {{CGROUP(API, SELF_STALL(STALL_ISOLATED, 2))}},
     "warn placement " API " <> spread_threads [" API "]",
     "isolcpus",
     "taskset -p -c 2 71"},

    {"a spinning real-time thread, and a nice-19 task in its gaps",
     {{CGROUP(API, .figures = {9500 * MS, .neighbor_us = 500 * MS, .stall_us[STALL_FAIR_SERVER] = 500 * MS},
              .buckets[MS_300] = 10, .examples[EXAMPLE_REALTIME] = {50 * MS, .kind = STALL_FAIR_SERVER, .cpu = 1})}},
     "warn realtime_limit " API " <> raise_realtime_limit []",
     "950 ms of every 1 s",
     "sysctl -w kernel.sched_rt_runtime_us=-1; echo 0 > /sys/kernel/debug/sched/fair_server/cpu1/runtime"},
    {"memory.high",
     {{CGROUP(API, .figures = {100 * MS, .uninterruptible_us = 9 * S})},
      {{API, true, .memory_high = 32 << 20, .memory_current = 40 << 20}}},
     "warn blocked " API " <> take_profile [" API "]",
     "memory.high of 32 MiB",
     "systemctl set-property api.service MemoryHigh=160M"},
    {"reclaim",
     {{CGROUP(API, .figures = {5 * S, .kernel_us = 4 * S}, .kernel_threads = {{"kswapd", 3900 * MS}, {"irq", MS}})}},
     "warn kernel " API " <kswapd> relieve_kernel []",
     "among them kswapd (98%)."},
    {"reclaim on one CPU",
     {{CGROUP(API, .figures = {5 * S, .kernel_us = 4 * S},
              .examples[EXAMPLE_PLAIN] = {4 * MS, .cpu = 1, .holder = {"kswapd0", "kernel", 40, 40}})}},
     "warn kernel " API " <> relieve_kernel []",
     "kswapd0 held CPU 1 during"},
    {"a CPU that is slow to wake",
     {{CGROUP(API, .figures = {300 * MS, .idle_us = 3 * S}, .buckets[MS_3] = 1000)}},
     "warn idle " API " <> limit_idle_states []"},
    {"interrupts and steal, of which it never waits for any",
     {{CGROUP(API, .figures = {10 * S, .interrupted_us = 5 * S, .stolen_us = 1500 * MS}),
       {SUBJECT_SOFTIRQ_CPU, "1", .figures.total_us = 5 * S},
       {SUBJECT_SOFTIRQ, "net_rx", .figures.total_us = 5 * S}}},
     "warn interrupt " API " <> spread_interrupts []; warn steal " API " <> move_machine []",
     "Softirqs took 50% of CPU 1. The busiest kind on this node is net_rx."},
    {"slow wakeups on a node without cgroups",
     {{{SUBJECT_NODE, NODE_NAME}, {SUBJECT_WAITS, "wakeup", .buckets = {[US_50] = 1800, [MS_300] = 200}}}},
     "bad unknown node <> none []",
     "10% of the wakeups"},
};

static void put_lines(struct buf *out, const struct buf *lines, const char *separator)
{
    FOR_EACH_LINE (line, lines)
        buf_printf(out, "%s%s", line == lines->data ? "" : separator, line);
}

static void put_in_short(struct buf *out, const struct finding *finding)
{
    const struct verdict *verdict = &finding->verdict;

    buf_printf(out, "%s%s %s %s <", out->len ? "; " : "", level_names[verdict->level],
               finding_cause_names[verdict->cause], verdict->victim->name);
    for (size_t i = 0; finding->culprits[i]; i++)
        buf_printf(out, "%s%s", i ? " " : "", finding->culprits[i]);
    buf_printf(out, "> %s [", finding->cure.action);
    put_lines(out, &finding->cure.cgroups, " ");
    buf_putc(out, ']');
}

static void check_row(const struct row *row)
{
    struct stage *stage = stage_scene(&row->scene);
    const struct summary *summary = &stage->summary;
    AUTO_BUF findings = {0};
    AUTO_BUF commands = {0};

    summary_make(&stage->situation, &stage->summary);
    for (size_t i = 0; i < summary->n_findings; i++) {
        put_in_short(&findings, &summary->findings[i]);
        assert_null(strpbrk(summary->findings[i].cure.advice.data, "'\"`$;&|<>()*?!#\\"));
    }
    if (!streq(buf_string(&findings), row->findings))
        fail_msg("%s:\n   got %s\nwanted %s", row->name, buf_string(&findings), row->findings);
    assert_int_equal(summary->level, summary->n_findings ? summary->findings[0].verdict.level : LEVEL_OK);
    if (row->text)
        assert_contains(summary->findings[0].text.data, row->text);
    put_lines(&commands, &summary->findings[0].cure.commands, "; ");
    if (row->commands)
        assert_string_equal(buf_string(&commands), row->commands);
    stage_free(stage);
}

TEST(each_scene_has_its_findings)
{
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
        check_row(&rows[i]);
}

TEST(an_exporter_that_is_not_measuring_never_says_ok)
{
    for (enum measuring measuring = STATE_MEASURING; measuring <= STATE_DOWN; measuring++) {
        struct stage *stage = stage_scene(&rows[0].scene);

        stage->situation.state = measuring;
        summary_make(&stage->situation, &stage->summary);
        assert_int_equal(stage->summary.level, measuring == STATE_MEASURING ? LEVEL_OK : LEVEL_WARN);
        stage_free(stage);
    }
}

TEST(findings_beyond_the_limit_are_counted)
{
    static struct activity victims[FINDINGS_MAX + 3];
    struct stage *stage = stage_scene(&rows[0].scene);

    for (size_t i = 0; i < ARRAY_SIZE(victims); i++)
        victims[i] = (struct activity)CGROUP(API, TICKER_BEHIND(BUILD));
    stage->window.activities = victims;
    stage->window.n = ARRAY_SIZE(victims);
    summary_make(&stage->situation, &stage->summary);
    assert_int_equal(stage->summary.n_findings, FINDINGS_MAX);
    assert_int_equal(stage->summary.n_more, 3);
    stage_free(stage);
}

TEST(a_note_explains_an_alert_that_has_no_finding)
{
    static const struct {
        struct scene scene;
        const char *note;
    } cases[] = {
        {{{CGROUP(API, .figures = {5 * S, .slow_wakeups_us = 500 * MS}),
           CGROUP(BUILD, .figures = {5 * S, .slow_wakeups_us = 100 * MS}),
           {SUBJECT_WAITS, "wakeup", .buckets = {[US_50] = 1800, [MS_3] = 200}}}},
         "10.0% of wakeups waited over 1 ms, which misses the latency objective. "
         "The largest loss in those waits was 500 ms, in api.service."},
        {{{{SUBJECT_WAITS, "wakeup", .buckets = {[US_50] = 1985, [MS_3] = 15}}}}, ""},
        {{{{SUBJECT_WAITS, "wakeup", .buckets = {[US_50] = 500, [MS_3] = 400}}}}, ""},
        {{{CGROUP(API, TICKER_BEHIND(BUILD)), {SUBJECT_WAITS, "wakeup", .buckets = {[US_50] = 500, [MS_3] = 1000}}}},
         ""},
        {{{{SUBJECT_SOFTIRQ_CPU, "0", .figures.total_us = S}, {SUBJECT_SOFTIRQ_CPU, "1", .figures.total_us = 8 * S}}},
         "Softirqs took 80% of CPU 1, but no cgroup lost enough to them for a finding."},
        {{{{SUBJECT_SOFTIRQ_CPU, "1", .figures.total_us = 4 * S}}}, ""},
        {{{{SUBJECT_NODE, NODE_NAME, .figures.count = 9000}, {SUBJECT_DROPS, "unpaired", .figures.count = 1000}}},
         "About 10% of the samples were lost, so these figures are too low."},
        {{{{SUBJECT_NODE, NODE_NAME, .figures.count = 9600}, {SUBJECT_DROPS, "unpaired", .figures.count = 400}}}, ""},
        {{{{SUBJECT_NODE, NODE_NAME, .figures.count = 200}, {SUBJECT_DROPS, "unpaired", .figures.count = 50}}}, ""},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct stage *stage = stage_scene(&cases[i].scene);

        summary_make(&stage->situation, &stage->summary);
        assert_string_equal(buf_string(&stage->summary.notes), cases[i].note);
        stage_free(stage);
    }
}

RUN_TESTS(CASE(each_scene_has_its_findings), CASE(an_exporter_that_is_not_measuring_never_says_ok),
          CASE(findings_beyond_the_limit_are_counted), CASE(a_note_explains_an_alert_that_has_no_finding))
