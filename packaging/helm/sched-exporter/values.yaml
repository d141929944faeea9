image:
  # Required: where you pushed the image of packaging/container.
  repository: ""
  # By default the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

port: 10435
extraArgs: []
# The capabilities that extraArgs need, without the CAP_ prefix. `sched_exporter --check FLAGS` lists them.
extraCapabilities: []
# If --function names a file on the host, mount that file below /host.
extraVolumes: []
extraVolumeMounts: []
# A Secret with the key web.yml, for --web.config.file, and the files that it names.
webConfigSecret: ""

securityContext:
  # Added capabilities work only for root. SETUID and SETGID let the exporter become nobody after attaching.
  runAsUser: 0
  privileged: false
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
    add: [BPF, PERFMON, SETUID, SETGID]
  seccompProfile:
    type: RuntimeDefault

# BPF maps count against the pod, and take up to 64 MiB on 256 CPUs.
# There is no CPU limit, since a throttled exporter would miss scrapes just when the node is busy.
resources:
  requests: {cpu: 20m, memory: 96Mi}
  limits: {memory: 256Mi}

nodeSelector:
  kubernetes.io/os: linux
tolerations:
  - operator: Exists
affinity: {}
priorityClassName: ""
podAnnotations: {}

podMonitor:
  enabled: true
  # The labels by which your Prometheus selects PodMonitors.
  labels: {}
  # More fields of the endpoint, such as scheme, tlsConfig and basicAuth.
  endpoint:
    interval: 30s

prometheusRule:
  enabled: true
  labels: {}
  # The latency objective suits only nodes that serve latency-sensitive work.
  slo: false

dashboards:
  enabled: true
  # The labels by which Grafana's sidecar selects ConfigMaps.
  labels:
    grafana_dashboard: "1"
  annotations: {}
