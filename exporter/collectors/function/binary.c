/* SPDX-License-Identifier: MIT */
#include "exporter/collectors/function/binary.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>

#include "exporter/base/file.h"
#include "exporter/base/task.h"
#include "exporter/base/util.h"
#include "exporter/loader/kernel.h"
#include "exporter/symbols/debug_file.h"
#include "exporter/symbols/regular_file.h"

#if defined(__x86_64__)
#define OWN_MACHINE EM_X86_64
#define MULTIARCH "x86_64-linux-gnu"
#elif defined(__aarch64__)
#define OWN_MACHINE EM_AARCH64
#define MULTIARCH "aarch64-linux-gnu"
#else
#error "function probes know the stack frames of x86-64 and arm64 only"
#endif

static const char *const search_directories[] = {
    "/usr/local/lib",  ("/usr/lib/" MULTIARCH), ("/lib/" MULTIARCH), "/usr/lib64", "/lib64", "/usr/lib", "/lib",
    "/usr/local/sbin", "/usr/local/bin",        "/usr/sbin",         "/usr/bin",   "/sbin",  "/bin",
};

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* What follows the next component of a path, if that is `name`, or else NULL. Any component matches a NULL name. */
static const char *skip_component(const char *path, const char *name)
{
    if (!path)
        return NULL;
    while (path[0] == '/' || skip_prefix(path, "./"))
        path++;

    size_t len = strcspn(path, "/");
    return len > 0 && (!name || (len == strlen(name) && skip_prefix(path, name))) ? path + len : NULL;
}

/* What follows /proc/PID or /proc/PID/task/TID, or NULL. */
static const char *skip_process(const char *path)
{
    const char *rest = path[0] == '/' ? skip_component(skip_component(path, "proc"), NULL) : NULL;

    return skip_component(skip_component(rest, "task"), NULL) ?: rest;
}

/* The root directory that a path belongs to: that of its process, or else --path.rootfs. */
static void find_root(const struct options *options, const char *path, char ret[PATH_MAX])
{
    const char *in_proc = skip_component(path, "proc"), *rest = skip_process(path);

    if (rest)
        snprintf(ret, PATH_MAX, "%s%.*s/root", options->procfs, (int)(rest - in_proc), in_proc);
    else
        snprintf(ret, PATH_MAX, "%s", options->rootfs);
}

/* The kernel would resolve an absolute link below /proc/PID/root in our own root, and so find the host's file. */
static int open_path(const struct options *options, const char *path, int flags)
{
    const char *in_process = skip_process(path), *inner_path = in_process ? skip_component(in_process, "root") : path;
    char root[PATH_MAX], whole[PATH_MAX];

    if (inner_path) {
        find_root(options, path, root);
        return file_open_in_root(root, inner_path, flags);
    }
    /* Such as /proc/PID/exe, which leads straight to the file. */
    snprintf(whole, sizeof(whole), "%s%s", options->procfs, skip_component(path, "proc"));
    return file_open_in_root("/", whole, flags);
}

/* Opens binary->path, if it is a program or a library for this machine. */
static int open_binary(const struct options *options, struct binary *binary)
{
    int fd = regular_file_reopen(open_path(options, binary->path, O_PATH), &binary->status);
    struct elf_file file = {0};

    if (fd < 0)
        return fd;

    bool native = elf_file_open(fd, &file) == 0 && file.header.e_machine == OWN_MACHINE &&
                  file.header.e_ident[EI_CLASS] == ELFCLASS64;
    elf_file_close(&file);
    if (!native) {
        close(fd);
        return -ENOEXEC;
    }
    binary->fd = fd;
    return 0;
}

void binary_end_reading(struct binary *binary)
{
    int fd = open(file_link_of(binary->fd).path, O_PATH | O_CLOEXEC);

    if (fd >= 0) {
        close(binary->fd);
        binary->fd = fd;
    }
}

/* Whether a bare name matches a file: libc matches libc.so.6, and bash matches bash. */
static bool stands_for(const char *name, const char *file_name)
{
    const char *rest = skip_prefix(file_name, name);

    return rest &&
           (*rest == '\0' || streq(rest, ".so") || skip_prefix(rest, ".so.") || (*rest == '.' && strstr(name, ".so")));
}

static int search_directory(const struct options *options, const char *directory, const char *name,
                            struct binary *found, struct error *error)
{
    int fd = open_path(options, directory, O_RDONLY | O_DIRECTORY), r = 0;
    DIR *entries = fd >= 0 ? fdopendir(fd) : NULL;

    if (!entries) {
        close_pointer(&fd);
        return 0;
    }
    for (const struct dirent *entry; r == 0 && (entry = readdir(entries));) {
        struct binary other;

        snprintf(other.path, sizeof(other.path), "%s/%s", directory, entry->d_name);
        if (!stands_for(name, entry->d_name) || open_binary(options, &other) < 0)
            continue;
        if (found->fd >= 0 && !is_same_file(&found->status, &other.status))
            r = error_set(error, -ENOTUNIQ, "%s may mean %.300s or %.300s; give the whole path", name, found->path,
                          other.path);
        /* Of a library's names, the shortest is the link that an upgrade repoints. */
        if (found->fd < 0 || strlen(other.path) < strlen(found->path)) {
            close_pointer(&found->fd);
            *found = other;
        } else {
            close(other.fd);
        }
    }
    closedir(entries);
    return r;
}

int binary_find(const struct options *options, const char *name, struct binary *binary, struct error *error)
{
    char root[PATH_MAX];
    int r = 0;

    if (!strchr(name, '/')) {
        for (size_t i = 0; r == 0 && i < ARRAY_SIZE(search_directories); i++)
            r = search_directory(options, search_directories[i], name, binary, error);
        if (r == 0 && binary->fd < 0)
            return error_set(error, -ENOENT, "no library or program %s in the usual directories; give its path", name);
        return r;
    }

    snprintf(binary->path, sizeof(binary->path), "%s", name);
    find_root(options, name, root);
    r = stat(root, &binary->root_status) < 0 ? -errno : open_binary(options, binary);
    if (r == -ENOEXEC)
        return error_set(error, r, "%s is not a 64-bit ELF program or library for this machine; give one that is",
                         name);
    if (r < 0)
        return error_set(error, r, "cannot open %s: %s; check the path, and --path.rootfs", name, strerror(-r));
    return 0;
}

void binary_attach_debug_file(const struct options *options, const struct binary *binary, struct elf_file *file)
{
    char root[PATH_MAX], path[PATH_MAX];

    find_root(options, binary->path, root);
    /* A debug link is relative to the file itself, and not to a symbolic link that led to it. */
    file_path_of(binary->fd, path, sizeof(path));
    debug_file_attach(file, &(struct file_origin){skip_process(binary->path) ? root : NULL, path, options->rootfs});
}

bool binary_has_lost_its_process(const struct binary *binary)
{
    unsigned long pid = strtoul(skip_prefix(skip_component(binary->path, "proc") ?: "", "/") ?: "", NULL, 10);

    return pid != 0 && kernel_sees_our_pids() && !task_exists((uint32_t)pid);
}

/* Whether the path is still resolved where it was at the start. Its process may have ended, or be hidden from us. */
static bool has_same_root(const struct options *options, const struct binary *binary)
{
    char root[PATH_MAX];
    struct stat now;

    find_root(options, binary->path, root);
    return !skip_process(binary->path) || (stat(root, &now) == 0 && is_same_file(&now, &binary->root_status));
}

bool binary_is_replaced(const struct options *options, const struct binary *binary)
{
    AUTO_CLOSE int fd = has_same_root(options, binary) ? open_path(options, binary->path, O_PATH) : -ESRCH;
    struct stat now;

    /* Look at the root again, in case the process ended in between. */
    if ((fd == -ENOENT || fd == -ENOTDIR) && has_same_root(options, binary))
        return true;
    /*
     * The path may have gone with its process, or be closed to us without privileges. The probe is on the file itself,
     * which a new container from the same image shares. Our open file's link count still shows a removal.
     */
    return fstat(fd >= 0 ? fd : binary->fd, &now) == 0 && (now.st_nlink == 0 || !is_same_file(&now, &binary->status) ||
                                                           now.st_mtim.tv_sec != binary->status.st_mtim.tv_sec ||
                                                           now.st_mtim.tv_nsec != binary->status.st_mtim.tv_nsec);
}
