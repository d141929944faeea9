{{- define "sched-exporter.name" -}}
{{ contains .Chart.Name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) }}
{{- end }}

{{- define "sched-exporter.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "sched-exporter.labels" -}}
{{ include "sched-exporter.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Takes a list of the root context and extra labels. `--set` parses 1 as a number, but a label must be a string. */}}
{{- define "sched-exporter.labelsWith" -}}
{{- $labels := include "sched-exporter.labels" (first .) | fromYaml }}
{{- range $name, $value := last . }}
{{- $_ := set $labels $name (toString $value) }}
{{- end }}
{{- toYaml $labels }}
{{- end }}
