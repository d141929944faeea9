/* SPDX-License-Identifier: MIT */
#include "exporter/collectors/function/user_target.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>

#include "exporter/base/file.h"
#include "exporter/base/util.h"
#include "exporter/collectors/function/match.h"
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

static const char *const search_folders[] = {
    "/usr/local/lib",  ("/usr/lib/" MULTIARCH), ("/lib/" MULTIARCH), "/usr/lib64", "/lib64", "/usr/lib", "/lib",
    "/usr/local/sbin", "/usr/local/bin",        "/usr/sbin",         "/usr/bin",   "/sbin",  "/bin",
};

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* /proc/PID/root leads out of any root, so it is taken from --path.procfs. */
static int open_path(const struct options *options, const char *path, int flags)
{
    const char *in_proc = skip_prefix(path, "/proc/");
    char whole[PATH_MAX];

    if (!in_proc)
        return file_open_in_root(options->rootfs, path, flags);
    snprintf(whole, sizeof(whole), "%s/%s", options->procfs, in_proc);
    return file_open_in_root("/", whole, flags);
}

/* Opens target->path, if it is a program or a library for this machine. */
static int open_binary(const struct options *options, struct user_target *target)
{
    int fd = open_path(options, target->path, O_RDONLY | O_NONBLOCK);
    struct elf_file file = {0};

    if (fd < 0)
        return fd;

    bool native = fstat(fd, &target->status) == 0 && S_ISREG(target->status.st_mode) && elf_file_open(fd, &file) == 0 &&
                  file.header.e_machine == OWN_MACHINE && file.header.e_ident[EI_CLASS] == ELFCLASS64;
    elf_file_close(&file);
    if (!native) {
        close(fd);
        return -ENOEXEC;
    }
    target->fd = fd;
    return 0;
}

/* libc stands for libc.so.6, and bash for itself. */
static bool stands_for(const char *name, const char *file_name)
{
    const char *rest = skip_prefix(file_name, name);

    return rest &&
           (*rest == '\0' || streq(rest, ".so") || skip_prefix(rest, ".so.") || (*rest == '.' && strstr(name, ".so")));
}

static int search_folder(const struct options *options, const char *folder, const char *name, struct user_target *found,
                         struct error *error)
{
    int fd = open_path(options, folder, O_RDONLY | O_DIRECTORY), r = 0;
    DIR *entries = fd >= 0 ? fdopendir(fd) : NULL;

    if (!entries) {
        close_pointer(&fd);
        return 0;
    }
    for (const struct dirent *entry; r == 0 && (entry = readdir(entries));) {
        struct user_target other;

        snprintf(other.path, sizeof(other.path), "%s/%s", folder, entry->d_name);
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

static int find_file(const struct options *options, const char *name, struct user_target *target, struct error *error)
{
    int r = 0;

    if (!strchr(name, '/')) {
        for (size_t i = 0; r == 0 && i < ARRAY_SIZE(search_folders); i++)
            r = search_folder(options, search_folders[i], name, target, error);
        if (r == 0 && target->fd < 0)
            return error_set(error, -ENOENT, "no library or program %s in the usual folders; give its path", name);
        return r;
    }

    snprintf(target->path, sizeof(target->path), "%s", name);
    r = open_binary(options, target);
    if (r == -ENOEXEC)
        return error_set(error, r, "%s is not a 64-bit ELF program or library for this machine; give one that is",
                         name);
    if (r < 0)
        return error_set(error, r, "cannot open %s: %s; check the path, and --path.rootfs", name, strerror(-r));
    return 0;
}

static bool may_unwind(const struct elf_file *file)
{
    static const char *const symbols[] = {"__gxx_personality_v0", "__cxa_throw", "rust_eh_personality"};
    /* What is left of a runtime that was linked in and stripped. */
    static const char *const messages[] = {"terminate called", "terminating due to", "RUST_BACKTRACE"};

    for (size_t i = 0; i < ARRAY_SIZE(symbols); i++)
        if (elf_file_mentions(file, symbols[i]))
            return true;
    for (size_t i = 0; i < ARRAY_SIZE(messages); i++)
        if (elf_file_has_section(file, ".gcc_except_table") && elf_file_section_holds(file, ".rodata", messages[i]))
            return true;
    return false;
}

/* A return probe swaps the return address on the stack for one of the kernel's, which no runtime can walk past. */
static int check_runtime(const struct options *options, const struct elf_file *file, const char *path,
                         struct error *error)
{
    if (elf_file_has_section(file, ".go.buildinfo") || elf_file_has_section(file, ".gopclntab") ||
        elf_file_has_section(file, ".note.go.buildid"))
        return error_set(
            error, -EPERM,
            "%.400s is a Go binary, and a return probe would crash it when its stack moves; use Go's own profiler",
            path);
    if (!options->function_allow_exceptions && may_unwind(file))
        return error_set(error, -EPERM,
                         "%.400s uses C++ exceptions or Rust panics, and one that passes through a probed function "
                         "aborts the program; if none can, add --function.allow-exceptions",
                         path);
    return 0;
}

struct symbol_search {
    struct match match;
    const char *version; /* NULL for the one that programs link against today */
};

static void offer_function(void *context, const struct elf_function *function)
{
    struct symbol_search *search = context;

    if (search->version ? !function->version || !streq(function->version, search->version) : function->is_old_version)
        return;

    struct candidate *candidate = match_offer(&search->match, function->name, function->offset);
    if (candidate) {
        candidate->is_ifunc = function->is_ifunc;
        candidate->is_entry = function->is_entry;
    }
    if (match_is_unknown(&search->match))
        suggestions_offer(&search->match.nearest, function->name);
}

static bool handles_its_return_address(const char *name)
{
    static const char *const parts[] = {"setjmp", "getcontext", "swapcontext", "__restore_rt", "_dl_runtime_"};

    for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
        if (strstr(name, parts[i]))
            return true;
    return false;
}

static int find_symbol(const struct elf_file *file, const char *symbol, struct user_target *target, struct error *error)
{
    char name[MATCH_NAME_LEN], where[512];
    const char *version = strrchr(symbol, '@');
    struct symbol_search search = {.match.nearest.typed = name, .version = version ? version + 1 : NULL};
    struct candidate chosen;

    snprintf(name, sizeof(name), "%.*s", (int)strcspn(symbol, "@"), symbol);
    snprintf(where, sizeof(where), "%.400s%s%.80s", target->path, version ? " at version " : "",
             version ? version + 1 : "");
    elf_file_visit(file, offer_function, &search);
    int r = match_choose(&search.match, where, &chosen, error);
    if (r < 0)
        return r;
    if (chosen.is_ifunc)
        return error_set(error, -EINVAL,
                         "%.200s is an IFUNC, which only picks the real code when a program loads; probe that code by "
                         "its own name, or a caller",
                         name);
    if (chosen.is_entry)
        return error_set(error, -EINVAL,
                         "%.200s is jumped to, and a return probe would corrupt its arguments; probe main", name);
    if (handles_its_return_address(name))
        return error_set(
            error, -EINVAL,
            "%.200s keeps or lacks a return address, so a return probe would crash the program; probe a caller", name);
    target->offset = chosen.place;
    return 0;
}

int user_target_find(const struct options *options, const struct target_spec *spec, struct user_target *ret,
                     struct error *error)
{
    struct user_target target = {.fd = -1};
    struct elf_file file = {0};
    int r = find_file(options, spec->scope, &target, error);

    if (r == 0 && elf_file_open(target.fd, &file) < 0)
        r = error_set(error, -ENOEXEC, "%s changed while it was being read; try again", spec->scope);
    if (r == 0)
        r = check_runtime(options, &file, target.path, error);
    if (r == 0)
        r = find_symbol(&file, spec->name, &target, error);
    elf_file_close(&file);
    if (r < 0)
        close_pointer(&target.fd);
    else
        *ret = target;
    return r;
}

bool user_target_is_replaced(const struct options *options, const struct user_target *target)
{
    AUTO_CLOSE int fd = open_path(options, target->path, O_PATH);
    struct stat now;

    if (fd == -ENOENT || fd == -ENOTDIR)
        return true;
    /* With privileges gone, its folder may be closed to us. The open file still tells whether it has a name. */
    return fstat(fd >= 0 ? fd : target->fd, &now) == 0 && (now.st_nlink == 0 || !is_same_file(&now, &target->status) ||
                                                           now.st_mtim.tv_sec != target->status.st_mtim.tv_sec ||
                                                           now.st_mtim.tv_nsec != target->status.st_mtim.tv_nsec);
}
