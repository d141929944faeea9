/* SPDX-License-Identifier: MIT */
#include "exporter/symbols/processes.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "exporter/base/file.h"
#include "exporter/base/proc_stat.h"
#include "exporter/base/util.h"
#include "exporter/symbols/perf_map.h"
#include "exporter/symbols/regular_file.h"

#define MAPPINGS_MAX 200000

struct reading {
    uint32_t first, n; /* of its mappings */
    uint16_t next;     /* the same process's next reading, if that was of the same program; or 0 */
};

/* Reads a number and the one character that must follow it. */
static bool take_number(const char **at, int base, char separator, uint64_t *ret)
{
    char *end;

    *ret = strtoull(*at, &end, base);
    if (end == *at || *end != separator)
        return false;
    *at = end + 1;
    return true;
}

/* START-END rwxp OFFSET MAJOR:MINOR INODE   PATH */
bool maps_line_parse(const char *line, struct maps_line *ret)
{
    uint64_t major, minor;

    if (!take_number(&line, 16, '-', &ret->start) || !take_number(&line, 16, ' ', &ret->end) || strnlen(line, 5) < 5 ||
        line[2] != 'x')
        return false;
    line += 5;
    if (!take_number(&line, 16, ' ', &ret->offset) || !take_number(&line, 16, ':', &major) ||
        !take_number(&line, 16, ' ', &minor) || !take_number(&line, 10, ' ', &ret->inode))
        return false;
    ret->major = (unsigned)major;
    ret->minor = (unsigned)minor;
    ret->path = line + strspn(line, " ");
    return true;
}

static int reopen_if_same(int path_fd, uint64_t inode)
{
    struct stat status = {0};
    int fd = regular_file_reopen(path_fd, &status);

    if (inode == 0 || status.st_ino == inode)
        return fd;
    close_pointer(&fd);
    return -1;
}

static int open_if_same(const char *path, uint64_t inode)
{
    return reopen_if_same(open(path, O_PATH | O_CLOEXEC), inode);
}

/* The vDSO is in no file, but every 64-bit process has the same one as the exporter. */
static int open_vdso(const struct maps_line *line)
{
    const void *own = (const void *)getauxval(AT_SYSINFO_EHDR); /* NOLINT(performance-no-int-to-ptr): its only form */
    int fd = own && line->start > UINT32_MAX ? memfd_create("vdso", MFD_CLOEXEC) : -1;

    if (fd < 0 || write(fd, own, line->end - line->start) > 0)
        return fd;
    close(fd);
    return -1;
}

/* Runtimes keep their code in anonymous memory, which may be named, or shared so that they can write to it elsewhere.
 */
static bool is_compiled_at_run_time(const struct maps_line *line)
{
    return line->path[0] == '\0' || skip_prefix(line->path, "[anon") ||
           skip_prefix(line->path, "/memfd:doublemapper") || skip_prefix(line->path, "/dev/zero") ||
           streq(line->path, "[heap]");
}

/*
 * map_files leads to the mapped file even if it was replaced, but needs CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE.
 * Without those, try the path below the process's root, and then its executable.
 */
static int open_mapped(const char *procfs, uint32_t pid, const struct maps_line *line)
{
    char path[2 * PATH_MAX];

    if (streq(line->path, "[vdso]"))
        return open_vdso(line);
    if (is_compiled_at_run_time(line))
        return reopen_if_same(perf_map_find(procfs, pid), 0);
    snprintf(path, sizeof(path), "%s/%u/map_files/%" PRIx64 "-%" PRIx64, procfs, pid, line->start, line->end);
    int fd = open_if_same(path, 0);
    if (fd >= 0 || line->inode == 0)
        return fd;
    snprintf(path, sizeof(path), "%s/%u/root%s", procfs, pid, line->path);
    fd = open_if_same(path, line->inode);
    snprintf(path, sizeof(path), "%s/%u/exe", procfs, pid);
    return fd >= 0 ? fd : open_if_same(path, line->inode);
}

static struct mapped_file *find_file(struct processes *processes, uint32_t pid, const struct maps_line *line)
{
    const char *name = strrchr(line->path, '/') ? strrchr(line->path, '/') + 1 : line->path;
    int name_len = (int)(strlen(name) - (has_suffix(name, " (deleted)") ? strlen(" (deleted)") : 0));
    struct mapped_file wanted = {line->major, line->minor, line->inode, -1}, *file = processes->files;

    snprintf(wanted.name, sizeof(wanted.name), "%.*s", name_len, name);
    if (is_compiled_at_run_time(line))
        wanted = (struct mapped_file){.inode = pid, .fd = -1, .is_perf_map = true};
    while (file < processes->files + processes->n_files &&
           (file->inode != wanted.inode || file->major != wanted.major || file->minor != wanted.minor ||
            !streq(file->name, wanted.name)))
        file++;
    if (file == processes->files + MAPPED_FILES_MAX)
        return NULL;
    if (file == processes->files + processes->n_files)
        processes->files[processes->n_files++] = wanted;
    file->pid = pid;
    file->path = file->path ?: strndup(line->path, PATH_MAX);
    /* Try again if an earlier attempt failed, since that process may just have exited. */
    if (file->fd < 0)
        file->fd = open_mapped(processes->procfs, pid, line);
    return file;
}

struct process *processes_get(struct processes *processes, uint32_t pid)
{
    struct process *process = processes->processes;

    while (process < processes->processes + processes->n_processes && process->pid != pid)
        process++;
    if (process == processes->processes + PROCESSES_MAX) {
        processes->unlisted++;
        return NULL;
    }
    processes->n_processes += process == processes->processes + processes->n_processes;
    process->pid = pid;
    return process;
}

static void read_image(const char *procfs, struct process *process)
{
    AUTO_BUF text = {0};

    if (file_read(&text, "%s/%u/stat", procfs, process->pid) < 0)
        return;
    process->start_code = proc_stat_number(text.data, PROC_STAT_START_CODE);
    process->end_code = proc_stat_number(text.data, PROC_STAT_END_CODE);
    process->start_stack = proc_stat_number(text.data, PROC_STAT_START_STACK);
}

static void read_mappings(struct processes *processes, uint32_t pid, struct buf *ret)
{
    AUTO_BUF text = {0};
    struct maps_line line;
    char *rest;

    if (file_read(&text, "%s/%u/maps", processes->procfs, pid) < 0)
        return;
    for (char *one = strtok_r(text.data, "\n", &rest); one; one = strtok_r(NULL, "\n", &rest)) {
        if (!maps_line_parse(one, &line) || streq(line.path, "[vsyscall]"))
            continue;

        struct mapped_code mapping = {line.start, line.end, line.offset, find_file(processes, pid, &line)};
        if (!mapping.file) {
            processes->unlisted++;
            continue;
        }
        if (mapping.file->is_perf_map)
            mapping.offset = mapping.start;
        buf_put(ret, &mapping, sizeof(mapping));
    }
}

static struct reading *reading_at(const struct processes *processes, uint16_t number)
{
    return number > 0 && number <= processes->readings.len / sizeof(struct reading)
               ? (struct reading *)processes->readings.data + number - 1
               : NULL;
}

const struct mapped_code *processes_mappings(const struct processes *processes, uint16_t reading, size_t *ret_n)
{
    const struct reading *found = reading_at(processes, reading);

    *ret_n = found ? found->n : 0;
    return found ? (const struct mapped_code *)processes->mappings.data + found->first : NULL;
}

bool processes_read(struct processes *processes, struct process *process)
{
    struct process now = *process;
    size_t n_before, n_readings = processes->readings.len / sizeof(struct reading);
    const struct mapped_code *before = processes_mappings(processes, process->reading, &n_before);
    AUTO_BUF list = {0};

    read_image(processes->procfs, &now);
    read_mappings(processes, process->pid, &list);

    struct reading reading = {(uint32_t)(processes->mappings.len / sizeof(*before)),
                              (uint32_t)(list.len / sizeof(*before))};
    bool is_same_program = before && now.start_stack == process->start_stack && now.end_code == process->end_code;
    if (reading.n == 0 || (is_same_program && reading.n == n_before && memcmp(list.data, before, list.len) == 0))
        return false;
    if (reading.first + reading.n > MAPPINGS_MAX || n_readings == UINT16_MAX ||
        !buf_reserve(&processes->mappings, list.len) || !buf_reserve(&processes->readings, sizeof(reading))) {
        processes->unlisted += reading.n;
        return false;
    }
    buf_put(&processes->mappings, list.data, list.len);
    buf_put(&processes->readings, &reading, sizeof(reading));
    now.reading = (uint16_t)(n_readings + 1);
    if (is_same_program)
        reading_at(processes, process->reading)->next = now.reading;
    *process = now;
    return true;
}

static struct place find_in(const struct processes *processes, uint16_t reading, uint64_t address)
{
    size_t n;
    const struct mapped_code *mappings = processes_mappings(processes, reading, &n);

    for (size_t i = 0; i < n; i++)
        if (address >= mappings[i].start && address < mappings[i].end)
            return (struct place){mappings[i].file, address - mappings[i].start + mappings[i].offset};
    return (struct place){0};
}

static uint16_t latest_reading(const struct processes *processes, uint32_t pid)
{
    for (const struct process *one = processes->processes; one < processes->processes + processes->n_processes; one++)
        if (one->pid == pid)
            return one->reading;
    return 0;
}

/* The probe cannot tell when one library takes the place of another. Then neither is named. */
struct place processes_find(const struct processes *processes, uint32_t pid, uint16_t reading, uint64_t address)
{
    const struct reading *own = reading_at(processes, reading);
    struct place then = find_in(processes, reading, address), later = find_in(processes, own ? own->next : 0, address);

    if (then.file)
        return later.file && later.file != then.file ? (struct place){0} : then;
    if (!later.file)
        later = find_in(processes, latest_reading(processes, pid), address);
    later.is_late = later.file && !later.file->is_perf_map;
    return later;
}

void processes_resolve(const struct processes *processes, struct mapped_file *file)
{
    char root[PATH_MAX];

    snprintf(root, sizeof(root), "%s/%u/root", processes->procfs, file->pid);
    if (file->is_perf_map)
        resolver_read_perf_map(&file->resolver, file->fd);
    else
        resolver_read_elf(&file->resolver, file->fd, &(struct file_origin){root, file->path, processes->rootfs});
}

void processes_free(struct processes *processes)
{
    for (size_t i = 0; i < processes->n_files; i++) {
        close_pointer(&processes->files[i].fd);
        free(processes->files[i].path);
        resolver_free(&processes->files[i].resolver);
    }
    buf_free(&processes->readings);
    buf_free(&processes->mappings);
    processes->n_files = processes->n_processes = 0;
}
