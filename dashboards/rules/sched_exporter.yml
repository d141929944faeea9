# Alerts and recording rules for sched_exporter. docs/alerts.md has a runbook for each alert.
groups:
  # Everything that a site may want to change is in this group.
  - name: sched_exporter.settings
    rules:
      # The scrape job. No other rule names it.
      - record: instance:sched_exporter:up
        expr: up{job=~".*sched[-_]exporter.*"}

      # An alert with a share and a floor fires only above both. The floor keeps nearly idle systems quiet.
      # The share of wakeups that wait longer than 8 ms. The floor is in wakeups per second.
      - {record: "sched:node_latency:share", expr: vector(0.05)}
      - {record: "sched:node_latency:floor", expr: vector(100)}

      # The share of its runnable time that a cgroup loses. The floor is in thread-seconds lost per second.
      - {record: "sched:neighbor:share", expr: vector(0.25)}
      - {record: "sched:neighbor:floor", expr: vector(0.05)}
      - {record: "sched:kernel:share", expr: vector(0.25)}
      - {record: "sched:kernel:floor", expr: vector(0.05)}
      - {record: "sched:interrupt:share", expr: vector(0.25)}
      - {record: "sched:interrupt:floor", expr: vector(0.05)}
      - {record: "sched:steal:share", expr: vector(0.1)}
      - {record: "sched:steal:floor", expr: vector(0.05)}
      - {record: "sched:throttled:share", expr: vector(0.25)}
      - {record: "sched:throttled:floor", expr: vector(0.05)}

      # The share of one CPU's time that goes to softirqs.
      - {record: "sched:softirq:share", expr: vector(0.5)}

      - {record: "sched:realtime:seconds", expr: vector(0.1)}
      - {record: "sched:starved:seconds", expr: vector(5)}
      - {record: "sched:hung:seconds", expr: vector(60)}

      # The share of a collector's events that are dropped. The floor is in drops per second.
      # Some healthy hosts steadily drop 1% as unpaired.
      - {record: "sched:dropped:share", expr: vector(0.05)}
      - {record: "sched:dropped:floor", expr: vector(1)}

  # Each "native or classic" expression has the same labels on both sides, so a server that stores both forms of a
  # histogram counts each sample once.
  # Sums use "without" and not "by", so that a site's own target labels reach the alerts.
  - name: sched_exporter.records
    rules:
      - record: instance:sched_wakeups:rate5m
        expr: |
          histogram_count(sum without (kind, priority) (
            rate(sched_runqueue_wait_seconds{kind="wakeup", priority!="low"}[5m])))
          or
          sum without (kind, priority) (rate(sched_runqueue_wait_seconds_count{kind="wakeup", priority!="low"}[5m]))

      - record: instance:sched_wakeups_over_8ms:ratio_rate5m
        expr: |
          1 - (
            histogram_fraction(0, 0.0078125, sum without (kind, priority) (
              rate(sched_runqueue_wait_seconds{kind="wakeup", priority!="low"}[5m])))
            or
            sum without (kind, priority, le) (
              rate(sched_runqueue_wait_seconds_bucket{kind="wakeup", priority!="low", le="0.0078125"}[5m]))
            / instance:sched_wakeups:rate5m
          )

      - record: cgroup:sched_neighbor_wait_seconds:rate5m
        expr: sum without (cause) (rate(sched_cgroup_wait_cause_seconds_total{cause="neighbor"}[5m]))

      - record: cgroup:sched_kernel_wait_seconds:rate5m
        expr: sum without (cause) (rate(sched_cgroup_wait_cause_seconds_total{cause="kernel"}[5m]))

      # A cgroup whose waits are mostly low_priority has asked to go last, so its time on a CPU raises no alert either.
      - record: cgroup:sched_interrupted_seconds:rate5m
        expr: |
          rate(sched_cgroup_interrupted_seconds_total[5m])
          unless ignoring (by) (
            sum without (cause) (rate(sched_cgroup_wait_cause_seconds_total{cause="low_priority"}[5m]))
            > sum without (cause) (rate(sched_cgroup_wait_cause_seconds_total{cause!="low_priority"}[5m])))

      # Interrupts and steal take time both from waiting threads and from running ones.
      - record: cgroup:sched_interrupt_lost_seconds:rate5m
        expr: |
          sum without (cause, by) (
            rate(sched_cgroup_wait_cause_seconds_total{cause="interrupt"}[5m])
            or cgroup:sched_interrupted_seconds:rate5m{by="interrupt"})

      - record: cgroup:sched_steal_lost_seconds:rate5m
        expr: |
          sum without (cause, by) (
            rate(sched_cgroup_wait_cause_seconds_total{cause="steal"}[5m])
            or cgroup:sched_interrupted_seconds:rate5m{by="steal"})

      - record: cgroup:sched_throttled_seconds:rate5m
        expr: rate(sched_cgroup_throttled_seconds_total[5m])

      # Throttled time counts, so that a pod which mostly waits for its own quota does not blame a neighbor.
      - record: cgroup:sched_runnable_seconds:rate5m
        expr: |
          rate(sched_cgroup_oncpu_seconds_total[5m])
          + sum without (cause) (rate(sched_cgroup_wait_cause_seconds_total{cause!="low_priority"}[5m]))
          + cgroup:sched_throttled_seconds:rate5m

      # A cgroup without a name loses no samples. They count under another name.
      - record: collector:sched_exporter_dropped:rate5m
        expr: sum without (reason) (rate(sched_exporter_dropped_total{reason!~".*names_full"}[5m]))

      - record: collector:sched_exporter_events:rate5m
        labels: {collector: sched}
        expr: rate(sched_context_switches_total[5m])

      - record: collector:sched_exporter_events:rate5m
        labels: {collector: stacks}
        expr: rate(sched_context_switches_total[5m])

      - record: collector:sched_exporter_events:rate5m
        labels: {collector: softirq}
        expr: sum without (vector) (rate(sched_softirqs_total[5m]))

      - record: collector:sched_exporter_events:rate5m
        labels: {collector: ipi}
        expr: sum without (cpu) (rate(sched_ipis_total[5m]))

      - record: collector:sched_exporter_events:rate5m
        labels: {collector: hardirq}
        expr: |
          sum without (irq) (
            histogram_count(rate(sched_hardirq_duration_seconds[5m]))
            or rate(sched_hardirq_duration_seconds_count[5m]))

      - record: collector:sched_exporter_events:rate5m
        labels: {collector: function}
        expr: |
          sum without (probe) (
            histogram_count(rate(sched_function_duration_seconds[5m]))
            or rate(sched_function_duration_seconds_count[5m])
            or rate(sched_probe_hits_total[5m]))

  # What can change while a fault lasts (a culprit, a CPU, a reason) is looked up in the description. As a label it
  # would start a new alert, and a new "for", at each change.
  - name: sched_exporter.alerts
    rules:
      - alert: SchedNodeLatencyHigh
        expr: |
          instance:sched_wakeups_over_8ms:ratio_rate5m > scalar(sched:node_latency:share)
          and instance:sched_wakeups:rate5m > scalar(sched:node_latency:floor)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Woken tasks wait too long for a CPU.
          description: "{{ $value | humanizePercentage }} of wakeups on {{ $labels.instance }} wait more than 8 ms."
          runbook: docs/alerts.md#schednodelatencyhigh

      # "kernel" and "other" are not services. The main culprit has a tenth of the blame or more, and more than "rest".
      - alert: SchedServiceDelayedByNeighbor
        expr: |
          (cgroup:sched_neighbor_wait_seconds:rate5m{cgroup!~"kernel|other"} > scalar(sched:neighbor:floor))
          / cgroup:sched_runnable_seconds:rate5m > scalar(sched:neighbor:share)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A service waits for CPUs that another one holds.
          description: >-
            {{ $labels.cgroup }} on {{ $labels.instance }} loses {{ $value | humanizePercentage }} of its runnable
            time to neighbors.
            {{- $victim := printf "job=%q, instance=%q, cgroup=%q" $labels.job $labels.instance $labels.cgroup }}
            {{- $all := printf "rate(sched_cgroup_wait_culprit_seconds_total{%s}[5m])" $victim }}
            {{- range printf "topk(1, %s >= scalar(sum(%s)) / 10)" $all $all | query }}
            {{ if eq .Labels.culprit "rest" }}The largest part is from many small or short-lived cgroups.
            {{- else }}The main culprit is {{ .Labels.culprit }}.{{ end }}{{ end }}
          runbook: docs/alerts.md#schedservicedelayedbyneighbor

      # The gauge holds a stall for about a minute. With "for" at 3 minutes, a single one raises no alert.
      - alert: SchedRealtimeHog
        expr: |
          max without (culprit, culprit_namespace) (sched_cgroup_realtime_wait_seconds{cgroup!~"kernel|other"})
          > scalar(sched:realtime:seconds)
          and cgroup:sched_neighbor_wait_seconds:rate5m > scalar(sched:neighbor:floor)
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: A real-time task freezes another service again and again.
          description: >-
            {{ $labels.cgroup }} on {{ $labels.instance }} waits up to {{ $value | humanizeDuration }} at a time
            behind a real-time task.
            {{- $victim := printf "job=%q, instance=%q, cgroup=%q" $labels.job $labels.instance $labels.cgroup }}
            {{- range printf "topk(1, sched_cgroup_realtime_wait_seconds{%s})" $victim | query }}
            The main culprit is {{ .Labels.culprit }}.{{ end }}
          runbook: docs/alerts.md#schedrealtimehog

      - alert: SchedServiceDelayedByKernel
        expr: |
          (cgroup:sched_kernel_wait_seconds:rate5m{cgroup!~"kernel|other"} > scalar(sched:kernel:floor))
          / cgroup:sched_runnable_seconds:rate5m > scalar(sched:kernel:share)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A service waits for CPUs that kernel threads hold.
          description: >-
            {{ $labels.cgroup }} on {{ $labels.instance }} loses {{ $value | humanizePercentage }} of its runnable
            time to kernel threads.
            {{- $victim := printf "job=%q, instance=%q, cgroup=%q" $labels.job $labels.instance $labels.cgroup }}
            {{- $all := printf "rate(sched_cgroup_wait_kernel_seconds_total{%s}[5m])" $victim }}
            {{- range printf "topk(1, %s >= scalar(sum(%s)) / 10)" $all $all | query }}
            {{- if ne .Labels.thread "rest" }} The main one is {{ .Labels.thread }}.{{ end }}{{ end }}
          runbook: docs/alerts.md#schedservicedelayedbykernel

      - alert: SchedServiceDelayedByInterrupts
        expr: |
          (cgroup:sched_interrupt_lost_seconds:rate5m{cgroup!~"kernel|other"} > scalar(sched:interrupt:floor))
          / cgroup:sched_runnable_seconds:rate5m > scalar(sched:interrupt:share)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Interrupts take a service's CPU time.
          description: >-
            {{ $labels.cgroup }} on {{ $labels.instance }} loses {{ $value | humanizePercentage }} of its runnable
            time to soft and hard interrupts.
          runbook: docs/alerts.md#schedservicedelayedbyinterrupts

      - alert: SchedServiceDelayedBySteal
        expr: |
          (cgroup:sched_steal_lost_seconds:rate5m{cgroup!~"kernel|other"} > scalar(sched:steal:floor))
          / cgroup:sched_runnable_seconds:rate5m > scalar(sched:steal:share)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The hypervisor takes a service's CPU time.
          description: >-
            {{ $labels.cgroup }} on {{ $labels.instance }} loses {{ $value | humanizePercentage }} of its runnable
            time to the hypervisor, as steal time.
          runbook: docs/alerts.md#schedservicedelayedbysteal

      - alert: SchedServiceThrottled
        expr: |
          (cgroup:sched_throttled_seconds:rate5m{cgroup!~"kernel|other"} > scalar(sched:throttled:floor))
          / cgroup:sched_runnable_seconds:rate5m > scalar(sched:throttled:share)
        for: 15m
        labels: {severity: info}
        annotations:
          summary: A service loses time to a CPU quota.
          description: >-
            {{ $labels.cgroup }} on {{ $labels.instance }} loses {{ $value | humanizePercentage }} of its runnable
            time to a CPU quota, its own or an ancestor's.
          runbook: docs/alerts.md#schedservicethrottled

      # The gauge falls to 0 whenever the task gets to run, so take its maximum over 2 minutes.
      # With "for" at 3 minutes, a single stall of less than a minute raises no alert.
      # A cgroup's gauge also counts tasks at nice 1 to 9, which the node's leaves out. So the description names the
      # cgroup whose wait is nearest to the node's, and not the one with the longest.
      - alert: SchedTaskStarved
        expr: max_over_time(sched_runqueue_oldest_wait_seconds[2m]) > scalar(sched:starved:seconds)
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: A runnable task gets no CPU for seconds on end.
          description: >-
            A task on {{ $labels.instance }} has waited {{ $value | humanizeDuration }} for a CPU.
            {{- $node := printf "{job=%q, instance=%q}" $labels.job $labels.instance }}
            {{- $waits := printf "max_over_time(sched_cgroup_runqueue_oldest_wait_seconds%s[2m])" $node }}
            {{- range printf "bottomk(1, %s > %f - 0.1)" $waits $value | query }}
            It is in {{ .Labels.cgroup }}.{{ end }}
          runbook: docs/alerts.md#schedtaskstarved

      - alert: SchedSoftirqStorm
        expr: max without (cpu) (rate(sched_cpu_softirq_seconds_total[5m])) > scalar(sched:softirq:share)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Softirqs take over a CPU.
          description: >-
            Softirqs take {{ $value | humanizePercentage }} of a CPU on {{ $labels.instance }}.
            {{- $node := printf "{job=%q, instance=%q}" $labels.job $labels.instance }}
            {{- range printf "topk(1, rate(sched_cpu_softirq_seconds_total%s[5m]))" $node | query }}
            It is CPU {{ .Labels.cpu }}.{{ end }}
          runbook: docs/alerts.md#schedsoftirqstorm

      - alert: SchedFunctionHung
        expr: sched_function_oldest_call_seconds > scalar(sched:hung:seconds)
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: A call of a probed function does not return.
          description: >-
            A call of {{ $labels.probe }} on {{ $labels.instance }} has lasted {{ $value | humanizeDuration }}.
          runbook: docs/alerts.md#schedfunctionhung

      - alert: SchedExporterDown
        expr: instance:sched_exporter:up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The exporter cannot be scraped.
          description: Scrapes of {{ $labels.instance }} fail, so no scheduling alert can fire for it.
          runbook: docs/alerts.md#schedexporterdown

      - alert: SchedExporterAbsent
        expr: absent(instance:sched_exporter:up)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Prometheus has no sched_exporter target.
          description: No target matches the job in the rule instance:sched_exporter:up.
          runbook: docs/alerts.md#schedexporterabsent

      - alert: SchedExporterStale
        expr: sched_exporter_tick_age_seconds > 5
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The exporter answers, but no longer updates its figures.
          description: The last tick on {{ $labels.instance }} was {{ $value | humanizeDuration }} ago.
          runbook: docs/alerts.md#schedexporterstale

      - alert: SchedExporterSourceStuck
        expr: sched_exporter_source_stuck == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Something that the exporter reads has stopped answering.
          description: The source {{ $labels.source }} on {{ $labels.instance }} is stuck.
          runbook: docs/alerts.md#schedexportersourcestuck

      - alert: SchedExporterPaused
        expr: sched_exporter_paused == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The exporter has been left paused.
          description: Measuring is paused on {{ $labels.instance }}, so no scheduling alert can fire for it.
          runbook: docs/alerts.md#schedexporterpaused

      - alert: SchedCollectorDown
        expr: sched_exporter_collector_success == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: One of the exporter's collectors does not work.
          description: The {{ $labels.collector }} collector on {{ $labels.instance }} is down.
          runbook: docs/alerts.md#schedcollectordown

      # A collector that loses everything may have no series of events at all.
      - alert: SchedSamplesDropped
        expr: |
          (collector:sched_exporter_dropped:rate5m > scalar(sched:dropped:floor))
          / (collector:sched_exporter_dropped:rate5m + collector:sched_exporter_events:rate5m
             or collector:sched_exporter_dropped:rate5m)
          > scalar(sched:dropped:share)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The exporter loses enough samples to skew its metrics.
          description: >-
            The {{ $labels.collector }} collector on {{ $labels.instance }} drops about
            {{ $value | humanizePercentage }} of its samples.
            {{- $own := printf "{job=%q, instance=%q, collector=%q}" $labels.job $labels.instance $labels.collector }}
            {{- range printf "topk(1, rate(sched_exporter_dropped_total%s[5m]))" $own | query }}
            The main reason is {{ .Labels.reason }}.{{ end }}
          runbook: docs/alerts.md#schedsamplesdropped
