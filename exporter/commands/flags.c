/* SPDX-License-Identifier: MIT */
#include "exporter/commands/flags.h"

#include <stddef.h>

#include "exporter/base/clock.h"
#include "exporter/commands/flag_values.h"
#include "exporter/http/listen.h"

#define HOUR_NS (3600 * NS_PER_SECOND)
#define PID_MAX (1 << 22)

#define INTO(kind, field) .store = flag_store_##kind, .offset = offsetof(struct options, field)

const struct flag flags[] = {
    {"web.listen-address", "ADDRESS", ":10435", "Where to serve. Port 0 takes a free one",
     INTO(address, listen_addresses), .max = LISTENERS_MAX, .repeatable = true},
    {"web.telemetry-path", "PATH", "/metrics", "The route of the metrics", INTO(route, telemetry_path)},
    {"web.config.file", "FILE", NULL, "TLS and basic authentication, in the format of Prometheus' own exporters",
     INTO(text, web_config)},
    {"web.systemd-socket", NULL, NULL, "Serve on the sockets that systemd passes", INTO(switch, systemd_socket)},
    {"web.enable-lifecycle", NULL, NULL, "Accept POST /-/pause and /-/resume", INTO(switch, lifecycle)},
    {"no-native-histograms", NULL, NULL, "Send classic buckets only, in protobuf too",
     INTO(switch, no_native_histograms)},
    {"collector.disable-defaults", NULL, NULL, "Run only the collectors that are asked for",
     INTO(switch, disable_default_collectors)},
    {"sched.max-threads", "N", NULL, "Size of the thread table (default: 32768, and more past 32 CPUs)",
     INTO(number, max_threads), .min = 1, .max = PID_MAX},
    {"cgroup.max", "N", "512", "How many cgroups get a name. 0 switches the per-cgroup work off",
     INTO(number, cgroup_max), .max = CGROUP_NAMES_MAX},
    {"cgroup.depth", "N", "2", "Where to cut a path that holds no service, container or user",
     INTO(number, cgroup_depth), .max = 16},
    {"cgroup.level", "container|pod", "container", "What gets a name in Kubernetes", INTO(choice, cgroup_level)},
    {"cgroup.buckets", "coarse|fine", "coarse", "Five classic buckets per cgroup, or every power of two",
     INTO(choice, cgroup_buckets)},
    {"cgroup.keep", "DURATION", "5m", "How long the series of a removed cgroup wait for its return",
     INTO(duration, cgroup_keep_ns), .min = NS_PER_SECOND, .max = 24 * HOUR_NS},
    {"cgroup.name", "GLOB", NULL, "Give each matching cgroup one name for itself and all below it",
     INTO(glob, cgroup_name_globs), .max = LIST_FLAG_MAX, .repeatable = true},
    {"cgroup.merge", "GLOB", NULL, "Count all matching cgroups under one name, the glob",
     INTO(glob, cgroup_merge_globs), .max = LIST_FLAG_MAX, .repeatable = true},
    {"cgroup.aliases", "FILE", NULL,
     "Lines of CONTAINER_ID_OR_PATH NAME, for the label alias. Read again when it changes", INTO(text, cgroup_aliases)},
    {"cgroup.hierarchy", "auto|v1|v2", "auto", "Which cgroup tree to name tasks by. v1 is the cpu controller's",
     INTO(choice, cgroup_hierarchy)},
    {"function", "[LABEL=]NAME|[LABEL=]PATH:SYMBOL", NULL, "Time a kernel or user function", INTO(target, functions),
     .max = LIST_FLAG_MAX, .repeatable = true},
    {"count", "[LABEL=]NAME|[LABEL=]GROUP/EVENT", NULL, "Count a kernel function or a tracepoint", INTO(target, counts),
     .max = LIST_FLAG_MAX, .repeatable = true},
    {"function.method", "auto|fentry|kprobe", "auto", "How to probe kernel functions", INTO(choice, function_method)},
    {"function.allow-exceptions", NULL, NULL,
     "Probe C++ and Rust files, though an exception through a probe aborts the program",
     INTO(switch, function_allow_exceptions)},
    {"function.max-threads", "N", "4096", "Size of the table of threads inside timed functions",
     INTO(number, function_max_threads), .min = 1, .max = 1 << 20},
    {"stacks.min-block", "DURATION", "1ms", "The shortest block that the stacks collector records",
     INTO(duration, stacks_min_block_ns), .max = HOUR_NS},
    {"stacks.user", NULL, NULL, "Put user frames in profiles", INTO(switch, stacks_user)},
    {"filter.pid", "LIST", NULL, "Measure only these processes", INTO(ids, filter_pids), .min = 1, .max = PID_MAX,
     .repeatable = true},
    {"filter.tid", "LIST", NULL, "Measure only these threads", INTO(ids, filter_tids), .min = 1, .max = PID_MAX,
     .repeatable = true},
    {"filter.cpu", "LIST", NULL, "Measure only on these CPUs, such as 0-3,8", INTO(ids, filter_cpus), .max = UINT16_MAX,
     .repeatable = true},
    {"filter.cgroup", "PATH", NULL, "Measure only in this cgroup and below it", INTO(cgroups, filter_cgroups),
     .max = LIST_FLAG_MAX, .repeatable = true},
    {"report", "DURATION", NULL, "Measure for so long, print histograms and culprits, and exit",
     INTO(duration, report_ns), .min = NS_PER_SECOND / 100, .max = 24 * HOUR_NS},
    {"report.by", "cgroup|pid|tid", "cgroup", "With pid or tid, also print the waits of each", INTO(choice, report_by)},
    {"report.count", "N", "1", "How many reports to print, one after the other", INTO(number, report_count), .min = 1,
     .max = UINT32_MAX},
    {"check", NULL, NULL, "Say what works on this kernel with these flags, and exit", INTO(switch, check)},
    {"bpf.stats", NULL, NULL, "Have the kernel count each BPF program's runs and time", INTO(switch, bpf_stats)},
    {"user", "NAME", "nobody", "Who to become after attaching, when started as root", INTO(text, user)},
    {"path.procfs", "DIR", "/proc", "Where the host's /proc is", INTO(directory, procfs)},
    {"path.sysfs", "DIR", "/sys", "Where the host's /sys is", INTO(directory, sysfs)},
    {"path.rootfs", "DIR", "/", "Where the host's / is", INTO(directory, rootfs)},
    {"log.level", "debug|info|warn|error", "info", "The least that is logged", INTO(choice, log_level)},
    {"log.format", "logfmt|json", "logfmt", "The format of the log", INTO(choice, log_format)},
    {"version", NULL, NULL, "Print the version and exit", INTO(switch, version)},
    {"help", NULL, NULL, "Print this and exit", INTO(switch, help)},
    {0},
};
