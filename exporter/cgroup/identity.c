/* SPDX-License-Identifier: MIT */
/* Outside Kubernetes, a cgroup's name is its path, or the glob of the --cgroup.merge that it matches. */
#include "exporter/cgroup/identity.h"

#include "exporter/base/util.h"
#include "exporter/cgroup/pods.h"
#include "metrics/buf.h"

const char *const cgroup_field_names[N_FIELDS] = {"cgroup", "namespace", "pod",          "container", "path",
                                                  "unit",   "pod_uid",   "container_id", "qos"};

struct cgroup_identity *cgroup_identity_new(const char *const fields[N_FIELDS])
{
    size_t size = sizeof(struct cgroup_identity);

    for (size_t i = 0; i < N_FIELDS; i++)
        size += fields[i] ? strlen(fields[i]) + 1 : 0;

    struct cgroup_identity *identity = calloc(1, size);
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

static void spell_in_kubernetes(const struct cgroup_layout *layout, const struct pod_naming *naming,
                                const char *fields[N_FIELDS], struct buf *name)
{
    const struct kubelet_link *link = naming->link;

    if (link) {
        fields[FIELD_NAMESPACE] = link->namespace;
        fields[FIELD_POD] = link->pod;
        buf_printf(name, "k8s/%s/%s", link->namespace, link->pod);
    } else {
        buf_printf(name, "k8s/%s", layout->pod_uid);
    }
    if (!naming->is_whole_pod && link) {
        fields[FIELD_CONTAINER] = naming->container;
        buf_printf(name, "/%s", naming->container);
    } else if (!naming->is_whole_pod) {
        buf_printf(name, "/%.*s", SHORT_ID_LEN, layout->container_id);
    }
    fields[FIELD_CGROUP] = buf_string(name);
}

static bool is_kubelets(const struct cgroup_directory *directory)
{
    return *directory->layout.pod_uid && directory->layout.kind != CGROUP_POD_HELPER && !directory->is_merged;
}

bool cgroup_identify_reads_files(const struct namer *namer, const struct cgroup_directory *directory)
{
    return is_kubelets(directory) && pods_judge_reads_files(namer, directory);
}

enum naming cgroup_identify(const struct namer *namer, const struct cgroup_directory *directory, uint64_t age_ns,
                            struct cgroup_identity **ret)
{
    const struct cgroup_layout *layout = &directory->layout;
    const char *merged[N_FIELDS] = {[FIELD_CGROUP] = directory->glob, [FIELD_PATH] = directory->glob};
    const char *fields[N_FIELDS] = {
        [FIELD_CGROUP] = directory->path,
        [FIELD_PATH] = directory->path,
        [FIELD_UNIT] = layout->unit,
        [FIELD_POD_UID] = layout->pod_uid,
        [FIELD_CONTAINER_ID] = layout->container_id,
        [FIELD_QOS] = layout->qos,
    };
    struct pod_naming in_pod = {NAMING_FINAL};
    AUTO_BUF name = {0};

    if (is_kubelets(directory)) {
        pods_judge(namer, directory, age_ns, &in_pod);
        if (in_pod.naming < NAMING_PROVISIONAL)
            return in_pod.naming;
        spell_in_kubernetes(layout, &in_pod, fields, &name);
    }
    *ret = name.error ? NULL : cgroup_identity_new(directory->is_merged ? merged : fields);
    if (!*ret)
        return NAMING_NOT_YET;
    (*ret)->is_merged = directory->is_merged;
    (*ret)->is_standby = in_pod.is_standby;
    return in_pod.naming;
}
