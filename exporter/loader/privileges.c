/* SPDX-License-Identifier: MIT */
#include "exporter/loader/privileges.h"

#include <bpf/bpf.h>
#include <ctype.h>
#include <grp.h>
#include <pwd.h>
#include <sys/capability.h>
#include <sys/prctl.h>

#include "exporter/base/log.h"
#include "exporter/base/util.h"
#include "exporter/loader/collector.h"
#include "exporter/loader/kernel.h"

#define NOBODY 65534
#define BIT(capability) (1ULL << (capability))

struct account {
    uid_t uid;
    gid_t gid;
};

static int find_account(const char *user, struct account *ret, struct error *error)
{
    const struct passwd *entry = getpwnam(user);
    uint64_t id = streq(user, "root") ? 0 : NOBODY; /* these two also in an image that has no /etc/passwd */

    if (!entry && !streq(user, "root") && !streq(user, "nobody") && parse_number(user, 0, UINT32_MAX - 1, &id) < 0)
        return error_set(error, -ENOENT, "--user: no user '%.200s'; give one that exists, or a number", user);
    if (!entry)
        entry = getpwuid((uid_t)id);
    *ret = entry ? (struct account){entry->pw_uid, entry->pw_gid} : (struct account){(uid_t)id, (gid_t)id};
    return 0;
}

int privileges_check_user(const struct options *options, struct error *error)
{
    struct account account;

    return find_account(options->user, &account, error);
}

void privileges_put_name(struct buf *out, int capability)
{
    char *name = cap_to_name(capability);

    for (const char *at = name; at && *at; at++)
        buf_putc(out, (char)toupper((unsigned char)*at));
    cap_free(name);
}

/* `scope` is what the probe's path or group starts with. */
static bool has_probe(const struct options *options, enum probe_kind kind, const char *scope)
{
    struct probe_spec spec;

    for (size_t i = 0; i < options->functions.n + options->counts.n; i++) {
        options_probe(options, i, &spec);
        if (spec.kind == kind && skip_prefix(spec.scope, scope))
            return true;
    }
    return false;
}

size_t privileges_needs(const struct options *options, struct need ret[NEEDS_MAX])
{
    bool in_kernel = has_probe(options, PROBE_KERNEL_FUNCTION, "");
    bool through_proc = has_probe(options, PROBE_USER_FUNCTION, "/proc/");
    const struct {
        bool applies;
        struct need need;
    } all[NEEDS_MAX] = {
        {options->bpf_stats, {"--bpf.stats", "to switch the statistics on", CAP_SYS_ADMIN}},
        {has_probe(options, PROBE_USER_FUNCTION, ""), {"--function", "for uprobes, on most kernels", CAP_SYS_ADMIN}},
        {through_proc, {"--function", "to follow a path into another user's process", CAP_SYS_PTRACE}},
        {through_proc, {"--function", "to read the file there", CAP_DAC_READ_SEARCH}},
        {has_probe(options, PROBE_TRACEPOINT, "syscalls"), {"--count", "to read tracefs", CAP_DAC_READ_SEARCH}},
        {in_kernel,
         {"--function", "for fentry in a module, and for kprobes where perf_event_paranoid is 3", CAP_SYS_ADMIN}},
        {in_kernel, {"--function", "to see at once that a kretprobe was missed", CAP_SYSLOG}},
        {collector_is_named(options, "stacks"), {"--collector.stacks", "to name kernel frames", CAP_SYSLOG}},
        {options->stacks_user, {"--stacks.user", "to read other processes' mappings", CAP_SYS_PTRACE, true}},
        {options->stacks_user, {"--stacks.user", "to read their files", CAP_DAC_READ_SEARCH, true}},
        {options->stacks_user,
         {"--stacks.user", "to read libraries that have been replaced", CAP_CHECKPOINT_RESTORE, true}},
    };
    size_t n = 0;

    for (size_t i = 0; i < ARRAY_SIZE(all); i++)
        if (all[i].applies)
            ret[n++] = all[i].need;
    return n;
}

static int set_capabilities(uint64_t permitted, uint64_t effective)
{
    cap_t sets = cap_init();

    for (cap_value_t one = 0; sets && one < cap_max_bits(); one++) {
        cap_set_flag(sets, CAP_PERMITTED, 1, &one, permitted & BIT(one) ? CAP_SET : CAP_CLEAR);
        cap_set_flag(sets, CAP_EFFECTIVE, 1, &one, effective & BIT(one) ? CAP_SET : CAP_CLEAR);
    }

    int r = sets && cap_set_proc(sets) == 0 ? 0 : -errno;
    cap_free(sets);
    return r;
}

/* Before 5.19, unprivileged_bpf_disabled forbids even the use of a map that is already open. */
static bool maps_take_a_capability(int map_fd, uint64_t held)
{
    __u64 key;

    set_capabilities(held, 0);
    bool refused = bpf_map_get_next_key(map_fd, NULL, &key) == -EPERM;
    set_capabilities(held, held);
    return refused;
}

static uint64_t choose_kept(const struct options *options, int map_fd, struct buf *reasons)
{
    struct need needs[NEEDS_MAX + 1];
    size_t n = privileges_needs(options, needs);
    uint64_t held = 0, kept = 0;

    for (int one = 0; one < cap_max_bits(); one++)
        held |= kernel_has_capability(one) ? BIT(one) : 0;
    if (maps_take_a_capability(map_fd, held))
        needs[n++] = (struct need){"this kernel", "", held & BIT(CAP_BPF) ? CAP_BPF : CAP_SYS_ADMIN, true};

    for (const struct need *need = needs; need < needs + n; need++) {
        if (!need->lasting || !(held & BIT(need->capability)))
            continue;
        buf_puts(reasons, kept ? ", " : "");
        privileges_put_name(reasons, need->capability);
        buf_printf(reasons, " for %s", need->flag);
        kept |= BIT(need->capability);
    }
    return kept;
}

static int become(const struct account *account)
{
    if (prctl(PR_SET_KEEPCAPS, 1L, 0L, 0L, 0L) < 0 || setgroups(0, NULL) < 0 ||
        setresgid(account->gid, account->gid, account->gid) < 0 ||
        setresuid(account->uid, account->uid, account->uid) < 0)
        return -errno;
    return 0;
}

int privileges_drop(const struct options *options, int map_fd, struct error *error)
{
    AUTO_BUF reasons = {0};
    struct account account;
    uint64_t kept = choose_kept(options, map_fd, &reasons);
    int r = find_account(options->user, &account, error);
    char uid[16];

    if (r < 0)
        return r;
    for (int one = 0; one < cap_max_bits() && kernel_has_capability(CAP_SETPCAP); one++)
        cap_drop_bound(one);

    /* A container may run it as root with the two BPF capabilities alone. */
    bool is_root = geteuid() == 0, may_switch = kernel_has_capability(CAP_SETUID) && kernel_has_capability(CAP_SETGID);
    if (is_root && may_switch)
        r = become(&account);
    else if (is_root && account.uid != 0)
        log_warn("staying root; add CAP_SETUID and CAP_SETGID, or give --user=root");
    else if (account.uid != geteuid() && !streq(options->user, "nobody"))
        log_warn("--user has no effect, as this was not started as root");
    if (r == 0)
        r = set_capabilities(kept, kept);
    if (r == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) < 0)
        r = -errno;
    if (r < 0)
        return error_set(error, r, "cannot give up privileges: %s; allow setuid, capset and prctl in the sandbox",
                         strerror(-r));

    snprintf(uid, sizeof(uid), "%u", (unsigned)geteuid());
    log_info("dropped privileges", "uid", uid, "kept", kept ? buf_string(&reasons) : "none");
    return 0;
}
