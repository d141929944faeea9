/* SPDX-License-Identifier: MIT */
/*
 * Under group scheduling, two cgroups compete at the level where their paths part. The victim's *branch* is its
 * ancestor at that level. The branch's weight decides how much CPU time all below it get, and others in the branch can
 * spend that. Whether the branch's weight or the victim's own matters more depends on the kernel, so the cure raises
 * every weight from the branch down.
 */
#include <inttypes.h>
#include <sys/param.h>

#include "exporter/base/util.h"
#include "exporter/summary/explain.h"
#include "exporter/summary/lookup.h"
#include "exporter/summary/rivals.h"
#include "exporter/summary/verdicts.h"
#include "exporter/summary/wording.h"

#define WEIGHT_DEFAULT 100
/* On the newest kernels, nothing less than the highest weight halves the wait behind a hog of many threads. */
#define WEIGHT_MAX 10000
/* A request takes room on the node, so a pod is told to ask for only this many times its rival's weight. */
#define REQUEST_FACTOR 10

/* kubelet gives a pod this weight for each CPU that it requests. */
#define WEIGHT_PER_REQUESTED_CPU 39.0

/* A culprit is limited to this share of what it uses. */
#define LIMITED_SHARE 0.25

struct contest {
    const struct situation *situation;
    const struct activity *victim;
    const char *path; /* the victim's, or "" */
    size_t n_rivals;
    struct rival rivals[RIVALS_MAX];
    size_t branch_len;                    /* of the highest branch against any rival, or 0 if there is none */
    uint64_t rival_weight;                /* the highest that a rival has where it meets the victim */
    const struct example_stall *realtime; /* NULL unless a real-time task is behind most of the stalls */
};

/* The length of the highest cgroup on `path` that `other` is not within. 0 if `other` is within them all. */
static size_t branch_len(const char *path, const char *other)
{
    size_t branch = 0;

    FOR_EACH_LEVEL (len, path)
        if (!other || !cgroup_is_within(other, path, len))
            branch = len;
    return branch;
}

static uint64_t weight_at(const struct contest *contest, const char *path, size_t len)
{
    return settings_of(contest->situation->settings, path, len)->weight;
}

static void find_contest(struct contest *contest)
{
    const struct activity *victim = contest->victim;
    const struct example_stall *realtime = &victim->examples[EXAMPLE_REALTIME];

    contest->n_rivals = rivals_find(contest->situation, victim, contest->rivals);
    contest->branch_len = contest->n_rivals == 0 ? branch_len(contest->path, NULL) : 0;
    for (const struct rival *rival = contest->rivals; rival < contest->rivals + contest->n_rivals; rival++) {
        const char *other = rival->cgroup.path;
        size_t len = branch_len(contest->path, other), other_len = other ? branch_len(other, contest->path) : 0;

        if (len > 0 && (contest->branch_len == 0 || len < contest->branch_len))
            contest->branch_len = len;
        contest->rival_weight =
            MAX(contest->rival_weight, (other_len ? weight_at(contest, other, other_len) : 0) ?: WEIGHT_DEFAULT);
    }
    if (realtime->kind == STALL_BEHIND_REALTIME && realtime->holder.cgroup &&
        victim->figures.stall_us[STALL_BEHIND_REALTIME] >= victim->figures.stall_us[STALL_PLAIN])
        contest->realtime = realtime;
}

/* The thread that held the CPU in a stall is better evidence than the cgroup's busiest one. */
static const char *command_of(const struct contest *contest, const struct rival *rival)
{
    const struct example_stall *stall = contest->realtime ?: &contest->victim->examples[EXAMPLE_PLAIN];

    if (!rival->is_jobs && stall->holder.cgroup && streq(stall->holder.cgroup, rival->cgroup.name))
        return stall->holder.comm;
    return wording_command(&rival->cgroup);
}

static void put_rival(struct buf *out, const struct rival *rival, const char *command)
{
    buf_puts(out, rival->is_jobs ? "short-lived jobs in " : "");
    wording_put_culprit(out, &rival->cgroup, command);
}

static void tell_who_ran(const struct contest *contest, struct finding *finding)
{
    uint64_t neighbor_us = contest->victim->figures.neighbor_us, named_us = 0;

    for (size_t i = 0; i < contest->n_rivals; i++)
        named_us += contest->rivals[i].blamed_us;

    bool are_most = 2 * named_us >= neighbor_us;
    wording_begin(finding, "is delayed by ");
    if (are_most)
        put_rival(&finding->headline, contest->rivals, NULL);
    else
        buf_puts(&finding->headline, "many neighbors");
    buf_puts(&finding->text, are_most ? ", mostly while " : " to many neighbors.");
    buf_puts(&finding->text, !are_most && named_us > 0 ? " Part of that was while " : "");
    for (size_t i = 0; i < contest->n_rivals; i++) {
        const struct rival *rival = &contest->rivals[i];

        buf_puts(&finding->text, wording_separator(i, contest->n_rivals));
        put_rival(&finding->text, rival, command_of(contest, rival));
        FOR_EACH_TALLY (one, contest->victim->culprits)
            if (rival_includes(contest->situation, rival, one->name) &&
                (one->us * 10 >= neighbor_us || !finding->culprits[0]))
                finding_add_culprit(finding, one->name);
    }
    buf_puts(&finding->text, named_us > 0 ? " ran." : "");
}

/* Whoever spends the branch's share may never hold the CPU while the victim waits. */
static void tell_who_spent(const struct contest *contest, struct finding *finding)
{
    const struct window *window = contest->situation->window;
    const struct activity *spender = NULL;

    if (contest->branch_len == 0 || contest->branch_len == strlen(contest->path) ||
        weight_at(contest, contest->path, contest->branch_len) == 0)
        return;
    buf_puts(&finding->text, " The weights meet at ");
    title_put_path(&finding->text, contest->path, contest->branch_len);
    FOR_EACH_ACTIVITY (one, window, SUBJECT_CGROUP)
        if (one != contest->victim && activity_is_within(one, contest->path, contest->branch_len) &&
            (!spender || one->figures.oncpu_us > spender->figures.oncpu_us))
            spender = one;

    uint64_t branch_us = window_oncpu_within(window, contest->path, contest->branch_len);
    if (spender && 2 * spender->figures.oncpu_us > branch_us &&
        (double)spender->figures.oncpu_us > 0.1 * US_PER_SECOND * window_seconds(window)) {
        buf_puts(&finding->text, ", and ");
        wording_put_culprit(&finding->text, spender, wording_command(spender));
        buf_printf(&finding->text, " used %.0f%% of that cgroup's share",
                   100 * share_of(spender->figures.oncpu_us, branch_us));
        finding_add_culprit(finding, spender->name);
    }
    buf_putc(&finding->text, '.');
}

/* SchedRealtimeHog names a real-time task for one long stall, even if others cost the victim more in all. */
static void tell_who_froze(struct finding *finding)
{
    const struct example_stall *stall = &finding->verdict.victim->examples[EXAMPLE_REALTIME];

    if (stall->kind != STALL_BEHIND_REALTIME || stall->wait_us < FROZEN_US || !stall->holder.cgroup)
        return;
    buf_printf(&finding->text, " It also waited for %s behind the real-time task %s (pid %" PRIu64 ").",
               duration_us(stall->wait_us).text, stall->holder.comm ?: "without a name", stall->holder.pid);
    finding_add_culprit(finding, stall->holder.cgroup);
}

static void cure_realtime(const struct contest *contest, struct finding *finding)
{
    const struct example_task *holder = &contest->realtime->holder;
    struct activity culprit = *window_get(contest->situation->window, SUBJECT_CGROUP, holder->cgroup);
    struct cure *cure = &finding->cure;

    culprit.name = holder->cgroup;
    culprit.path = culprit.path ?: holder->cgroup;
    finding_add_culprit(finding, culprit.name);
    buf_printf(&finding->text, " %s (pid %" PRIu64 ") has a real-time priority, so no weight helps against it.",
               holder->comm ?: "That", holder->pid);
    cure->action = "limit_culprit";
    cure_list_cgroup(cure, culprit.path, strlen(culprit.path));
    cure_advise(cure, "Take the real-time priority away from @, or give it a CPU of its own.", &culprit);
    buf_printf(&cure->commands, "chrt -a -o -p 0 %" PRIu64, holder->pid);
    buf_putc(&cure->commands, '\0');
}

static double weight_per_requested_cpu(const struct contest *contest)
{
    return contest->situation->settings->cpu.v1 ? WEIGHT_DEFAULT : WEIGHT_PER_REQUESTED_CPU;
}

/* What kubelet's weight for a container's pod says that the pod requests. */
static double requested_cpus(const struct contest *contest, const char *path)
{
    return (double)weight_at(contest, path, cgroup_parent_len(path, strlen(path))) / weight_per_requested_cpu(contest);
}

static void limit_rival(const struct contest *contest, const struct rival *rival, struct cure *cure)
{
    const struct settings *settings = contest->situation->settings;
    const struct example_task *holder = &contest->victim->examples[EXAMPLE_PLAIN].holder;
    const char *path = rival->cgroup.path;
    size_t len = strlen(path);
    uint64_t used_us = rival->cgroup.figures.oncpu_us ?: rival->blamed_us;
    double cpus =
        MAX(LIMITED_SHARE * (double)used_us / US_PER_SECOND / window_seconds(contest->situation->window), 0.01);
    bool is_around_victim = cgroup_is_within(contest->path, path, len);
    bool has_quota = settings->cpu.v1 ? weight_at(contest, path, len) > 0 : settings->cpu.directory[0];

    cure_list_cgroup(cure, path, len);
    if (rival->is_jobs) {
        cure_advise(cure, "Start the jobs in @ in a slice of their own, and give that a CPU quota.", &rival->cgroup);
    } else if (manager_of(path, len).manager == MANAGER_KUBELET) {
        cure_advise(cure, "Give @ a CPU limit, or move it to another node.", &rival->cgroup);
        /* A resize may not change the pod's class, nor put a limit below the request. */
        if (streq(cgroup_qos(path), "burstable"))
            cure_resize_pod(cure, &rival->cgroup, RESIZED_LIMIT, MAX(cpus, 1.1 * requested_cpus(contest, path)));
    } else if (!is_around_victim && (has_quota || manager_of(path, len).manager != MANAGER_NONE)) {
        cure_advise(cure, "Limit @ to a quarter of the CPU time that it uses, or move it.", &rival->cgroup);
        cure_set_quota(cure, settings, path, len, cpus);
    } else {
        bool is_holder = holder->cgroup && streq(holder->cgroup, rival->cgroup.name);

        cure_advise(cure, "Let the busy threads in @ run only when nothing else wants to, or move them.",
                    &rival->cgroup);
        cure_for_threads(cure, settings, &rival->cgroup, is_holder ? holder->pid : 0, "chrt", "-i -p 0");
    }
}

static void withhold_commands(struct finding *finding, const char *reason)
{
    buf_free(&finding->cure.commands);
    buf_puts(&finding->cure.advice, reason);
}

static void cure_by_limit(const struct contest *contest, struct finding *finding, const char *reason)
{
    buf_printf(&finding->text, " %s", reason);
    finding->cure.action = "limit_culprit";
    if (contest->n_rivals == 0 || !contest->rivals[0].cgroup.path) {
        buf_puts(&finding->cure.advice, "Move some work off this node.");
        return;
    }
    limit_rival(contest, contest->rivals, &finding->cure);
    /* The culprit may be a service, which a limit would hurt more than it helps a batch job. */
    if (finding->verdict.is_batch)
        withhold_commands(finding, " The victim looks like a batch job, so do that only if it matters more.");
}

/* kubelet sets the weights of a container, its pod and its class from the container's request. */
static void advise_request(const struct contest *contest, struct cure *cure)
{
    const struct settings *settings = contest->situation->settings;
    double present = requested_cpus(contest, contest->path);
    double limit = quota_cpus(settings_of(settings, contest->path, strlen(contest->path)));
    double cpus = MIN(REQUEST_FACTOR * (double)contest->rival_weight / weight_per_requested_cpu(contest),
                      MIN((double)settings->n_cpus / 2, MAX(REQUEST_FACTOR * present, 1)));

    /* A guaranteed pod's limit must go on matching its request. */
    if (streq(cgroup_qos(contest->path), "guaranteed")) {
        cure_advise(cure, "Raise the CPU request and limit of @, here and in the template of its pod.",
                    contest->victim);
        if (cpus >= 2 * present)
            cure_resize_pod(cure, contest->victim, RESIZED_REQUEST | RESIZED_LIMIT, cpus);
    } else {
        cpus = limit > 0 ? MIN(cpus, limit) : cpus;
        cure_advise(cure, "Raise the CPU request of @, here and in the template of its pod.", contest->victim);
        if (cpus >= 2 * present && streq(cgroup_qos(contest->path), "burstable"))
            cure_resize_pod(cure, contest->victim, RESIZED_REQUEST, cpus);
    }
    if (manager_of(contest->path, contest->branch_len).manager != MANAGER_KUBELET)
        cure_advise_path(cure,
                         " No request counts against the services of the host, so raise the weight of @ too. That puts "
                         "all pods ahead of them, kubelet included.",
                         contest->path, contest->branch_len);
}

static void raise_from(const struct contest *contest, size_t len, struct cure *cure)
{
    const struct cgroup_settings *own = settings_of(contest->situation->settings, contest->path, len);
    enum manager manager = manager_of(contest->path, len).manager;

    if (len > contest->branch_len)
        raise_from(contest, cgroup_parent_len(contest->path, len), cure);
    cure_list_cgroup(cure, contest->path, len);
    /* Where a cgroup lacks the controller, only its manager can add that. */
    if (manager != MANAGER_KUBELET && own->weight < WEIGHT_MAX &&
        (own->weight > 0 || !own->exists || manager != MANAGER_NONE))
        cure_set_weight(cure, contest->situation->settings, contest->path, len, WEIGHT_MAX);
}

static void cure_by_weight(const struct contest *contest, struct finding *finding)
{
    const struct cgroup_settings *branch =
        settings_of(contest->situation->settings, contest->path, contest->branch_len);
    uint64_t least = WEIGHT_MAX;

    if (contest->branch_len == 0) {
        cure_by_limit(contest, finding, "It has no weight that counts against them.");
        return;
    }
    if (branch->exists && branch->weight == 0) {
        cure_by_limit(contest, finding, "The cpu controller is off there, so weights have no effect.");
        return;
    }
    FOR_EACH_LEVEL (len, contest->path)
        if (len >= contest->branch_len && (weight_at(contest, contest->path, len) > 0 || len == contest->branch_len))
            least = MIN(least, weight_at(contest, contest->path, len) ?: WEIGHT_DEFAULT);
    if (least > WEIGHT_MAX / 2) {
        cure_by_limit(contest, finding, "Its weights are near the highest possible already.");
        return;
    }

    struct cure *cure = &finding->cure;
    cure->action = "raise_weight";
    raise_from(contest, strlen(contest->path), cure);
    if (manager_of(contest->path, strlen(contest->path)).manager == MANAGER_KUBELET) {
        advise_request(contest, cure);
        return;
    }
    cure_advise(cure, "Raise the CPU weight of @", contest->victim);
    if (contest->branch_len < strlen(contest->path))
        cure_advise_path(cure, ", and of each cgroup above it up to @", contest->path, contest->branch_len);
    buf_putc(&cure->advice, '.');
    if (finding->verdict.is_batch && least <= WEIGHT_DEFAULT / 10)
        withhold_commands(finding, " But it looks like a batch job whose weight is low on purpose.");
}

/* The kernel only passes weights and quotas on to a BPF scheduler, but enforces cpusets itself. */
static void cure_under_bpf_scheduler(const struct contest *contest, struct finding *finding)
{
    const struct activity *rival = contest->n_rivals > 0 ? &contest->rivals[0].cgroup : NULL;
    struct cure *cure = &finding->cure;

    buf_printf(&finding->text, " The BPF scheduler %s is in charge, and may ignore weights and quotas.",
               contest->situation->settings->bpf_scheduler);
    cure->action = "limit_culprit";
    if (rival && rival->path) {
        cure_list_cgroup(cure, rival->path, strlen(rival->path));
        cure_advise(cure, "Keep @ on other CPUs with a cpuset", rival);
    } else {
        buf_puts(&cure->advice, "Move some work off this node");
    }
    cure_advise(cure, ", or set the BPF scheduler to favor @.", contest->victim);
}

void explain_neighbor(const struct situation *situation, struct finding *finding)
{
    struct contest contest = {situation, finding->verdict.victim, finding->verdict.victim->path ?: ""};

    find_contest(&contest);
    tell_who_ran(&contest, finding);
    if (contest.realtime) {
        cure_realtime(&contest, finding);
        return;
    }
    tell_who_froze(finding);
    if (situation->settings->bpf_scheduler[0]) {
        cure_under_bpf_scheduler(&contest, finding);
        return;
    }
    tell_who_spent(&contest, finding);
    cure_by_weight(&contest, finding);
}
