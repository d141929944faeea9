image:
  # Required: where you pushed the image of packaging/container.
  repository: ""
  # By default the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # Those that you pushed the image for. The pod stays off other nodes.
  architectures: [amd64, arm64]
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

# BPF maps count against the pod, and take up to 40 MiB on 256 CPUs.
# The CPU request is far more than the exporter uses. It sets the weight that gets it a CPU on a saturated node.
# There is no CPU limit, since a throttled exporter would miss scrapes just when the node is busy.
resources:
  requests: {cpu: 200m, memory: 96Mi}
  limits: {memory: 256Mi}

nodeSelector:
  kubernetes.io/os: linux
# Maps a node label to the values that keep the pod away. These nodes have no kernel that a pod could measure.
excludeNodes:
  eks.amazonaws.com/compute-type: [fargate]
  type: [virtual-kubelet]
tolerations:
  - operator: Exists
affinity: {}
priorityClassName: ""
podAnnotations: {}

# The prometheus.io annotations. With auto, the pods get them if podMonitor.enabled is auto and finds no CRD.
scrapeAnnotations: auto
# Read the cluster's Prometheus objects, to give the PodMonitor and the PrometheusRule the labels that they select.
# true, false, or auto: when one of the two is first created.
lookUpPrometheus: auto
# Install the rules and dashboards that are written for VictoriaMetrics.
victoriaMetrics: false

podMonitor:
  # true, false, or auto: if the cluster has the CRD.
  enabled: auto
  # The labels by which your Prometheus selects PodMonitors, where they cannot be looked up.
  labels: {}
  # Store this job's histograms as native ones, in place of the classic ones.
  nativeHistograms: false
  # More fields of the endpoint, such as scheme, tlsConfig and basicAuth.
  endpoint:
    interval: 30s

prometheusRule:
  enabled: auto
  labels: {}
  # The label `namespace` for the alerts that name no pod. An AlertmanagerConfig gets only those of its own namespace.
  alertNamespace: ""
  # Labels for every alert. They replace the alert's own.
  alertLabels: {}
  # For the links in each alert: where your readers find docs/alerts.md, and your Grafana.
  runbookUrl: ""
  grafanaUrl: ""
  # The latency objective suits only nodes that serve latency-sensitive work.
  slo: false

dashboards:
  enabled: true
  # The labels by which Grafana's sidecar selects ConfigMaps.
  labels:
    grafana_dashboard: "1"
  annotations: {}
