/* SPDX-License-Identifier: MIT */
#include "exporter/collectors/function/binary.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>

#include "exporter/base/file.h"
#include "exporter/base/task.h"
#include "exporter/base/util.h"
#include "exporter/loader/kernel.h"
#include "exporter/symbols/elf_file.h"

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

/* A path such as /proc/PID/root/... must be able to leave --path.rootfs, so it is opened below --path.procfs. */
static int open_path(const struct options *options, const char *path, int flags)
{
    const char *in_proc = skip_prefix(path, "/proc/");
    char whole[PATH_MAX];

    if (!in_proc)
        return file_open_in_root(options->rootfs, path, flags);
    snprintf(whole, sizeof(whole), "%s/%s", options->procfs, in_proc);
    return file_open_in_root("/", whole, flags);
}

/* Opens binary->path, if it is a program or a library for this machine. */
static int open_binary(const struct options *options, struct binary *binary)
{
    int fd = open_path(options, binary->path, O_RDONLY | O_NONBLOCK);
    struct elf_file file = {0};

    if (fd < 0)
        return fd;

    bool native = fstat(fd, &binary->status) == 0 && S_ISREG(binary->status.st_mode) && elf_file_open(fd, &file) == 0 &&
                  file.header.e_machine == OWN_MACHINE && file.header.e_ident[EI_CLASS] == ELFCLASS64;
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
    char path[32];

    snprintf(path, sizeof(path), "/proc/self/fd/%d", binary->fd);
    int fd = open(path, O_PATH | O_CLOEXEC);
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
    int r = 0;

    if (!strchr(name, '/')) {
        for (size_t i = 0; r == 0 && i < ARRAY_SIZE(search_directories); i++)
            r = search_directory(options, search_directories[i], name, binary, error);
        if (r == 0 && binary->fd < 0)
            return error_set(error, -ENOENT, "no library or program %s in the usual folders; give its path", name);
        return r;
    }

    snprintf(binary->path, sizeof(binary->path), "%s", name);
    r = open_binary(options, binary);
    if (r == -ENOEXEC)
        return error_set(error, r, "%s is not a 64-bit ELF program or library for this machine; give one that is",
                         name);
    if (r < 0)
        return error_set(error, r, "cannot open %s: %s; check the path, and --path.rootfs", name, strerror(-r));
    return 0;
}

/* With hidepid=2, /proc has no directory for another user's process. */
static bool is_in_hidden_process(const struct options *options, const char *path)
{
    unsigned long pid = strtoul(skip_prefix(path, "/proc/") ?: "", NULL, 10);
    char directory[PATH_MAX];

    snprintf(directory, sizeof(directory), "%s/%lu", options->procfs, pid);
    return pid != 0 && kernel_sees_our_pids() && task_exists((uint32_t)pid) && access(directory, F_OK) < 0;
}

bool binary_is_replaced(const struct options *options, const struct binary *binary)
{
    AUTO_CLOSE int fd = open_path(options, binary->path, O_PATH);
    struct stat now;

    if ((fd == -ENOENT || fd == -ENOTDIR) && !is_in_hidden_process(options, binary->path))
        return true;
    /* After privileges are dropped, the path may be closed to us. Our open file's link count still shows a removal. */
    return fstat(fd >= 0 ? fd : binary->fd, &now) == 0 && (now.st_nlink == 0 || !is_same_file(&now, &binary->status) ||
                                                           now.st_mtim.tv_sec != binary->status.st_mtim.tv_sec ||
                                                           now.st_mtim.tv_nsec != binary->status.st_mtim.tv_nsec);
}
