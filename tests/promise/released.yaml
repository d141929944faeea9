# What the releases offer, and so what must keep working. The latest one recorded is 0.1.0 (commit ba46e7c).
# Entries are added, and never changed or removed.
#
# To record a release, run `SCHED_EXPORTER_RELEASE=1 scripts/test tests/promise`. It then also fails on each flag,
# metric, label, label value, bound, /stalls field, rule, dashboard and chart value that is not listed here, and names
# it. Add those. It cannot discover a route, a query parameter, an exit status, or a metric that needs a new flag: add
# these from CHANGELOG.md, and give the flag to the fixture `everything` in test_live.py.

# `accepts` has sample values, with the limits of a range. `beside` has other flags that this one needs.
flags:
  --web.listen-address: {default: ":10435", accepts: [":10435", 127.0.0.1:0, "[::1]:10435"], repeatable: yes}
  --web.telemetry-path: {default: /metrics, accepts: [/other]}
  --web.config.file: {accepts: [web.yml]}
  --web.systemd-socket: {}
  --web.enable-lifecycle: {}
  --no-native-histograms: {}
  --collector.disable-defaults: {}
  --sched.max-threads: {default: 32768, accepts: [1, 4194304]}
  --cgroup.max: {default: 512, accepts: [0, 12000]}
  --cgroup.depth: {default: 2, accepts: [0, 16]}
  --cgroup.level: {default: container, choices: [container, pod]}
  --cgroup.buckets: {default: coarse, choices: [coarse, fine]}
  --cgroup.keep: {default: 5m, accepts: [1s, 1.5s, 5m, 24h]}
  --function: {accepts: [vfs_read, a=vfs_write, /bin/sh:main, b=/bin/sh:exit], repeatable: yes}
  --count: {accepts: [vfs_read, a=vfs_write, sched/sched_switch, b=sched/sched_wakeup], repeatable: yes}
  --function.method: {default: auto, choices: [auto, fentry, kprobe]}
  --function.allow-exceptions: {}
  --function.max-threads: {default: 4096, accepts: [1, 1048576]}
  --stacks.min-block: {default: 1ms, accepts: [0s, 250us, 1ms, 1h]}
  --stacks.user: {beside: [--collector.stacks]}
  --filter.pid: {accepts: [1, "2-3,8"], repeatable: yes}
  --filter.tid: {accepts: [1, "2-3,8"], repeatable: yes}
  --filter.cpu: {accepts: [0, "1-3,8"], repeatable: yes}
  --filter.cgroup: {accepts: [/a, "/system.slice,/user.slice"], repeatable: yes}
  --report: {accepts: [10ms, 24h]}
  --report.by: {default: cgroup, choices: [cgroup, pid, tid], beside: [--report=5s]}
  --report.count: {default: 1, accepts: [1, 4294967295], beside: [--report=5s]}
  --check: {}
  --bpf.stats: {}
  --user: {default: nobody, accepts: [nobody, 65534]}
  --path.procfs: {default: /proc, accepts: [/proc]}
  --path.sysfs: {default: /sys, accepts: [/sys]}
  --path.rootfs: {default: /, accepts: [/]}
  --log.level: {default: info, choices: [debug, info, warn, error]}
  --log.format: {default: logfmt, choices: [logfmt, json]}
  --version: {}
  --help: {}
short_flags: {-h: --help}

# Each has --collector.NAME and --no-collector.NAME. This is its default, on a kernel with sched_ext.
collectors: {sched: on, softirq: on, hardirq: off, ipi: off, function: off, stacks: off, sched_ext: on}

exit_statuses: {help: 0, version: 0, passed_check: 0, report: 0, SIGTERM: 0, SIGINT: 0, failed_check: 1,
    failed_start: 1, bad_flag: 2, bad_file: 2}

# Each method and each query gets status 200 and `type`. The queries in `other_types` get another type.
routes:
  /: {methods: [GET, HEAD], type: text/html}
  /metrics: {methods: [GET, HEAD], type: text/plain, queries: ["", "collect[]=sched", "exclude[]=sched"]}
  /stalls: {methods: [GET, HEAD], type: application/json}
  /-/healthy: {methods: [GET, HEAD], type: text/plain}
  /-/ready: {methods: [GET, HEAD], type: text/plain}
  /-/pause: {methods: [POST, PUT], type: text/plain}
  /-/resume: {methods: [POST, PUT], type: text/plain}
  /debug/pprof/offcpu:
    methods: [GET, HEAD]
    type: application/octet-stream
    queries:
      - seconds=0.01
      - seconds=0.01&format=pprof&sample=0.5&pid={pid}
      - seconds=0.01&cgroup={cgroup}&min_block=250us
    other_types: {"seconds=0.01&format=folded": text/plain}
  /debug/pprof/switches:
    methods: [GET, HEAD]
    type: application/octet-stream
    queries:
      - seconds=0.01
      - seconds=0.01&format=pprof&sample=0.5&pid={pid}
      - seconds=0.01&cgroup={cgroup}
    other_types: {"seconds=0.01&format=folded": text/plain}

metrics_formats:
  - text/plain; version=0.0.4; charset=utf-8
  - application/openmetrics-text; version=1.0.0; charset=utf-8
  - application/vnd.google.protobuf; proto=io.prometheus.client.MetricFamily; encoding=delimited

stalls:
  lists: [ongoing, recent]
  entry: {wait_seconds: number, seconds_ago: number, cpu: number, task: object, ran: object}
  # The fields of both `task` and `ran`.
  task: {comm: string, pid: number, tid: number, cgroup: string, policy: string}
  task_by_policy: {other: {nice: number}, fifo: {rt_priority: number}}

# `le` is spelt as in the text format. cgroup_fine replaces cgroup under --cgroup.buckets=fine.
histograms:
  host:
    native_schema: 2
    le: [9.5367431640625e-07, 1.9073486328125e-06, 3.814697265625e-06, 7.62939453125e-06, 1.52587890625e-05,
        3.0517578125e-05, 6.103515625e-05, 0.0001220703125, 0.000244140625, 0.00048828125, 0.0009765625, 0.001953125,
        0.00390625, 0.0078125, 0.015625, 0.03125, 0.0625, 0.125, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 32.0, +Inf]
  cgroup:
    native_schema: 0
    le: [0.0001220703125, 0.0009765625, 0.0078125, 0.0625, 0.5, +Inf]
  cgroup_fine:
    native_schema: 0
    le: [9.5367431640625e-07, 1.9073486328125e-06, 3.814697265625e-06, 7.62939453125e-06, 1.52587890625e-05,
        3.0517578125e-05, 6.103515625e-05, 0.0001220703125, 0.000244140625, 0.00048828125, 0.0009765625, 0.001953125,
        0.00390625, 0.0078125, 0.015625, 0.03125, 0.0625, 0.125, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 32.0, +Inf]

# `labels` are those whose values vary, and `values` has the fixed values. A label in both has some of each.
metrics:
  process_cpu_seconds_total: {type: counter}
  process_max_fds: {type: gauge}
  process_open_fds: {type: gauge}
  process_resident_memory_bytes: {type: gauge}
  process_start_time_seconds: {type: gauge}
  process_virtual_memory_bytes: {type: gauge}
  process_virtual_memory_max_bytes: {type: gauge}
  sched_blocked_seconds_total:
    type: counter
    labels: [site]
    values:
      site: [rest]
  sched_cgroup_blocked_seconds_total:
    type: counter
    labels: [cgroup, container, namespace, pod]
    values:
      state: [iowait, uninterruptible]
  sched_cgroup_info: {type: gauge, labels: [cgroup, container, container_id, namespace, path, pod, pod_uid, qos, unit]}
  sched_cgroup_oncpu_seconds_total: {type: counter, labels: [cgroup, container, namespace, pod]}
  sched_cgroup_runqueue_wait_seconds: {type: histogram, layout: cgroup, labels: [cgroup, container, namespace, pod]}
  sched_cgroup_throttled_seconds_total: {type: counter, labels: [cgroup, container, namespace, pod]}
  sched_cgroup_wait_cause_seconds_total:
    type: counter
    labels: [cgroup, container, namespace, pod]
    values:
      cause: [unknown, idle, kernel, neighbor, self, low_priority]
  sched_cgroup_wait_culprit_seconds_total:
    type: counter
    labels: [cgroup, container, culprit, culprit_namespace, namespace, pod]
    values:
      culprit: [rest]
  sched_context_switches_total: {type: counter}
  sched_cpu_runqueue_wait_seconds_total: {type: counter, labels: [cpu]}
  sched_cpu_softirq_seconds_total: {type: counter, labels: [cpu]}
  sched_exporter_bpf_run_seconds_total:
    type: counter
    values:
      program: [sched_switch, sched_wakeup, sched_wakeup_new, sched_migrate, cgroup_made, cgroup_removed, sched_sight,
          softirq_entry, softirq_exit, hardirq_entry, hardirq_exit, on_fentry, on_fexit, on_hit, on_kprobe,
          on_kretprobe, on_uprobe, on_uretprobe, function_exit, function_exec, function_free, profile_switch]
  sched_exporter_bpf_runs_total:
    type: counter
    values:
      program: [sched_switch, sched_wakeup, sched_wakeup_new, sched_migrate, cgroup_made, cgroup_removed, sched_sight,
          softirq_entry, softirq_exit, hardirq_entry, hardirq_exit, on_fentry, on_fexit, on_hit, on_kprobe,
          on_kretprobe, on_uprobe, on_uretprobe, function_exit, function_exec, function_free, profile_switch]
  sched_exporter_build_info: {type: gauge, labels: [libbpf, revision, version]}
  sched_exporter_collector_duration_seconds:
    type: gauge
    values:
      collector: [sched, softirq, hardirq, function, stacks, sched_ext]
  sched_exporter_collector_success:
    type: gauge
    values:
      collector: [sched, softirq, hardirq, function, stacks, sched_ext]
  sched_exporter_dropped_total:
    type: counter
    values:
      collector: [sched, softirq, hardirq, function, stacks]
      reason: [cgroup_table_full, task_scan_failed, clock_backwards, thread_table_full, unpaired, recursion, lost_entry,
          lost_return, too_deep, stack_lost_at_end, mapping_table_full, stack_lost]
  sched_exporter_map_capacity:
    type: gauge
    values:
      map: [cgroup_names, cgroups, culprits, threads, irq_names, irq_handlers, function_threads, sites]
  sched_exporter_map_entries:
    type: gauge
    values:
      map: [cgroup_names, cgroups, culprits, threads, irq_names, irq_handlers, function_threads, sites]
  sched_exporter_paused: {type: gauge}
  sched_exporter_probe_attached:
    type: gauge
    labels: [probe]
    values:
      method: [tp_btf, iterator, uprobe, tracepoint]
      probe: [sched_switch, sched_wakeup, sched_wakeup_new, sched_migrate, cgroup_made, cgroup_removed, sched_sight,
          softirq_entry, softirq_exit, hardirq_entry, hardirq_exit, function_exit, function_exec, function_free]
  sched_ext_enabled: {type: gauge}
  sched_ext_info: {type: gauge, labels: [scheduler]}
  sched_ext_loads_total: {type: counter}
  sched_function_duration_seconds: {type: histogram, layout: host, labels: [probe]}
  sched_function_oldest_call_seconds: {type: gauge, labels: [probe]}
  sched_hardirq_duration_seconds:
    type: histogram
    layout: host
    labels: [irq]
    values:
      irq: [other]
  sched_offcpu_seconds:
    type: histogram
    layout: host
    values:
      state: [runnable, sleep, iowait, uninterruptible, parked, stopped]
  sched_oncpu_seconds:
    type: histogram
    layout: host
    values:
      end: [blocked, preempted]
  sched_probe_hits_total: {type: counter, labels: [probe]}
  sched_runqueue_longest_wait_seconds: {type: gauge}
  sched_runqueue_oldest_wait_seconds: {type: gauge}
  sched_runqueue_wait_seconds:
    type: histogram
    layout: host
    values:
      kind: [wakeup, preempted]
      priority: [realtime, normal, low]
  sched_softirq_duration_seconds:
    type: histogram
    layout: host
    values:
      vector: [hi, timer, net_tx, net_rx, block, irq_poll, tasklet, sched, hrtimer, rcu]
  sched_softirqs_total:
    type: counter
    values:
      vector: [hi, timer, net_tx, net_rx, block, irq_poll, tasklet, sched, hrtimer, rcu]
  sched_throttled_seconds: {type: histogram, layout: host}

# What test_guest.py provokes, since not every machine can show it.
metrics_in_guest:
  sched_cgroup_runqueue_oldest_wait_seconds: {type: gauge, labels: [cgroup, container, namespace, pod]}
  sched_ipis_total: {type: counter, labels: [cpu]}
  sched_exporter_collector_success:
    type: gauge
    values:
      collector: [ipi]
  sched_exporter_probe_attached:
    type: gauge
    labels: [probe]
    values:
      probe: [ipi_send_cpu, ipi_send_cpumask]

# Further values of `method`. Only the slow suite checks them here, as they take long to attach under emulation.
kernel_function_methods: [fentry, kprobe]

rules:
  sched_exporter.yml:
    record:
      - instance:sched_exporter:up
      - sched:node_latency:share
      - sched:node_latency:floor
      - sched:neighbor:share
      - sched:neighbor:floor
      - sched:throttled:share
      - sched:throttled:floor
      - sched:softirq:share
      - sched:starved:seconds
      - sched:hung:seconds
      - sched:dropped:share
      - sched:dropped:floor
      - instance:sched_wakeups:rate5m
      - instance:sched_wakeups_over_8ms:ratio_rate5m
      - cgroup:sched_neighbor_wait_seconds:rate5m
      - cgroup:sched_throttled_seconds:rate5m
      - cgroup:sched_runnable_seconds:rate5m
      - collector:sched_exporter_dropped:rate5m
      - collector:sched_exporter_events:rate5m
    alert:
      - SchedNodeLatencyHigh
      - SchedServiceDelayedByNeighbor
      - SchedServiceThrottled
      - SchedTaskStarved
      - SchedSoftirqStorm
      - SchedFunctionHung
      - SchedExporterDown
      - SchedExporterAbsent
      - SchedCollectorDown
      - SchedSamplesDropped
  sched_exporter_slo.yml:
    record:
      - sched:slo:objective
      - sched:slo:floor
      - instance:sched_slo_wakeups:rate5m
      - instance:sched_slo_misses:rate5m
      - instance:sched_slo_burn:rate5m
      - instance:sched_slo_burn:rate30m
      - instance:sched_slo_burn:rate1h
      - instance:sched_slo_burn:rate6h
      - instance:sched_slo_burn:rate3d
    alert:
      - SchedLatencyBudgetFastBurn
      - SchedLatencyBudgetSlowBurn

dashboards:
  exporter.json: sched-exporter-exporter
  fleet.json: sched-exporter-fleet
  functions.json: sched-exporter-functions
  node.json: sched-exporter-node
  service.json: sched-exporter-service

chart_values:
  - image.repository
  - image.tag
  - image.pullPolicy
  - imagePullSecrets
  - port
  - extraArgs
  - extraCapabilities
  - extraVolumes
  - extraVolumeMounts
  - webConfigSecret
  - securityContext.runAsUser
  - securityContext.privileged
  - securityContext.allowPrivilegeEscalation
  - securityContext.readOnlyRootFilesystem
  - securityContext.capabilities.drop
  - securityContext.capabilities.add
  - securityContext.seccompProfile.type
  - resources.requests.cpu
  - resources.requests.memory
  - resources.limits.memory
  - nodeSelector.kubernetes.io/os
  - tolerations
  - affinity
  - priorityClassName
  - podAnnotations
  - podMonitor.enabled
  - podMonitor.labels
  - podMonitor.endpoint.interval
  - prometheusRule.enabled
  - prometheusRule.labels
  - prometheusRule.slo
  - dashboards.enabled
  - dashboards.labels.grafana_dashboard
  - dashboards.annotations
