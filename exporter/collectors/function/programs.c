/* SPDX-License-Identifier: MIT */
#include "exporter/collectors/function/programs.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "bpf/abi/function.h"
#include "bpf/function.skel.h"
#include "exporter/base/file.h"
#include "exporter/base/util.h"

#define PERF_CONFIG_RETPROBE 1

/*
 * Loads a copy of a template program with the target's number patched in. libbpf has already loaded the template, so
 * its instructions are relocated.
 */
static int load_copy(const struct attachment *attachment, const struct bpf_program *template, enum bpf_prog_type type,
                     struct bpf_prog_load_opts *load_options)
{
    struct object *object = &attachment->collector->object;
    size_t n = bpf_program__insn_cnt(template);
    AUTO_FREE struct bpf_insn *code = calloc(n, sizeof(*code));

    if (!code)
        return -ENOMEM;
    memcpy(code, bpf_program__insns(template), n * sizeof(*code));
    for (size_t i = 0; i + 1 < n; i++)
        if (code[i].code == (BPF_LD | BPF_IMM | BPF_DW) && code[i].src_reg == 0 &&
            code[i + 1].imm == (__s32)(TARGET_NUMBER_PLACEHOLDER >> 32))
            code[i].imm = (__s32)attachment->number;

    int fd = bpf_prog_load(type, bpf_program__name(template), "Dual MIT/GPL", code, n, load_options);
    if (fd >= 0)
        object_keep_fd(object, fd, template);
    return fd;
}

static int attach_program(const struct attachment *attachment, const char *tracepoint, int program_fd)
{
    int fd = program_fd < 0 ? program_fd : bpf_raw_tracepoint_open(tracepoint, program_fd);

    if (fd < 0)
        return fd;
    object_keep_fd(&attachment->collector->object, fd, NULL);
    return 0;
}

/* Undoes a half-attached pair. */
static int finish(const struct attachment *attachment, size_t n_fds_before, int r)
{
    if (r < 0)
        object_close_fds(&attachment->collector->object, n_fds_before);
    return r;
}

/* Returns a descriptor of the module's BTF. Listing those takes CAP_SYS_ADMIN. */
static int open_module_btf(const char *module, __u32 *ret_id)
{
    for (__u32 id = 0; bpf_btf_get_next_id(id, &id) == 0;) {
        char name[64] = "";
        struct bpf_btf_info info = {.name = (uintptr_t)name, .name_len = sizeof(name)};
        __u32 size = sizeof(info);
        int fd = bpf_btf_get_fd_by_id(id);

        if (fd >= 0 && bpf_obj_get_info_by_fd(fd, &info, &size) == 0 && info.kernel_btf && streq(name, module)) {
            *ret_id = id;
            return fd;
        }
        close_pointer(&fd);
    }
    return -ENOENT;
}

static int attach_trampoline(const struct attachment *attachment, const struct bpf_program *template,
                             enum bpf_attach_type type, int btf_fd, int function_id)
{
    LIBBPF_OPTS(bpf_prog_load_opts, load_options, .expected_attach_type = type, .attach_btf_id = (__u32)function_id,
                .attach_btf_obj_fd = btf_fd < 0 ? 0 : (__u32)btf_fd);

    return attach_program(attachment, NULL, load_copy(attachment, template, BPF_PROG_TYPE_TRACING, &load_options));
}

int attach_fentry(const struct attachment *attachment, const char *function, const char *module)
{
    size_t n_fds = attachment->collector->object.n_fds;
    struct btf *kernel_btf = attachment->kernel->btf;
    __u32 btf_id = 0;
    AUTO_CLOSE int btf_fd = *module ? open_module_btf(module, &btf_id) : -1;
    struct btf *module_btf = btf_fd >= 0 ? btf__load_from_kernel_by_id_split(btf_id, kernel_btf) : NULL;

    if (*module && !module_btf)
        return -ENOENT;
    int id = btf__find_by_name_kind(*module ? module_btf : kernel_btf, function, BTF_KIND_FUNC);
    btf__free(module_btf);
    if (id < 0)
        return id;

    /* Attach the return first, because an entry whose return is missed would look like a hung call. */
    int r = attachment->timed
                ? attach_trampoline(attachment, attachment->bpf->progs.on_fexit, BPF_TRACE_FEXIT, btf_fd, id)
                : 0;
    if (r == 0)
        r = attach_trampoline(attachment,
                              attachment->timed ? attachment->bpf->progs.on_fentry : attachment->bpf->progs.on_hit,
                              BPF_TRACE_FENTRY, btf_fd, id);
    return finish(attachment, n_fds, r);
}

/* A program on a perf event runs on every CPU, whichever one the event is opened for. */
static int open_event(const struct attachment *attachment, struct perf_event_attr attributes, int pid)
{
    attributes.size = sizeof(attributes);

    int fd = (int)syscall(SYS_perf_event_open, &attributes, pid, pid < 0 ? 0 : -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0)
        return -errno;
    object_keep_fd(&attachment->collector->object, fd, NULL);
    return fd;
}

static int attach_to_event(const struct attachment *attachment, const struct bpf_program *template,
                           enum bpf_prog_type type, int event_fd)
{
    int program_fd = event_fd < 0 ? event_fd : load_copy(attachment, template, type, NULL);

    if (program_fd < 0)
        return program_fd;
    return ioctl(event_fd, PERF_EVENT_IOC_SET_BPF, program_fd) < 0 ? -errno : 0;
}

static int attach_pair(const struct attachment *attachment, const char *source, struct perf_event_attr attributes,
                       int pid)
{
    size_t n_fds = attachment->collector->object.n_fds;
    bool in_kernel = streq(source, "kprobe");
    AUTO_BUF type = {0};
    int r = 0;

    if (file_read(&type, "%s/bus/event_source/devices/%s/type", attachment->collector->options->sysfs, source) < 0)
        return -ENODEV;
    attributes.type = (__u32)strtoul(type.data, NULL, 10);

    /*
     * The kprobes on one address run newest first. Creating the entry's event first makes it run after the kretprobe,
     * so its program can see whether the kretprobe found a free instance in its pool.
     */
    int entry_fd = open_event(attachment, attributes, pid);
    if (entry_fd >= 0 && attachment->timed) {
        attributes.config = PERF_CONFIG_RETPROBE;
        r = attach_to_event(attachment,
                            in_kernel ? attachment->bpf->progs.on_kretprobe : attachment->bpf->progs.on_uretprobe,
                            BPF_PROG_TYPE_KPROBE, open_event(attachment, attributes, pid));
    }
    const struct bpf_program *entry = in_kernel ? attachment->bpf->progs.on_kprobe : attachment->bpf->progs.on_uprobe;
    if (r == 0)
        r = attach_to_event(attachment, attachment->timed ? entry : attachment->bpf->progs.on_hit, BPF_PROG_TYPE_KPROBE,
                            entry_fd);
    return finish(attachment, n_fds, r);
}

int attach_kprobe(const struct attachment *attachment, const char *function, const char *module)
{
    char name[640];

    snprintf(name, sizeof(name), "%s%s%s", module, *module ? ":" : "", function);
    return attach_pair(attachment, "kprobe", (struct perf_event_attr){.kprobe_func = (uintptr_t)name}, -1);
}

int attach_uprobe(const struct attachment *attachment, const struct user_target *target, int pid)
{
    /* Name the file by our descriptor, so that the uprobe goes on the file that we read even if it was replaced. */
    const struct file_link link = file_link_of(target->binary.fd);

    return attach_pair(attachment, "uprobe",
                       (struct perf_event_attr){.uprobe_path = (uintptr_t)link.path, .probe_offset = target->offset},
                       pid);
}

int attach_raw_tracepoint(const struct attachment *attachment, const char *name)
{
    size_t n_fds = attachment->collector->object.n_fds;

    return finish(
        attachment, n_fds,
        attach_program(attachment, name,
                       load_copy(attachment, attachment->bpf->progs.on_hit, BPF_PROG_TYPE_RAW_TRACEPOINT, NULL)));
}

int attach_trace_event(const struct attachment *attachment, uint64_t id)
{
    size_t n_fds = attachment->collector->object.n_fds;
    int event_fd = open_event(attachment, (struct perf_event_attr){.type = PERF_TYPE_TRACEPOINT, .config = id}, -1);

    return finish(attachment, n_fds,
                  attach_to_event(attachment, attachment->bpf->progs.on_hit, BPF_PROG_TYPE_TRACEPOINT, event_fd));
}
