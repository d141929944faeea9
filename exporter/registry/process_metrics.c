/* SPDX-License-Identifier: MIT */
#include "exporter/registry/process_metrics.h"

#include <dirent.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <time.h>

#include "exporter/base/clock.h"
#include "exporter/base/file.h"
#include "exporter/base/proc_stat.h"
#include "exporter/base/util.h"

static const struct metric cpu_time = {METRIC_COUNTER, "process_cpu_seconds_total", "User and system CPU time."};
static const struct metric open_fds = {METRIC_GAUGE, "process_open_fds", "Open file descriptors."};
static const struct metric max_fds = {METRIC_GAUGE, "process_max_fds", "The limit on open file descriptors."};
static const struct metric virtual_memory = {METRIC_GAUGE, "process_virtual_memory_bytes", "Virtual memory."};
static const struct metric max_memory = {METRIC_GAUGE, "process_virtual_memory_max_bytes",
                                         "The limit on virtual memory."};
static const struct metric resident_memory = {METRIC_GAUGE, "process_resident_memory_bytes", "Resident memory."};
static const struct metric start_time = {METRIC_GAUGE, "process_start_time_seconds",
                                         "When the process started, since the Unix epoch."};

static uint64_t read_clock_ns(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

/* Read once at the start. A time derived from the boot time would move whenever the clock is set, like a restart. */
static uint64_t started_at_ns;

static void __attribute__((constructor)) note_start(void)
{
    started_at_ns = read_clock_ns(CLOCK_REALTIME);
}

/* With that of the children that have ended, since they do some of the exporter's work. */
static uint64_t read_cpu_ns(void)
{
    struct rusage children;
    struct timeval sum;

    getrusage(RUSAGE_CHILDREN, &children);
    timeradd(&children.ru_utime, &children.ru_stime, &sum);
    return read_clock_ns(CLOCK_PROCESS_CPUTIME_ID) + (uint64_t)sum.tv_sec * NS_PER_SECOND +
           (uint64_t)sum.tv_usec * 1000;
}

static void add_open_fds(struct snapshot *snapshot)
{
    DIR *directory = opendir("/proc/self/fd");
    uint64_t n = 0;

    if (!directory)
        return;
    for (const struct dirent *entry; (entry = readdir(directory));)
        n += entry->d_name[0] != '.';
    closedir(directory);
    snapshot_add(snapshot, &open_fds, NULL, n - 1); /* not counting the descriptor of the directory itself */
}

void process_metrics_add(struct snapshot *snapshot)
{
    AUTO_BUF stat = {0};
    struct rlimit limit;

    snapshot_add(snapshot, &cpu_time, NULL, read_cpu_ns());
    snapshot_add(snapshot, &start_time, NULL, started_at_ns);
    add_open_fds(snapshot);
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        snapshot_add(snapshot, &max_fds, NULL, limit.rlim_cur);
    if (getrlimit(RLIMIT_AS, &limit) == 0)
        snapshot_add(snapshot, &max_memory, NULL, limit.rlim_cur);
    if (file_read(&stat, "/proc/self/stat") == 0) {
        snapshot_add(snapshot, &virtual_memory, NULL, proc_stat_number(stat.data, PROC_STAT_VSIZE));
        snapshot_add(snapshot, &resident_memory, NULL,
                     (uint64_t)(proc_stat_number(stat.data, PROC_STAT_RSS) * sysconf(_SC_PAGESIZE)));
    }
}
