{{- $adoption := (include "sched-exporter.operator" . | fromJson).rules }}
{{- if $adoption }}
{{- $folder := include "sched-exporter.files" . }}
{{- $groups := (.Files.Get (print $folder "/rules/sched_exporter.yml") | fromYaml).groups | required "the chart's link to dashboards/ is broken" }}
{{- if .Values.prometheusRule.slo }}
{{- $groups = concat $groups (.Files.Get (print $folder "/rules/sched_exporter_slo.yml") | fromYaml).groups }}
{{- end }}
{{- $labels := include "sched-exporter.strings" .Values.prometheusRule.alertLabels | fromJson }}
{{- with .Values.prometheusRule.alertNamespace }}
{{- $labels = merge $labels (dict "namespace" (printf "{{ or $labels.namespace %q }}" .)) }}
{{- end }}
{{- range $groups }}
{{- range .rules }}
{{- if .alert }}
{{- $_ := set . "labels" (mergeOverwrite (.labels | default dict) $labels) }}
{{- $annotations := .annotations }}
{{- with $.Values.prometheusRule.runbookUrl }}
{{- $_ = set $annotations "runbook_url" (print . (regexFind "#.*" $annotations.runbook_url)) }}
{{- end }}
{{- with $.Values.prometheusRule.grafanaUrl }}
{{- $_ = set $annotations "dashboard_url" (print (trimSuffix "/" .) (regexFind "(?s)/d/sched-exporter-.*" $annotations.dashboard_url)) }}
{{- end }}
{{- end }}
{{- end }}
{{- end -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "sched-exporter.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  {{- if not (or $adoption.by $adoption.kept) }}
  # WARNING: no Prometheus is known to select these labels. Set prometheusRule.labels to what yours selects.
  {{- end }}
  labels:
    {{- toYaml $adoption.labels | nindent 4 }}
  annotations:
    sched-exporter/added-labels: {{ toJson $adoption.added | quote }}
spec:
  groups:
    {{- toYaml $groups | nindent 4 }}
{{- end }}
