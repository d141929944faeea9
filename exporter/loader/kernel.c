/* SPDX-License-Identifier: MIT */
#include "exporter/loader/kernel.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <pthread.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "exporter/base/file.h"
#include "exporter/base/log.h"
#include "exporter/base/util.h"
#include "exporter/loader/capabilities.h"

#define SPARE_ROWS 16
#define BTF_PATH "/sys/kernel/btf/vmlinux"
#define INITIAL_PID_NAMESPACE 0xeffffffcU
#define INITIAL_USER_NAMESPACE 0xeffffffdu

static bool sees_our_pids;

static void look_at_pid_namespace(void)
{
    struct stat namespace;

    sees_our_pids = stat("/proc/self/ns/pid", &namespace) < 0 || namespace.st_ino == INITIAL_PID_NAMESPACE;
}

bool kernel_sees_our_pids(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, look_at_pid_namespace);
    return sees_our_pids;
}

static int check_privileges(struct error *error)
{
    bool bpf = capability_is_held(CAP_BPF), perfmon = capability_is_held(CAP_PERFMON);
    struct stat namespace;

    if (!capability_is_held(CAP_SYS_ADMIN) && !(bpf && perfmon))
        return error_set(
            error, -EPERM,
            "no privileges to load BPF programs (%s missing); run as root, or with CAP_BPF and CAP_PERFMON",
            bpf       ? "CAP_PERFMON"
            : perfmon ? "CAP_BPF"
                      : "both capabilities");
    if (stat("/proc/self/ns/user", &namespace) == 0 && namespace.st_ino != INITIAL_USER_NAMESPACE)
        return error_set(
            error, -EPERM,
            "privileges inside a user namespace cannot load BPF programs; run as the host's root, not in a "
            "rootless container");
    return 0;
}

bool kernel_is_locked_down(const struct kernel *kernel)
{
    AUTO_BUF modes = {0};

    return file_read(&modes, "%s/kernel/security/lockdown", kernel->sysfs) == 0 &&
           strstr(modes.data, "[confidentiality]");
}

int kernel_explain(const struct kernel *kernel, int code, const char *action, struct error *error)
{
    struct rlimit memlock;

    if (code == -ENOSYS)
        return error_set(error, code, "cannot %s: there is no bpf system call; use a kernel with CONFIG_BPF_SYSCALL",
                         action);
    if (code == -ENOMEM)
        return error_set(error, code, "cannot %s: out of memory; raise this process's memory limit", action);
    if (kernel_is_locked_down(kernel))
        return error_set(error, code,
                         "cannot %s: kernel lockdown is set to confidentiality; boot with lockdown=integrity", action);
    if (code == -EPERM) {
        bool limited = getrlimit(RLIMIT_MEMLOCK, &memlock) == 0 && memlock.rlim_cur != RLIM_INFINITY;

        return error_set(
            error, code,
            "cannot %s: not permitted, despite the capabilities; allow bpf() in the seccomp, SELinux or "
            "AppArmor policy%s",
            action, limited ? ", and on Linux 5.10 lift the locked-memory limit (ulimit -l, or CAP_SYS_RESOURCE)" : "");
    }
    return error_set(error, code, "cannot %s: %s; Linux 5.10 or later is needed, and --log.level=debug shows details",
                     action, strerror(-code));
}

/* libbpf's text, the verifier's report above all, is for developers. */
static int __attribute__((format(printf, 2, 0)))
log_libbpf(enum libbpf_print_level level, const char *format, va_list args)
{
    AUTO_FREE char *text = NULL;
    char *rest;

    if (level == LIBBPF_DEBUG || !log_enabled(LOG_LEVEL_DEBUG))
        return 0;
    if (vasprintf(&text, format, args) < 0) {
        text = NULL;
        return 0;
    }
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        log_debug(line, "source", "libbpf");
    return 0;
}

/* CPU numbers can have gaps, so the count of possible CPUs may be too small to index by. */
static int count_cpus(const char *sysfs, const char *which, struct error *error)
{
    AUTO_BUF list = {0};
    int r = file_read(&list, "%s/devices/system/cpu/%s", sysfs, which);

    if (r < 0)
        return error_set(error, r, "cannot read %s/devices/system/cpu/%s: %s; mount sysfs, or set --path.sysfs", sysfs,
                         which, strerror(-r));

    if (strspn(list.data, "0123456789") == 0)
        return error_set(error, -EINVAL, "%s/devices/system/cpu/%s lists no CPU; check --path.sysfs", sysfs, which);

    size_t last = list.len;
    while (last > 0 && !strchr(",-", list.data[last - 1]))
        last--;
    return (int)strtol(list.data + last, NULL, 10) + 1;
}

/*
 * A virtual machine may list thousands of CPUs as possible, and maps cannot grow. There are rows for a few more than
 * are online, and for the second thread of each core if that is present but switched off.
 */
static int count_rows(const char *sysfs, int n_possible, int n_online)
{
    struct error ignored;
    int n_present = count_cpus(sysfs, "present", &ignored);

    return MIN(MAX(n_online + SPARE_ROWS, MIN(n_present, 2 * n_online)), n_possible);
}

int kernel_open(const char *sysfs, struct kernel *ret, struct error *error)
{
    int r = check_privileges(error);

    if (r < 0)
        return r;
    int n_cpus = count_cpus(sysfs, "possible", error);
    if (n_cpus < 0)
        return n_cpus;
    int n_online = count_cpus(sysfs, "online", error);
    if (n_online < 0)
        return n_online;

    libbpf_set_print(log_libbpf);
    if (access(BTF_PATH, R_OK) < 0)
        return error_set(error, -ENOENT,
                         "no BTF at " BTF_PATH "; use a kernel built with CONFIG_DEBUG_INFO_BTF=y, and in a container "
                         "mount that directory");
    struct btf *btf = btf__parse_raw(BTF_PATH);
    if (!btf)
        return error_set(error, -EINVAL, "cannot parse the BTF at " BTF_PATH "; build with a newer libbpf");

    *ret = (struct kernel){.btf = btf,
                           .sysfs = sysfs,
                           .n_cpus = (unsigned)n_cpus,
                           .n_cpus_online = (unsigned)n_online,
                           .n_rows = (unsigned)count_rows(sysfs, n_cpus, n_online)};
    return 0;
}

void kernel_close(struct kernel *kernel)
{
    btf__free(kernel->btf);
    kernel->btf = NULL;
}

int kernel_tracepoint_arguments(const struct kernel *kernel, const char *name)
{
    char type_name[160];

    snprintf(type_name, sizeof(type_name), "btf_trace_%s", name);
    int id = btf__find_by_name_kind(kernel->btf, type_name, BTF_KIND_TYPEDEF);
    if (id < 0)
        return -ENOENT;

    /* A pointer to a function whose first parameter is the tracepoint's own. */
    const struct btf_type *pointer = btf__type_by_id(kernel->btf, btf__type_by_id(kernel->btf, (__u32)id)->type);
    return btf_vlen(btf__type_by_id(kernel->btf, pointer->type)) - 1;
}

bool kernel_switch_has_state(const struct kernel *kernel)
{
    return kernel_tracepoint_arguments(kernel, "sched_switch") >= 4;
}

bool kernel_has_struct(const struct kernel *kernel, const char *name)
{
    return btf__find_by_name_kind(kernel->btf, name, BTF_KIND_STRUCT) >= 0;
}

static const struct btf_member *find_field(const struct kernel *kernel, const char *struct_name, const char *field)
{
    int id = btf__find_by_name_kind(kernel->btf, struct_name, BTF_KIND_STRUCT);
    const struct btf_type *type = id >= 0 ? btf__type_by_id(kernel->btf, (__u32)id) : NULL;

    for (int i = 0; type && i < btf_vlen(type); i++)
        if (streq(btf__name_by_offset(kernel->btf, btf_members(type)[i].name_off), field))
            return &btf_members(type)[i];
    return NULL;
}

bool kernel_has_field(const struct kernel *kernel, const char *struct_name, const char *field)
{
    return find_field(kernel, struct_name, field);
}

unsigned kernel_pointer_depth(const struct kernel *kernel, const char *struct_name, const char *field)
{
    const struct btf_member *member = find_field(kernel, struct_name, field);
    const struct btf_type *type = member ? btf__type_by_id(kernel->btf, member->type) : NULL;
    unsigned depth = 0;

    for (; type && (btf_is_ptr(type) || btf_is_mod(type)); type = btf__type_by_id(kernel->btf, type->type))
        depth += btf_is_ptr(type);
    return depth;
}

static const struct btf_var_secinfo *find_per_cpu(const struct kernel *kernel, const char *name)
{
    int id = btf__find_by_name_kind(kernel->btf, ".data..percpu", BTF_KIND_DATASEC);
    const struct btf_type *section = id >= 0 ? btf__type_by_id(kernel->btf, (__u32)id) : NULL;

    for (int i = 0; section && i < btf_vlen(section); i++) {
        const struct btf_var_secinfo *variable = &btf_var_secinfos(section)[i];

        if (streq(btf__name_by_offset(kernel->btf, btf__type_by_id(kernel->btf, variable->type)->name_off), name))
            return variable;
    }
    return NULL;
}

long kernel_per_cpu_distance(const struct kernel *kernel, const char *from, const char *to)
{
    const struct btf_var_secinfo *first = find_per_cpu(kernel, from), *second = find_per_cpu(kernel, to);

    return first && second ? (long)second->offset - (long)first->offset : 0;
}
