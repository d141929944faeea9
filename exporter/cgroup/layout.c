/* SPDX-License-Identifier: MIT */
#include "exporter/cgroup/layout.h"

#include <fnmatch.h>
#include <sys/param.h>

#include "exporter/base/util.h"

#define CONTAINER_ID_LEN 64
#define HEX "0123456789abcdef"
#define UUID "???????[0-9a-f]-*-*-*-????????????"

/* The layouts that are known by their directories' names. The first row that matches applies. */
static const struct {
    const char *glob;
    enum cgroup_kind kind;
} layouts[] = {
    /* Slurm on cgroup2, by job id or by SLUID (from 26.05), and on v1. */
    {"*slurmstepd.scope/job_[0-9]*", CGROUP_TENANT},
    {"*slurmstepd.scope/s[0-9A-Z]*", CGROUP_TENANT},
    {"slurm*/uid_[0-9]*/job_[0-9]*", CGROUP_TENANT},
    /* LXC 4 and later, with LXD and Incus; LXC 3.1; Proxmox and older LXC. */
    {"lxc.payload.*", CGROUP_GUEST},
    {"lxc.payload/*", CGROUP_GUEST},
    {"lxc/*", CGROUP_GUEST},
    /* libvirt without and with systemd, and Proxmox's virtual machines. */
    {"*.libvirt-lxc", CGROUP_GUEST},
    {"machine-lxc*.scope", CGROUP_GUEST},
    {"*.libvirt-*", CGROUP_TENANT},
    {"machine-qemu*.scope", CGROUP_TENANT},
    {"qemu.slice/[0-9]*.scope", CGROUP_TENANT},
    /* Nomad's ALLOCATION.TASK, with and without the level for shared or reserved cores. */
    {"nomad*/" UUID ".*", CGROUP_TENANT},
    {"nomad*/*/" UUID ".*", CGROUP_TENANT},
    /* systemd. */
    {"user-[0-9]*.slice", CGROUP_UNIT},
    {"*.service", CGROUP_UNIT},
    {"*.scope", CGROUP_UNIT},
    {"*.socket", CGROUP_UNIT},
    {"*.mount", CGROUP_UNIT},
    {"*.swap", CGROUP_UNIT},
};

bool cgroup_path_matches(const char *path, const char *glob)
{
    const char *from = path + strlen(path);

    if (glob[0] == '/')
        return fnmatch(glob, path, FNM_PATHNAME | FNM_NOESCAPE) == 0;
    for (const char *level = glob; level; level = strchr(level + 1, '/'))
        if (!(from = memrchr(path, '/', (size_t)(from - path))))
            return false;
    return fnmatch(glob, from + 1, FNM_PATHNAME | FNM_NOESCAPE) == 0;
}

/*
 * A container's directory has one of these names:
 * - ID (Docker, containerd), crio-ID or libpod-ID under the cgroupfs driver;
 * - RUNTIME-ID.scope under the systemd driver;
 * - SLICE:RUNTIME:ID where kubelet uses the systemd driver while containerd uses cgroupfs;
 * - kata_ID for the virtual machine of Kata Containers.
 */
static bool find_container_id(const char *name, char ret[CONTAINER_ID_LEN + 1])
{
    size_t len = strlen(name) - (has_suffix(name, ".scope") ? strlen(".scope") : 0);

    if (len < CONTAINER_ID_LEN || strstr(name, "conmon-"))
        return false;

    const char *id = name + len - CONTAINER_ID_LEN;
    if (strspn(id, HEX) != CONTAINER_ID_LEN || (id > name && !strchr("-:_", id[-1])))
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
    layout->qos = cgroup_qos(path);
    return true;
}

static enum cgroup_kind kind_by_table(const char *path)
{
    for (size_t i = 0; i < ARRAY_SIZE(layouts); i++)
        if (cgroup_path_matches(path, layouts[i].glob))
            return layouts[i].kind;
    return CGROUP_PLAIN;
}

static bool is_unit(const char *name)
{
    static const char *const suffixes[] = {".service", ".scope", ".slice", ".socket", ".mount", ".swap"};

    for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++)
        if (has_suffix(name, suffixes[i]))
            return true;
    return false;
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
        if (skip_prefix(name, "kata_"))
            ret->kind = CGROUP_SANDBOX;
    } else if (find_pod(path, name, ret)) {
        ret->kind = is_container ? CGROUP_CONTAINER : CGROUP_POD;
    } else {
        ret->kind = is_container ? CGROUP_TENANT : kind_by_table(path);
    }
}

size_t cgroup_parent_len(const char *path, size_t len)
{
    const char *last = len > 1 ? memrchr(path, '/', len) : NULL;

    return last ? MAX((size_t)(last - path), 1) : 0;
}

bool cgroup_is_within(const char *inner, const char *top, size_t len)
{
    return strncmp(inner, top, len) == 0 && (len == 1 || inner[len] == '/' || inner[len] == '\0');
}

const char *cgroup_qos(const char *path)
{
    const char *below = strstr(path, "kubepods") ?: "";

    if (strstr(below, "burstable"))
        return "burstable";
    return strstr(below, "besteffort") ? "besteffort" : "guaranteed";
}
