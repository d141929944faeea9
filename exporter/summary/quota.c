/* SPDX-License-Identifier: MIT */
/*
 * A cgroup is throttled when any quota at or above it runs out. The one that did is taken to be the one with the least
 * to spare: the highest use in the window, as a share of the quota.
 */
#include <sys/param.h>

#include "exporter/base/util.h"
#include "exporter/summary/explain.h"
#include "exporter/summary/lookup.h"
#include "exporter/summary/wording.h"

/* An ancestor's quota must be this much fuller to count in place of a nearer one, as a pod's equals its container's. */
#define FULLER_FACTOR 1.1
#define HEADROOM_FACTOR 1.25
#define SPENDERS_MAX 3

static double cpus_of(const struct situation *situation, uint64_t us)
{
    return (double)us / US_PER_SECOND / window_seconds(situation->window);
}

/* Returns the length of its path, or 0 if there is no quota that has ever run out. */
static size_t find_fullest(const struct situation *situation, const char *path)
{
    size_t fullest = 0;
    double most = 0;

    FOR_EACH_LEVEL (len, path) {
        const struct cgroup_settings *own = settings_of(situation->settings, path, len);

        if (quota_cpus(own) == 0 || !own->has_throttled)
            continue;

        double use = cpus_of(situation, window_oncpu_within(situation->window, path, len)) / quota_cpus(own);
        if (fullest == 0 || use > FULLER_FACTOR * most) {
            fullest = len;
            most = use;
        }
    }
    return fullest;
}

/* What all below it would have used without the quota, with room to spare. 0 if no quota is worth keeping. */
static double advised_cpus(const struct situation *situation, const char *path, size_t len)
{
    uint64_t wanted_us = 0;

    FOR_EACH_ACTIVITY (one, situation->window, SUBJECT_CGROUP)
        if (activity_is_within(one, path, len))
            wanted_us += one->figures.oncpu_us + one->figures.throttled_us;

    double cpus = MAX(HEADROOM_FACTOR * cpus_of(situation, wanted_us),
                      2 * quota_cpus(settings_of(situation->settings, path, len)));
    cpus = (double)(uint64_t)(10 * cpus + 0.999) / 10;
    return situation->settings->n_cpus > 0 && cpus >= (double)situation->settings->n_cpus ? 0 : cpus;
}

/* The lowest quota above a cgroup, as the length of its path, or 0. */
static size_t find_ceiling(const struct settings *settings, const char *path, size_t len)
{
    size_t lowest = 0;

    while ((len = cgroup_parent_len(path, len)) > 1) {
        double cpus = quota_cpus(settings_of(settings, path, len));

        if (cpus > 0 && (lowest == 0 || cpus < quota_cpus(settings_of(settings, path, lowest))))
            lowest = len;
    }
    return lowest;
}

/* A quota further up may be someone else's to set, so it is only mentioned. */
static void cure(const struct situation *situation, struct finding *finding, const struct activity *spender,
                 size_t fullest)
{
    const char *path = finding->verdict.victim->path;
    double cpus = advised_cpus(situation, path, fullest);
    struct cure *cure = &finding->cure;

    cure_list_cgroup(cure, path, fullest);
    if (manager_of(path, fullest).manager == MANAGER_KUBELET && streq(cgroup_qos(path), "guaranteed")) {
        /* Its request must go on matching its limit, and takes room on the node. */
        double most = (double)situation->settings->n_cpus / 2;

        cpus = cpus > 0 ? MIN(cpus, most) : most;
        cure_advise(cure, "Raise the CPU request and limit of @, here and in the template of its pod.", spender);
        if (cpus > quota_cpus(settings_of(situation->settings, path, fullest)))
            cure_resize_pod(cure, spender, RESIZED_REQUEST | RESIZED_LIMIT, cpus);
        return;
    }
    if (manager_of(path, fullest).manager == MANAGER_KUBELET) {
        cure_advise(cure, "Raise or remove the CPU limit of @, here and in the template of its pod.", spender);
        if (streq(cgroup_qos(path), "burstable"))
            cure_resize_pod(cure, spender, RESIZED_LIMIT, cpus > 0 ? cpus : (double)situation->settings->n_cpus);
        return;
    }

    size_t ceiling = find_ceiling(situation->settings, path, fullest);
    double ceiling_cpus = quota_cpus(settings_of(situation->settings, path, ceiling));
    bool is_capped = ceiling > 0 && (cpus == 0 || cpus > ceiling_cpus);
    cpus = is_capped ? ceiling_cpus : cpus;
    cure_advise_path(cure, cpus > 0 ? "Raise the CPU quota of @" : "Remove the CPU quota of @", path, fullest);
    if (spender != finding->verdict.victim)
        cure_advise(cure, ", or move @ out of it.", spender);
    else
        buf_puts(&cure->advice, ", or run fewer threads in it.");
    if (is_capped)
        cure_advise_path(cure, " It needs more than the quota of @ allows, so raise that too if you can.", path,
                         ceiling);
    if (cpus == 0 || cpus > quota_cpus(settings_of(situation->settings, path, fullest)))
        cure_set_quota(cure, situation->settings, path, fullest, cpus);
}

/* Returns the cgroup that spent the most. */
static const struct activity *tell_who_spent(const struct situation *situation, struct finding *finding, size_t len)
{
    const struct activity *victim = finding->verdict.victim;
    uint64_t whole_us = window_oncpu_within(situation->window, victim->path, len);
    struct tally spenders[SPENDERS_MAX] = {0};
    size_t n = 0;

    FOR_EACH_ACTIVITY (one, situation->window, SUBJECT_CGROUP)
        if (activity_is_within(one, victim->path, len) && one->figures.oncpu_us * 10 >= whole_us)
            tally_add(TALLIES(spenders), one->name, one->figures.oncpu_us);
    FOR_EACH_TALLY (one, spenders)
        n++;
    FOR_EACH_TALLY (one, spenders) {
        const struct activity *spender = window_get(situation->window, SUBJECT_CGROUP, one->name);

        buf_puts(&finding->text, one == spenders ? " Of that quota, " : wording_separator((size_t)(one - spenders), n));
        if (spender == victim) {
            buf_puts(&finding->text, "it");
        } else {
            wording_put_culprit(&finding->text, spender, wording_command(spender));
            finding_add_culprit(finding, spender->name);
        }
        buf_printf(&finding->text, " spent %.0f%%", 100 * share_of(one->us, whole_us));
    }
    buf_puts(&finding->text, n > 0 ? "." : "");
    return n > 0 ? window_get(situation->window, SUBJECT_CGROUP, spenders[0].name) : victim;
}

void explain_quota(const struct situation *situation, struct finding *finding)
{
    const struct activity *victim = finding->verdict.victim, *spender = victim;
    const char *path = victim->path ?: "";
    size_t fullest = find_fullest(situation, path);
    double percent = 100 * quota_cpus(settings_of(situation->settings, path, fullest));

    finding->cure.action = "raise_quota";
    if (fullest == 0) {
        wording_begin(finding, "is held by a CPU quota");
        buf_puts(&finding->text, " to a CPU quota.");
        if (settings_of(situation->settings, path, strlen(path))->exists)
            buf_puts(&finding->text, " None that is set on it or above it has ever run out, so that quota is on a "
                                     "cgroup below it, or has been removed.");
        cure_list_cgroup(&finding->cure, path, strlen(path));
        cure_advise(&finding->cure, "Look for a CPU quota at, above and below @, and raise it.", victim);
        return;
    }
    if (fullest == strlen(path)) {
        wording_begin(finding, "is held by its own CPU quota");
        buf_printf(&finding->text, " to its own quota of %.0f%% of a CPU.", percent);
    } else {
        finding->verdict.cause = FOUND_SHARED_QUOTA;
        wording_begin(finding, "is held by the CPU quota of ");
        title_put_path(&finding->headline, path, fullest);
        buf_printf(&finding->text, " to the quota of %.0f%% of a CPU that is set above it, on ", percent);
        title_put_path(&finding->text, path, fullest);
        buf_putc(&finding->text, '.');
        spender = tell_who_spent(situation, finding, fullest);
    }
    cure(situation, finding, spender, fullest);
}
