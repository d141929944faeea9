/* SPDX-License-Identifier: MIT */
/*
 * A pod's path holds only its UID and its containers' ids. The name k8s/NAMESPACE/POD/CONTAINER comes from the symbolic
 * link that kubelet makes for each container's log (kubelet.h). A cgroup that has no link is one of these:
 *
 * - The pod's pause container, which gets no name.
 * - The sandbox in which Kata or gVisor runs all of the pod's containers. It gets the name k8s/NAMESPACE/POD.
 * - A container whose link is still to come, which waits for it. If none comes, or if the directory of links cannot be
 *   opened, it gets the provisional name k8s/UID/ID.
 */
#include "exporter/cgroup/pods.h"

#include "exporter/base/clock.h"
#include "exporter/base/file.h"
#include "exporter/base/util.h"
#include "exporter/cgroup/occupant.h"

/*
 * How long to wait for a link. kubelet makes it just after starting the container, which takes seconds on a busy node.
 * Naming the container by its ids in the meantime would create series that live for only a moment.
 */
#define LINK_PATIENCE_NS (15 * NS_PER_SECOND)

/* What the containers in a pod's directory are, leaving out one of them. */
struct census {
    const struct kubelet_link *link; /* any one's */
    unsigned n_containers, n_occupied;
    unsigned n_unlinked; /* without a link by id, the pause container aside */
    unsigned n_rivals;   /* those of them whose id starts with a given prefix */
};

static struct occupant occupant_at(const struct namer *namer, const char *path, bool looks_below)
{
    AUTO_BUF directory = {0};

    buf_printf(&directory, "%s%s", namer->hierarchy->path, path);
    return occupant_of(namer->options->procfs, buf_string(&directory), looks_below);
}

static bool has_no_process(const struct namer *namer, const char *path)
{
    AUTO_BUF pids = {0};

    return file_read(&pids, "%s%s/cgroup.procs", namer->hierarchy->path, path) >= 0 && pids.len == 0;
}

/* `member` is the pod, or the container to leave out. */
static struct census take_census(const struct namer *namer, const struct cgroup_directory *member,
                                 const char *id_prefix)
{
    struct cgroup_layout pod = member->layout;
    int pod_len =
        (int)(pod.kind == CGROUP_POD ? strlen(member->path) : (size_t)(strrchr(member->path, '/') - member->path));
    struct census census = {kubelet_find(namer->links, pod.pod_uid, "")};
    AUTO_BUF path = {0};

    /* A container called SLICE:RUNTIME:ID (see layout.c) is not inside its pod's directory. */
    buf_printf(&path, "%s%.*s", namer->hierarchy->path, pod_len, member->path);
    DIR *entries = strchr(member->path + pod_len, ':') ? NULL : opendir(buf_string(&path));
    if (!entries)
        return census;
    pod.kind = CGROUP_POD;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        struct cgroup_layout child;

        path.len = 0;
        buf_printf(&path, "%.*s/%s", pod_len, member->path, entry->d_name);
        cgroup_layout_of(path.error ? "/" : buf_string(&path), &pod, &child);
        if (child.kind != CGROUP_CONTAINER || streq(child.container_id, pod.container_id))
            continue;

        /* Where the links' targets cannot be read, a pod's link is found only by the id of one of its containers. */
        const struct kubelet_link *link = kubelet_find(namer->links, child.pod_uid, child.container_id);
        enum occupant_kind occupant = occupant_at(namer, buf_string(&path), true).kind;
        census.link = census.link ?: link;
        census.n_containers++;
        census.n_occupied += occupant != OCCUPANT_UNSEEN;
        census.n_unlinked += !link && occupant != OCCUPANT_PAUSE;
        census.n_rivals += !link && occupant != OCCUPANT_PAUSE && skip_prefix(child.container_id, id_prefix);
    }
    closedir(entries);
    return census;
}

static void name_whole_pod(const struct namer *namer, const struct cgroup_directory *directory, struct pod_naming *ret)
{
    ret->link = kubelet_find(namer->links, directory->layout.pod_uid, "") ?: take_census(namer, directory, "").link;
    ret->is_whole_pod = true;
    /* A pod has no link while its images are being pulled, which can take any time. */
    if (ret->link)
        ret->naming = NAMING_FINAL;
    else
        ret->naming = namer->links->has_directory ? NAMING_NOT_FOR_NOW : NAMING_PROVISIONAL;
}

/* kubelet mounts .../pods/UID/containers/NAME/RANDOM in each container, as the file for its last message. */
static bool find_name_by_mounts(const struct namer *namer, const char *pod_uid, unsigned long pid, char ret[64])
{
    AUTO_BUF mounts = {0};
    char prefix[64];

    snprintf(prefix, sizeof(prefix), "/%s/containers/", pod_uid);
    if (file_read(&mounts, "%s/%lu/mountinfo", namer->options->procfs, pid) < 0)
        return false;
    const char *at = strstr(mounts.data, prefix);
    return at && sscanf(at + strlen(prefix), "%63[^/ \n]", ret) == 1;
}

/* For a pod with a name so long that kubelet has cut most or all of the ids off its links. */
static enum naming use_cut_link(const struct namer *namer, const struct cgroup_directory *directory,
                                const struct occupant *occupant, struct pod_naming *ret)
{
    const struct cgroup_layout *layout = &directory->layout;
    const struct kubelet_link *link = NULL;
    size_t n_links = kubelet_find_cut(namer->links, layout->pod_uid, layout->container_id, &link);
    unsigned n_rivals = 0;

    if (n_links == 0 || occupant->kind == OCCUPANT_LAUNCHER)
        return NAMING_NOT_YET;
    if (!find_name_by_mounts(namer, layout->pod_uid, occupant->pid, ret->container)) {
        /* Where no process can be seen, one rival is the pause container. It never runs, so it can share the name. */
        n_rivals = take_census(namer, directory, link->container_id).n_rivals;
        if (n_links > 1 || n_rivals > (occupant->kind == OCCUPANT_UNSEEN))
            return NAMING_NOT_YET;
        memcpy(ret->container, link->container, sizeof(ret->container));
    }
    ret->link = link;
    return n_rivals == 0 ? NAMING_FINAL : NAMING_PROVISIONAL;
}

static bool is_sandbox_command(const char *command)
{
    /* gVisor starts its sandbox from /proc/self/exe. Under systemd's driver, Kata's cgroup has no prefix. */
    static const char *const prefixes[] = {"runsc", "gvisor", "containerd-shim", "qemu-", "cloud-hyperviso"};

    for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
        if (skip_prefix(command, prefixes[i]))
            return true;
    return streq(command, "exe");
}

static enum naming judge_unlinked(const struct namer *namer, const struct cgroup_directory *directory, uint64_t age_ns,
                                  struct pod_naming *ret)
{
    /* Read first, so that a process that arrives between the two reads is not mistaken for one that we cannot see. */
    bool was_empty = has_no_process(namer, directory->path);
    struct occupant occupant = occupant_at(namer, directory->path, true);
    bool has_waited = age_ns >= LINK_PATIENCE_NS;

    if (occupant.kind == OCCUPANT_PAUSE)
        return NAMING_NEVER;
    if (!namer->links->has_directory && occupant.kind != OCCUPANT_LAUNCHER)
        return NAMING_PROVISIONAL;

    struct census others = take_census(namer, directory, "");
    bool runs_alone = occupant.kind == OCCUPANT_WORKLOAD && others.n_occupied == 0;
    if (runs_alone && !others.link && is_sandbox_command(occupant.command))
        return NAMING_NOT_FOR_NOW; /* its images are still being pulled */
    /* gVisor makes a cgroup for each container, and leaves it empty. CRI-O leaves only the pause container's empty. */
    if (runs_alone && others.link &&
        ((others.n_containers > 0 && others.n_unlinked == 0) || is_sandbox_command(occupant.command))) {
        ret->link = others.link;
        ret->is_whole_pod = true;
        return NAMING_PROVISIONAL;
    }
    /* A new cgroup is empty for a moment. The pod's only link may then still be that of its init container. */
    if (was_empty && occupant.kind == OCCUPANT_UNSEEN && !has_waited)
        return NAMING_NOT_YET;

    enum naming naming = use_cut_link(namer, directory, &occupant, ret);
    if (naming != NAMING_NOT_YET || !has_waited)
        return naming;
    return occupant.kind == OCCUPANT_WORKLOAD ? NAMING_PROVISIONAL : NAMING_NOT_FOR_NOW;
}

/* At pod level a container counts under its pod's directory, if it is inside that. */
static bool counts_under_pod(const struct namer *namer, const struct cgroup_directory *directory)
{
    return namer->options->cgroup_level == LEVEL_POD && directory->layout.kind != CGROUP_POD && !directory->glob &&
           !strchr(strrchr(directory->path, '/'), ':');
}

bool pods_judge_reads_files(const struct namer *namer, const struct cgroup_directory *directory)
{
    const struct cgroup_layout *layout = &directory->layout;

    if (counts_under_pod(namer, directory))
        return false;
    if (layout->kind == CGROUP_POD && namer->options->cgroup_level != LEVEL_POD)
        return true;
    return !kubelet_find(namer->links, layout->pod_uid, layout->kind == CGROUP_CONTAINER ? layout->container_id : "");
}

void pods_judge(const struct namer *namer, const struct cgroup_directory *directory, uint64_t age_ns,
                struct pod_naming *ret)
{
    const struct cgroup_layout *layout = &directory->layout;
    bool by_pod = namer->options->cgroup_level == LEVEL_POD;

    *ret = (struct pod_naming){NAMING_NEVER};
    if (layout->kind == CGROUP_POD) {
        name_whole_pod(namer, directory, ret);
        /* gVisor may also put its sandbox in the pod's own cgroup. */
        ret->is_standby = !by_pod && !directory->glob && ret->naming >= NAMING_PROVISIONAL &&
                          occupant_at(namer, directory->path, false).kind != OCCUPANT_WORKLOAD;
        return;
    }
    if (counts_under_pod(namer, directory))
        return;
    if (layout->kind == CGROUP_SANDBOX) {
        name_whole_pod(namer, directory, ret);
        return;
    }

    ret->link = kubelet_find(namer->links, layout->pod_uid, layout->container_id);
    if (ret->link)
        memcpy(ret->container, ret->link->container, sizeof(ret->container));
    ret->naming = ret->link ? NAMING_FINAL : judge_unlinked(namer, directory, age_ns, ret);
    ret->is_whole_pod |= by_pod && !directory->glob;
}
