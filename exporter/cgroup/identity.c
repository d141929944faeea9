/* SPDX-License-Identifier: MIT */
/*
 * Outside Kubernetes, a cgroup's name is its path. In Kubernetes the path holds only a pod's UID and a container's id,
 * so the name k8s/NAMESPACE/POD/CONTAINER comes from the symbolic link that kubelet makes for each container's log
 * (kubelet.h). --cgroup.level chooses whether containers or whole pods are named.
 *
 * A cgroup appears before its link does, and a pod's pause container never gets a link. So a cgroup without a link
 * stays unnamed for a few seconds. If a real workload runs in it after that, it gets the provisional name k8s/UID/ID,
 * which the caller replaces if the link turns up. Where the directory of links cannot be opened, there is nothing to
 * wait for, and the provisional name is given at once.
 */
#include "exporter/cgroup/identity.h"

#include "exporter/base/clock.h"
#include "exporter/base/file.h"
#include "exporter/base/util.h"

/*
 * How long to wait for kubelet's link, which it makes just after starting a container. Naming the container by its ids
 * in the meantime would create series that live for only a few seconds.
 */
#define LINK_PATIENCE_NS (5 * NS_PER_SECOND)

const char *const cgroup_field_names[N_FIELDS] = {"cgroup", "namespace", "pod",          "container", "path",
                                                  "unit",   "pod_uid",   "container_id", "qos"};

struct cgroup_identity *cgroup_identity_new(const char *const fields[N_FIELDS])
{
    size_t size = sizeof(struct cgroup_identity);

    for (size_t i = 0; i < N_FIELDS; i++)
        size += fields[i] ? strlen(fields[i]) + 1 : 0;

    struct cgroup_identity *identity = malloc(size);
    if (!identity)
        return NULL;
    char *at = identity->text;
    for (size_t i = 0; i < N_FIELDS; i++) {
        identity->fields[i] = fields[i] ? at : "";
        if (fields[i])
            at = stpcpy(at, fields[i]) + 1;
    }
    return identity;
}

enum occupant {
    OCCUPANT_UNSEEN, /* the cgroup has no process, or none that is visible in our pid namespace */
    OCCUPANT_PAUSE,
    OCCUPANT_WORKLOAD,
};

/* Tells a pod's pause container from a real one, by the name of the first process in the cgroup. */
static enum occupant occupant_of(const struct namer *namer, const char *path)
{
    AUTO_BUF text = {0};

    /* crun puts the processes in a child cgroup named "container". */
    if ((file_read(&text, "%s%s/container/cgroup.procs", namer->hierarchy->path, path) < 0 &&
         file_read(&text, "%s%s/cgroup.procs", namer->hierarchy->path, path) < 0) ||
        file_read(&text, "%s/%lu/comm", namer->options->procfs, strtoul(text.data, NULL, 10)) < 0)
        return OCCUPANT_UNSEEN;
    return streq(text.data, "pause\n") ? OCCUPANT_PAUSE : OCCUPANT_WORKLOAD;
}

/*
 * A pod's UID is in a link's target. If targets cannot be read, find the link by the id of one of the pod's containers.
 */
static const struct kubelet_link *find_pod_link(struct namer *namer, const struct cgroup_folder *pod)
{
    const struct kubelet_link *link = kubelet_find(&namer->kubelet, pod->layout.pod_uid, "");
    AUTO_BUF path = {0};

    buf_printf(&path, "%s%s", namer->hierarchy->path, pod->path);
    DIR *entries = link ? NULL : opendir(buf_string(&path));
    if (!entries)
        return link;
    for (const struct dirent *entry; !link && (entry = readdir(entries));) {
        struct cgroup_layout child;

        path.len = 0;
        buf_printf(&path, "/%s", entry->d_name);
        cgroup_layout_of(path.error ? "/" : buf_string(&path), &pod->layout, &child);
        if (child.kind == CGROUP_CONTAINER)
            link = kubelet_find(&namer->kubelet, child.pod_uid, child.container_id);
    }
    closedir(entries);
    return link;
}

/* Decides whether a pod or container is named. *ret_link is the link to name it by, or NULL to name it by its ids. */
static enum naming judge_in_kubernetes(struct namer *namer, const struct cgroup_folder *directory, uint64_t age_ns,
                                       const struct kubelet_link **ret_link)
{
    bool is_pod = directory->layout.kind == CGROUP_POD;

    /*
     * Only one level is named. At pod level a container counts under its pod's directory, except for one called
     * SLICE:RUNTIME:ID (see layout.c), which is not inside that directory.
     */
    if (namer->options->cgroup_level == LEVEL_POD ? !is_pod && !strchr(strrchr(directory->path, '/'), ':') : is_pod)
        return NAMING_NEVER;

    *ret_link = is_pod ? find_pod_link(namer, directory)
                       : kubelet_find(&namer->kubelet, directory->layout.pod_uid, directory->layout.container_id);
    if (*ret_link && (is_pod || *(*ret_link)->container_id))
        return NAMING_FINAL;

    /* A pod has no link while its images are being pulled, which can take any time, so it is left to wait for one. */
    enum occupant occupant = is_pod ? OCCUPANT_UNSEEN : occupant_of(namer, directory->path);
    if (occupant == OCCUPANT_PAUSE)
        return NAMING_NEVER;
    if (*ret_link)
        return NAMING_FINAL;
    if (!namer->kubelet.directory)
        return NAMING_PROVISIONAL;
    if (age_ns < LINK_PATIENCE_NS)
        return NAMING_NOT_YET;
    return occupant == OCCUPANT_WORKLOAD ? NAMING_PROVISIONAL : NAMING_NOT_FOR_NOW;
}

enum naming cgroup_identify(struct namer *namer, const struct cgroup_folder *directory, uint64_t age_ns,
                            struct cgroup_identity **ret)
{
    const struct cgroup_layout *layout = &directory->layout;
    const char *fields[N_FIELDS] = {
        [FIELD_CGROUP] = directory->path,
        [FIELD_PATH] = directory->path,
        [FIELD_UNIT] = layout->unit,
        [FIELD_POD_UID] = layout->pod_uid,
        [FIELD_CONTAINER_ID] = layout->container_id,
        [FIELD_QOS] = layout->qos,
    };
    enum naming naming = NAMING_FINAL;
    char name[512];

    if (layout->kind == CGROUP_POD || layout->kind == CGROUP_CONTAINER) {
        bool by_container = namer->options->cgroup_level == LEVEL_CONTAINER;
        const struct kubelet_link *link = NULL;

        naming = judge_in_kubernetes(namer, directory, age_ns, &link);
        if (naming < NAMING_PROVISIONAL)
            return naming;
        fields[FIELD_CGROUP] = name;
        if (link) {
            fields[FIELD_NAMESPACE] = link->namespace;
            fields[FIELD_POD] = link->pod;
            fields[FIELD_CONTAINER] = by_container ? link->container : NULL;
            snprintf(name, sizeof(name), by_container ? "k8s/%s/%s/%s" : "k8s/%s/%s%.0s", link->namespace, link->pod,
                     link->container);
        } else {
            snprintf(name, sizeof(name), by_container ? "k8s/%s/%.12s" : "k8s/%s%.0s", layout->pod_uid,
                     layout->container_id);
        }
    }
    *ret = cgroup_identity_new(fields);
    return *ret ? naming : NAMING_NOT_YET;
}
