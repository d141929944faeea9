# Generated. docs/monitoring.md has the command that writes this file with your own settings.
# Alerts and recording rules for sched_exporter. docs/alerts.md has a runbook for each alert.
groups:
  # A central ruler may see several copies of a threshold, so the rules take the largest.
  - name: sched_exporter.settings
    rules:
      # The scrape job.
      - record: instance:sched_exporter:up
        expr: up{job=~".*sched[-_]exporter.*"}

      # SchedExporterAbsent remembers by this which clusters had an exporter.
      - record: cluster:sched_exporter_targets:count
        expr: count by (cluster) (up{job=~".*sched[-_]exporter.*"})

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
  # vmalert shows a rule only the earlier results of other rules. So no rule does arithmetic between a recorded series
  # and a scraped one, which would be from different instants.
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
            / sum without (kind, priority) (
              rate(sched_runqueue_wait_seconds_count{kind="wakeup", priority!="low"}[5m]))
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
            or rate(sched_cgroup_interrupted_seconds_total{by="interrupt"}[5m]) unless ignoring (by) (
              sum without (cause) (rate(sched_cgroup_wait_cause_seconds_total{cause="low_priority"}[5m]))
              > sum without (cause) (rate(sched_cgroup_wait_cause_seconds_total{cause!="low_priority"}[5m]))))

      - record: cgroup:sched_steal_lost_seconds:rate5m
        expr: |
          sum without (cause, by) (
            rate(sched_cgroup_wait_cause_seconds_total{cause="steal"}[5m])
            or rate(sched_cgroup_interrupted_seconds_total{by="steal"}[5m]) unless ignoring (by) (
              sum without (cause) (rate(sched_cgroup_wait_cause_seconds_total{cause="low_priority"}[5m]))
              > sum without (cause) (rate(sched_cgroup_wait_cause_seconds_total{cause!="low_priority"}[5m]))))

      - record: cgroup:sched_throttled_seconds:rate5m
        expr: rate(sched_cgroup_throttled_seconds_total[5m])

      # Throttled time counts, so that a pod which mostly waits for its own quota does not blame a neighbor.
      - record: cgroup:sched_runnable_seconds:rate5m
        expr: |
          rate(sched_cgroup_oncpu_seconds_total[5m])
          + sum without (cause) (rate(sched_cgroup_wait_cause_seconds_total{cause!="low_priority"}[5m]))
          + rate(sched_cgroup_throttled_seconds_total[5m])

      # The share of its runnable time that a cgroup loses to neighbors, where that is above both thresholds.
      # While the kernel's limit holds a real-time task, others run who are not to blame. Only the summary can tell.
      - record: cgroup:sched_delayed_by_neighbor:ratio_rate5m
        expr: |
          (cgroup:sched_neighbor_wait_seconds:rate5m{cgroup!~"kernel|other"} > scalar(max(sched:neighbor:floor)))
          / cgroup:sched_runnable_seconds:rate5m > scalar(max(sched:neighbor:share))
          unless on (cluster, job, instance, cgroup) (
            count_over_time(sched_cgroup_finding_info{cause="realtime_limit"}[5m])
            unless on (cluster, job, instance, cgroup)
            count_over_time(sched_cgroup_finding_info{cause="neighbor"}[5m]))

      # Each culprit's share of that loss, from a tenth up.
      - record: cgroup_culprit:sched_blame:ratio_rate5m
        expr: |
          rate(sched_cgroup_wait_culprit_seconds_total[5m]) / ignoring (culprit, culprit_namespace) group_left ()
          sum without (cause) (rate(sched_cgroup_wait_cause_seconds_total{cause="neighbor"}[5m])) >= 0.1
          and on (cluster, job, instance, cgroup) cgroup:sched_delayed_by_neighbor:ratio_rate5m

      - record: instance:sched_wakeup_wait_seconds:rate5m
        expr: |
          histogram_sum(sum without (kind, priority) (
            rate(sched_runqueue_wait_seconds{kind="wakeup", priority!="low"}[5m])))
          or
          sum without (kind, priority) (rate(sched_runqueue_wait_seconds_sum{kind="wakeup", priority!="low"}[5m]))

      - record: cgroup:sched_wait_seconds:rate5m
        expr: sum without (cause) (rate(sched_cgroup_wait_cause_seconds_total{cause!="low_priority"}[5m]))

      # Batch work among the delayed. A slice stands for short-lived jobs. A cgroup that is always runnable, and waits
      # over twice as long as all of the node's wakeups do, mostly waits after being preempted.
      - record: cgroup:sched_batch_delayed:ratio_rate5m
        expr: |
          cgroup:sched_delayed_by_neighbor:ratio_rate5m{cgroup=~".*[.]slice", cgroup!~".*/user-[^/]*"}
          or
          cgroup:sched_delayed_by_neighbor:ratio_rate5m
          and cgroup:sched_runnable_seconds:rate5m >= 0.97
          and cgroup:sched_wait_seconds:rate5m > on (cluster, job, instance) group_left ()
            2 * max by (cluster, job, instance) (instance:sched_wakeup_wait_seconds:rate5m)

      # A hog is batch work that mostly waits for the services that it delays. The label_replace calls swap the victim
      # and the culprit.
      - record: cgroup:sched_hog_behind_victims:ratio_rate5m
        expr: |
          sum without (culprit, culprit_namespace) (
            cgroup_culprit:sched_blame:ratio_rate5m
            and on (cluster, job, instance, cgroup, culprit) label_replace(label_replace(label_replace(
              cgroup_culprit:sched_blame:ratio_rate5m
              unless ignoring (culprit, culprit_namespace) cgroup:sched_batch_delayed:ratio_rate5m,
              "victim", "$1", "cgroup", "(.*)"), "cgroup", "$1", "culprit", "(.*)"), "culprit", "$1", "victim", "(.*)")
          ) > 0.5
          and cgroup:sched_batch_delayed:ratio_rate5m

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
          max without (prometheus_replica, replica) (
            instance:sched_wakeups_over_8ms:ratio_rate5m > scalar(max(sched:node_latency:share))
            and instance:sched_wakeups:rate5m > scalar(max(sched:node_latency:floor))
          )
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Woken tasks wait too long for a CPU.
          description: "{{ $value | humanizePercentage }} of wakeups on {{ $labels.instance }} wait more than 8 ms."
          runbook: docs/alerts.md#schednodelatencyhigh
          runbook_url: file:///usr/share/doc/sched-exporter/docs/alerts.md#schednodelatencyhigh
          dashboard_url: >-
            http://localhost:3000/d/sched-exporter-node?from=now-1h&to=now
            {{- with $labels.cluster }}&var-cluster={{ urlquery . }}{{ end }}
            {{- with $labels.job }}&var-job={{ urlquery . }}{{ end }}
            {{- with $labels.instance }}&var-instance={{ urlquery . }}{{ end }}

      # "kernel" and "other" are not services. The description names the largest part of the blame. Culprits with less
      # than a tenth count together by their slice, whose own name stands for jobs that were too brief to get one.
      - alert: SchedServiceDelayedByNeighbor
        expr: |
          max without (prometheus_replica, replica) (
            cgroup:sched_delayed_by_neighbor:ratio_rate5m unless cgroup:sched_hog_behind_victims:ratio_rate5m
          )
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A service waits for CPUs that another one holds.
          description: >-
            {{ $labels.cgroup }} on {{ $labels.instance }} loses {{ $value | humanizePercentage }} of its runnable
            time to neighbors.
            {{- $cluster := index $labels "cluster" }}
            {{- $node := printf "cluster=%q, job=%q, instance=%q" $cluster $labels.job $labels.instance }}
            {{- $victim := printf "%s, cgroup=%q" $node $labels.cgroup }}
            {{- $all := printf "max by (culprit) (rate(sched_cgroup_wait_culprit_seconds_total{%s}[5m]))" $victim }}
            {{- $tenth := printf "scalar(sum(%s)) / 10" $all }}
            {{- $small := printf "label_replace(%s < %s, 'part', '$1', 'culprit', '(.*[.]slice)(/[^/]*)?')" $all $tenth }}
            {{- $large := printf "label_replace(%s >= %s, 'part', '$1', 'culprit', '(.*)')" $all $tenth }}
            {{- range printf "topk(1, sum by (part) (%s or %s))" $small $large | query }}
            {{ $part := index .Labels "part" }}{{ if or (eq $part "") (eq $part "rest") -}}
            The largest part is from many small or short-lived cgroups.
            {{- else if and (match "[.]slice$" $part) (not (match "/user-[^/]*$" $part)) -}}
            The largest part is from cgroups in {{ $part }}, such as short-lived jobs.
            {{- else }}The main culprit is {{ $part }}.{{ end }}{{ end }}
          runbook: docs/alerts.md#schedservicedelayedbyneighbor
          runbook_url: file:///usr/share/doc/sched-exporter/docs/alerts.md#schedservicedelayedbyneighbor
          dashboard_url: >-
            http://localhost:3000/d/sched-exporter-service?from=now-1h&to=now
            {{- with $labels.cluster }}&var-cluster={{ urlquery . }}{{ end }}
            {{- with $labels.job }}&var-job={{ urlquery . }}{{ end }}
            {{- with $labels.instance }}&var-instance={{ urlquery . }}{{ end }}
            {{- with $labels.cgroup }}&var-cgroup={{ urlquery . }}{{ end }}

      # The gauge holds a stall for about a minute. With "for" at 3 minutes, a single one raises no alert.
      - alert: SchedRealtimeHog
        expr: |
          max without (prometheus_replica, replica) (
            max without (culprit, culprit_namespace) (sched_cgroup_realtime_wait_seconds{cgroup!~"kernel|other"})
            > scalar(max(sched:realtime:seconds))
            and on (cluster, job, instance, cgroup)
            cgroup:sched_neighbor_wait_seconds:rate5m > scalar(max(sched:neighbor:floor))
          )
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: A real-time task freezes another service again and again.
          description: >-
            {{ $labels.cgroup }} on {{ $labels.instance }} waits up to {{ $value | humanizeDuration }} at a time
            behind a real-time task.
            {{- $cluster := index $labels "cluster" }}
            {{- $node := printf "cluster=%q, job=%q, instance=%q" $cluster $labels.job $labels.instance }}
            {{- $victim := printf "%s, cgroup=%q" $node $labels.cgroup }}
            {{- range printf "topk(1, sched_cgroup_realtime_wait_seconds{%s})" $victim | query }}
            The main culprit is {{ .Labels.culprit }}.{{ end }}
          runbook: docs/alerts.md#schedrealtimehog
          runbook_url: file:///usr/share/doc/sched-exporter/docs/alerts.md#schedrealtimehog
          dashboard_url: >-
            http://localhost:3000/d/sched-exporter-service?from=now-1h&to=now
            {{- with $labels.cluster }}&var-cluster={{ urlquery . }}{{ end }}
            {{- with $labels.job }}&var-job={{ urlquery . }}{{ end }}
            {{- with $labels.instance }}&var-instance={{ urlquery . }}{{ end }}
            {{- with $labels.cgroup }}&var-cgroup={{ urlquery . }}{{ end }}

      - alert: SchedServiceDelayedByKernel
        expr: |
          max without (prometheus_replica, replica) (
            (cgroup:sched_kernel_wait_seconds:rate5m{cgroup!~"kernel|other"} > scalar(max(sched:kernel:floor)))
            / cgroup:sched_runnable_seconds:rate5m > scalar(max(sched:kernel:share))
            unless on (cluster, job, instance, cgroup) (
              count_over_time(sched_cgroup_finding_info{cause="realtime_limit"}[5m])
              unless on (cluster, job, instance, cgroup)
              count_over_time(sched_cgroup_finding_info{cause="kernel"}[5m]))
          )
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A service waits for CPUs that kernel threads hold.
          description: >-
            {{ $labels.cgroup }} on {{ $labels.instance }} loses {{ $value | humanizePercentage }} of its runnable
            time to kernel threads.
            {{- $cluster := index $labels "cluster" }}
            {{- $node := printf "cluster=%q, job=%q, instance=%q" $cluster $labels.job $labels.instance }}
            {{- $victim := printf "%s, cgroup=%q" $node $labels.cgroup }}
            {{- $all := printf "max by (thread) (rate(sched_cgroup_wait_kernel_seconds_total{%s}[5m]))" $victim }}
            {{- range printf "topk(1, %s >= scalar(sum(%s)) / 10)" $all $all | query }}
            {{- if ne .Labels.thread "rest" }} The main one is {{ .Labels.thread }}.{{ end }}{{ end }}
          runbook: docs/alerts.md#schedservicedelayedbykernel
          runbook_url: file:///usr/share/doc/sched-exporter/docs/alerts.md#schedservicedelayedbykernel
          dashboard_url: >-
            http://localhost:3000/d/sched-exporter-service?from=now-1h&to=now
            {{- with $labels.cluster }}&var-cluster={{ urlquery . }}{{ end }}
            {{- with $labels.job }}&var-job={{ urlquery . }}{{ end }}
            {{- with $labels.instance }}&var-instance={{ urlquery . }}{{ end }}
            {{- with $labels.cgroup }}&var-cgroup={{ urlquery . }}{{ end }}

      - alert: SchedServiceDelayedByInterrupts
        expr: |
          max without (prometheus_replica, replica) (
            (cgroup:sched_interrupt_lost_seconds:rate5m{cgroup!~"kernel|other"} > scalar(max(sched:interrupt:floor)))
            / cgroup:sched_runnable_seconds:rate5m > scalar(max(sched:interrupt:share))
          )
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Interrupts take a service's CPU time.
          description: >-
            {{ $labels.cgroup }} on {{ $labels.instance }} loses {{ $value | humanizePercentage }} of its runnable
            time to soft and hard interrupts.
          runbook: docs/alerts.md#schedservicedelayedbyinterrupts
          runbook_url: file:///usr/share/doc/sched-exporter/docs/alerts.md#schedservicedelayedbyinterrupts
          dashboard_url: >-
            http://localhost:3000/d/sched-exporter-service?from=now-1h&to=now
            {{- with $labels.cluster }}&var-cluster={{ urlquery . }}{{ end }}
            {{- with $labels.job }}&var-job={{ urlquery . }}{{ end }}
            {{- with $labels.instance }}&var-instance={{ urlquery . }}{{ end }}
            {{- with $labels.cgroup }}&var-cgroup={{ urlquery . }}{{ end }}

      - alert: SchedServiceDelayedBySteal
        expr: |
          max without (prometheus_replica, replica) (
            (cgroup:sched_steal_lost_seconds:rate5m{cgroup!~"kernel|other"} > scalar(max(sched:steal:floor)))
            / cgroup:sched_runnable_seconds:rate5m > scalar(max(sched:steal:share))
          )
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The hypervisor takes a service's CPU time.
          description: >-
            {{ $labels.cgroup }} on {{ $labels.instance }} loses {{ $value | humanizePercentage }} of its runnable
            time to the hypervisor, as steal time.
          runbook: docs/alerts.md#schedservicedelayedbysteal
          runbook_url: file:///usr/share/doc/sched-exporter/docs/alerts.md#schedservicedelayedbysteal
          dashboard_url: >-
            http://localhost:3000/d/sched-exporter-service?from=now-1h&to=now
            {{- with $labels.cluster }}&var-cluster={{ urlquery . }}{{ end }}
            {{- with $labels.job }}&var-job={{ urlquery . }}{{ end }}
            {{- with $labels.instance }}&var-instance={{ urlquery . }}{{ end }}
            {{- with $labels.cgroup }}&var-cgroup={{ urlquery . }}{{ end }}

      - alert: SchedServiceThrottled
        expr: |
          max without (prometheus_replica, replica) (
            (cgroup:sched_throttled_seconds:rate5m{cgroup!~"kernel|other"} > scalar(max(sched:throttled:floor)))
            / cgroup:sched_runnable_seconds:rate5m > scalar(max(sched:throttled:share))
          )
        for: 15m
        labels: {severity: info}
        annotations:
          summary: A service loses time to a CPU quota.
          description: >-
            {{ $labels.cgroup }} on {{ $labels.instance }} loses {{ $value | humanizePercentage }} of its runnable
            time to a CPU quota, its own or an ancestor's.
            {{- $cluster := index $labels "cluster" }}
            {{- $node := printf "cluster=%q, job=%q, instance=%q" $cluster $labels.job $labels.instance }}
            {{- $all := printf "%s, cgroup=%q, cause=~'quota|shared_quota'" $node $labels.cgroup }}
            {{- range printf "topk(1, sum by (culprit) (count_over_time(sched_cgroup_finding_info{%s}[5m])))" $all | query }}
            {{- with .Labels.culprit }} Of the others under that quota, {{ . }} spends the most.{{ end }}{{ end }}
          runbook: docs/alerts.md#schedservicethrottled
          runbook_url: file:///usr/share/doc/sched-exporter/docs/alerts.md#schedservicethrottled
          dashboard_url: >-
            http://localhost:3000/d/sched-exporter-service?from=now-1h&to=now
            {{- with $labels.cluster }}&var-cluster={{ urlquery . }}{{ end }}
            {{- with $labels.job }}&var-job={{ urlquery . }}{{ end }}
            {{- with $labels.instance }}&var-instance={{ urlquery . }}{{ end }}
            {{- with $labels.cgroup }}&var-cgroup={{ urlquery . }}{{ end }}

      # The gauge falls to 0 whenever the task gets to run, so take its maximum over 2 minutes.
      # With "for" at 3 minutes, a single stall of less than a minute raises no alert.
      # A cgroup's gauge also counts tasks at nice 1 to 9, which the node's leaves out. So the description names the
      # cgroup whose wait is nearest to the node's, and not the one with the longest. A task that holds a CPU
      # also starves that CPU's kernel threads, and then the description adds the service that has waited longest.
      - alert: SchedTaskStarved
        expr: |
          max without (prometheus_replica, replica) (
            max_over_time(sched_runqueue_oldest_wait_seconds[2m]) > scalar(max(sched:starved:seconds))
          )
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: A runnable task gets no CPU for seconds on end.
          description: >-
            A task on {{ $labels.instance }} has waited {{ $value | humanizeDuration }} for a CPU.
            {{- $cluster := index $labels "cluster" }}
            {{- $node := printf "cluster=%q, job=%q, instance=%q" $cluster $labels.job $labels.instance }}
            {{- $waits := printf "max_over_time(sched_cgroup_runqueue_oldest_wait_seconds{%s}[2m])" $node }}
            {{- range printf "bottomk(1, %s > %f - 0.1)" $waits $value | query }}
            It is in {{ .Labels.cgroup }}.
            {{- if eq .Labels.cgroup "kernel" }}
            {{- $rest := printf "sched_cgroup_runqueue_oldest_wait_seconds{%s, cgroup!=\"kernel\"}" $node }}
            {{- range printf "topk(1, max_over_time(%s[2m]) < %f + 0.1)" $rest $value | query }}
            Another, in {{ .Labels.cgroup }}, has waited {{ .Value | humanizeDuration }}.{{ end }}{{ end }}{{ end }}
          runbook: docs/alerts.md#schedtaskstarved
          runbook_url: file:///usr/share/doc/sched-exporter/docs/alerts.md#schedtaskstarved
          dashboard_url: >-
            http://localhost:3000/d/sched-exporter-node?from=now-1h&to=now
            {{- with $labels.cluster }}&var-cluster={{ urlquery . }}{{ end }}
            {{- with $labels.job }}&var-job={{ urlquery . }}{{ end }}
            {{- with $labels.instance }}&var-instance={{ urlquery . }}{{ end }}

      - alert: SchedSoftirqStorm
        expr: |
          max without (prometheus_replica, replica) (
            max without (cpu) (rate(sched_cpu_softirq_seconds_total[5m])) > scalar(max(sched:softirq:share))
          )
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Softirqs take over a CPU.
          description: >-
            Softirqs take {{ $value | humanizePercentage }} of a CPU on {{ $labels.instance }}.
            {{- $cluster := index $labels "cluster" }}
            {{- $node := printf "cluster=%q, job=%q, instance=%q" $cluster $labels.job $labels.instance }}
            {{- range printf "topk(1, rate(sched_cpu_softirq_seconds_total{%s}[5m]))" $node | query }}
            It is CPU {{ .Labels.cpu }}.{{ end }}
          runbook: docs/alerts.md#schedsoftirqstorm
          runbook_url: file:///usr/share/doc/sched-exporter/docs/alerts.md#schedsoftirqstorm
          dashboard_url: >-
            http://localhost:3000/d/sched-exporter-node?from=now-1h&to=now
            {{- with $labels.cluster }}&var-cluster={{ urlquery . }}{{ end }}
            {{- with $labels.job }}&var-job={{ urlquery . }}{{ end }}
            {{- with $labels.instance }}&var-instance={{ urlquery . }}{{ end }}

      - alert: SchedFunctionHung
        expr: |
          max without (prometheus_replica, replica) (
            sched_function_oldest_call_seconds > scalar(max(sched:hung:seconds))
          )
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: A call of a probed function does not return.
          description: >-
            A call of {{ $labels.probe }} on {{ $labels.instance }} has lasted {{ $value | humanizeDuration }}.
          runbook: docs/alerts.md#schedfunctionhung
          runbook_url: file:///usr/share/doc/sched-exporter/docs/alerts.md#schedfunctionhung
          dashboard_url: >-
            http://localhost:3000/d/sched-exporter-functions?from=now-1h&to=now
            {{- with $labels.cluster }}&var-cluster={{ urlquery . }}{{ end }}
            {{- with $labels.job }}&var-job={{ urlquery . }}{{ end }}
            {{- with $labels.instance }}&var-instance={{ urlquery . }}{{ end }}
            {{- with $labels.probe }}&var-probe={{ urlquery . }}{{ end }}

      # One replica that reaches the exporter is enough.
      - alert: SchedExporterDown
        expr: max without (prometheus_replica, replica) (instance:sched_exporter:up) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The exporter cannot be scraped.
          description: Scrapes of {{ $labels.instance }} fail, so no scheduling alert can fire for it.
          runbook: docs/alerts.md#schedexporterdown
          runbook_url: file:///usr/share/doc/sched-exporter/docs/alerts.md#schedexporterdown
          dashboard_url: >-
            http://localhost:3000/d/sched-exporter-exporter?from=now-1h&to=now
            {{- with $labels.cluster }}&var-cluster={{ urlquery . }}{{ end }}
            {{- with $labels.job }}&var-job={{ urlquery . }}{{ end }}
            {{- with $labels.instance }}&var-instance={{ urlquery . }}{{ end }}

      # The second half is for one cluster of several that had an exporter within the last day.
      - alert: SchedExporterAbsent
        expr: |
          max without (prometheus_replica, replica) (
            absent(instance:sched_exporter:up)
            or
            max by (cluster) (last_over_time(cluster:sched_exporter_targets:count{cluster!=""}[1d]))
            unless on (cluster) instance:sched_exporter:up
            and on () instance:sched_exporter:up
          )
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Prometheus has no sched_exporter target.
          description: >-
            No target{{ with $labels.cluster }} in {{ . }}{{ end }} matches the job in the rule
            instance:sched_exporter:up.
          runbook: docs/alerts.md#schedexporterabsent
          runbook_url: file:///usr/share/doc/sched-exporter/docs/alerts.md#schedexporterabsent
          dashboard_url: >-
            http://localhost:3000/d/sched-exporter-exporter?from=now-1h&to=now
            {{- with $labels.cluster }}&var-cluster={{ urlquery . }}{{ end }}
            {{- with $labels.job }}&var-job={{ urlquery . }}{{ end }}
            {{- with $labels.instance }}&var-instance={{ urlquery . }}{{ end }}

      - alert: SchedExporterStale
        expr: |
          max without (prometheus_replica, replica) (
            sched_exporter_tick_age_seconds > 5
          )
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The exporter answers, but no longer updates its figures.
          description: The last tick on {{ $labels.instance }} was {{ $value | humanizeDuration }} ago.
          runbook: docs/alerts.md#schedexporterstale
          runbook_url: file:///usr/share/doc/sched-exporter/docs/alerts.md#schedexporterstale
          dashboard_url: >-
            http://localhost:3000/d/sched-exporter-exporter?from=now-1h&to=now
            {{- with $labels.cluster }}&var-cluster={{ urlquery . }}{{ end }}
            {{- with $labels.job }}&var-job={{ urlquery . }}{{ end }}
            {{- with $labels.instance }}&var-instance={{ urlquery . }}{{ end }}

      - alert: SchedExporterSourceStuck
        expr: |
          max without (prometheus_replica, replica) (
            sched_exporter_source_stuck == 1
          )
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Something that the exporter reads has stopped answering.
          description: The source {{ $labels.source }} on {{ $labels.instance }} is stuck.
          runbook: docs/alerts.md#schedexportersourcestuck
          runbook_url: file:///usr/share/doc/sched-exporter/docs/alerts.md#schedexportersourcestuck
          dashboard_url: >-
            http://localhost:3000/d/sched-exporter-exporter?from=now-1h&to=now
            {{- with $labels.cluster }}&var-cluster={{ urlquery . }}{{ end }}
            {{- with $labels.job }}&var-job={{ urlquery . }}{{ end }}
            {{- with $labels.instance }}&var-instance={{ urlquery . }}{{ end }}

      - alert: SchedExporterPaused
        expr: |
          max without (prometheus_replica, replica) (
            sched_exporter_paused == 1
          )
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The exporter has been left paused.
          description: Measuring is paused on {{ $labels.instance }}, so no scheduling alert can fire for it.
          runbook: docs/alerts.md#schedexporterpaused
          runbook_url: file:///usr/share/doc/sched-exporter/docs/alerts.md#schedexporterpaused
          dashboard_url: >-
            http://localhost:3000/d/sched-exporter-exporter?from=now-1h&to=now
            {{- with $labels.cluster }}&var-cluster={{ urlquery . }}{{ end }}
            {{- with $labels.job }}&var-job={{ urlquery . }}{{ end }}
            {{- with $labels.instance }}&var-instance={{ urlquery . }}{{ end }}

      - alert: SchedCollectorDown
        expr: |
          max without (prometheus_replica, replica) (
            sched_exporter_collector_success == 0
          )
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: One of the exporter's collectors does not work.
          description: The {{ $labels.collector }} collector on {{ $labels.instance }} is down.
          runbook: docs/alerts.md#schedcollectordown
          runbook_url: file:///usr/share/doc/sched-exporter/docs/alerts.md#schedcollectordown
          dashboard_url: >-
            http://localhost:3000/d/sched-exporter-exporter?from=now-1h&to=now
            {{- with $labels.cluster }}&var-cluster={{ urlquery . }}{{ end }}
            {{- with $labels.job }}&var-job={{ urlquery . }}{{ end }}
            {{- with $labels.instance }}&var-instance={{ urlquery . }}{{ end }}

      # A collector that loses everything may have no series of events at all.
      - alert: SchedSamplesDropped
        expr: |
          max without (prometheus_replica, replica) (
            (collector:sched_exporter_dropped:rate5m > scalar(max(sched:dropped:floor)))
            / (collector:sched_exporter_dropped:rate5m + collector:sched_exporter_events:rate5m
               or collector:sched_exporter_dropped:rate5m)
            > scalar(max(sched:dropped:share))
          )
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The exporter loses enough samples to skew its metrics.
          description: >-
            The {{ $labels.collector }} collector on {{ $labels.instance }} drops about
            {{ $value | humanizePercentage }} of its samples.
            {{- $cluster := index $labels "cluster" }}
            {{- $node := printf "cluster=%q, job=%q, instance=%q" $cluster $labels.job $labels.instance }}
            {{- $own := printf "%s, collector=%q" $node $labels.collector }}
            {{- range printf "topk(1, rate(sched_exporter_dropped_total{%s}[5m]))" $own | query }}
            The main reason is {{ .Labels.reason }}.{{ end }}
          runbook: docs/alerts.md#schedsamplesdropped
          runbook_url: file:///usr/share/doc/sched-exporter/docs/alerts.md#schedsamplesdropped
          dashboard_url: >-
            http://localhost:3000/d/sched-exporter-exporter?from=now-1h&to=now
            {{- with $labels.cluster }}&var-cluster={{ urlquery . }}{{ end }}
            {{- with $labels.job }}&var-job={{ urlquery . }}{{ end }}
            {{- with $labels.instance }}&var-instance={{ urlquery . }}{{ end }}
