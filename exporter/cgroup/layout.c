/* SPDX-License-Identifier: MIT */
#include "exporter/cgroup/layout.h"

#include "exporter/base/util.h"

#define CONTAINER_ID_LEN 64
#define HEX "0123456789abcdef"

/*
 * A container's directory has one of these names:
 * - ID (Docker, containerd), crio-ID or libpod-ID under the cgroupfs driver;
 * - RUNTIME-ID.scope under the systemd driver;
 * - SLICE:RUNTIME:ID where kubelet uses the systemd driver while containerd uses cgroupfs.
 */
static bool find_container_id(const char *name, char ret[CONTAINER_ID_LEN + 1])
{
    size_t len = strlen(name) - (has_suffix(name, ".scope") ? strlen(".scope") : 0);

    if (len < CONTAINER_ID_LEN || strstr(name, "conmon-"))
        return false;

    const char *id = name + len - CONTAINER_ID_LEN;
    if (strspn(id, HEX) != CONTAINER_ID_LEN || (id > name && !strchr("-:", id[-1])))
        return false;
    snprintf(ret, CONTAINER_ID_LEN + 1, "%.*s", CONTAINER_ID_LEN, id);
    return true;
}

/*
 * A pod's directory is podUID, or ...-podUID.slice with the UID's dashes turned into underscores. A static pod's UID is
 * a hash of 32 digits, without dashes.
 */
static bool find_pod(const char *path, const char *name, struct cgroup_layout *layout)
{
    const char *in_slice = strstr(name, "-pod"), *uid = in_slice ? in_slice + strlen("-pod") : skip_prefix(name, "pod");
    size_t len = uid ? strspn(uid, HEX "-_") : 0;

    if ((len != 32 && len != 36) || !strstr(path, "kubepods") ||
        (uid[len] != '\0' && !skip_prefix(uid + len, ".slice")))
        return false;
    for (size_t i = 0; i < len; i++)
        layout->pod_uid[i] = (char)(uid[i] == '_' ? '-' : uid[i]);

    const char *below = strstr(path, "kubepods");
    layout->qos = "guaranteed";
    if (strstr(below, "burstable"))
        layout->qos = "burstable";
    else if (strstr(below, "besteffort"))
        layout->qos = "besteffort";
    return true;
}

static bool is_unit(const char *name)
{
    static const char *const suffixes[] = {".service", ".scope", ".slice", ".socket", ".mount", ".swap"};

    for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++)
        if (has_suffix(name, suffixes[i]))
            return true;
    return false;
}

static bool is_user(const char *name)
{
    const char *number = skip_prefix(name, "user-");

    return number && streq(number + strspn(number, "0123456789"), ".slice");
}

void cgroup_layout_of(const char *path, const struct cgroup_layout *parent, struct cgroup_layout *ret)
{
    const char *name = strrchr(path, '/') + 1;

    *ret = (struct cgroup_layout){.unit = is_unit(name) ? name : "", .qos = ""};
    ret->is_best_effort = strstr(path, "kubepods/besteffort") || strstr(path, "kubepods-besteffort");
    bool is_container = find_container_id(name, ret->container_id);
    if (parent && parent->kind == CGROUP_POD) {
        memcpy(ret->pod_uid, parent->pod_uid, sizeof(ret->pod_uid));
        ret->qos = parent->qos;
        ret->kind = is_container ? CGROUP_CONTAINER : CGROUP_POD_HELPER;
    } else if (find_pod(path, name, ret)) {
        ret->kind = is_container ? CGROUP_CONTAINER : CGROUP_POD;
    } else if (is_container || is_user(name) || (*ret->unit && !has_suffix(name, ".slice"))) {
        ret->kind = CGROUP_LEAF;
    }
}
