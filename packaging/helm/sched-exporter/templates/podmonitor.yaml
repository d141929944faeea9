{{- $adoption := (include "sched-exporter.operator" . | fromJson).monitor }}
{{- if $adoption }}
{{- $endpoint := .Values.podMonitor.endpoint | default dict -}}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "sched-exporter.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  {{- if not (or $adoption.by $adoption.kept) }}
  # WARNING: no Prometheus is known to select these labels. Set podMonitor.labels to what yours selects.
  {{- end }}
  labels:
    {{- toYaml $adoption.labels | nindent 4 }}
  annotations:
    sched-exporter/added-labels: {{ toJson $adoption.added | quote }}
spec:
  {{- if .Values.podMonitor.nativeHistograms }}
  {{- if .Values.victoriaMetrics }}
  {{- fail "the rules for victoriaMetrics read only classic histograms: turn off podMonitor.nativeHistograms" }}
  {{- end }}
  scrapeNativeHistograms: true
  # Only the first of these carries native histograms.
  scrapeProtocols: [PrometheusProto, PrometheusText0.0.4]
  {{- end }}
  selector:
    matchLabels:
      {{- include "sched-exporter.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
      # Keeps the namespace, pod and container labels that the exporter sets, which name the measured cgroup.
      honorLabels: true
      relabelings:
        # The rules find the exporter by this name.
        - {action: replace, targetLabel: job, replacement: sched-exporter}
        # A pod's address changes with each restart, which would reset the long windows.
        - {action: replace, targetLabel: instance, sourceLabels: [__meta_kubernetes_pod_node_name]}
        # With these target labels, the node's own services would seem to be in the exporter's pod.
        - {action: labeldrop, regex: namespace|pod|container}
        {{- range $endpoint.relabelings }}
        - {{ toJson . }}
        {{- end }}
      {{- with omit $endpoint "relabelings" "honorLabels" "port" }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
{{- end }}
