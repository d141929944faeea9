{{/*
Takes a list of the root context, a kind of the operator's, and its `enabled`. Gives "true" if the chart creates it.
Without a cluster, helm knows no kinds at all, not even DaemonSet. "auto" then assumes that the operator is there.
*/}}
{{- define "sched-exporter.creates" -}}
{{- $known := (first .).Capabilities.APIVersions }}
{{- if eq (toString (last .)) "auto" }}
  {{- if or ($known.Has (print "monitoring.coreos.com/v1/" (index . 1))) (not ($known.Has "apps/v1/DaemonSet")) }}true{{ end }}
{{- else if last . }}true{{ end }}
{{- end }}

{{/* Takes the arguments of `lookup`. A template cannot catch its error, but helm prints this name with it. */}}
{{- define "if you may not read this, set lookUpPrometheus=false" -}}
{{- lookup (index . 0) (index . 1) (index . 2) (index . 3) | toJson }}
{{- end }}

{{/*
Finds the labels with which a Prometheus selects one of the chart's objects. It takes a dict:
  root     the root context
  kind     of the object
  field    how the names of the two selectors begin in a Prometheus object
  given    the user's labels, which always stay
  servers  the Prometheus objects to consider
  installed  the object as it is in the cluster, or an empty dict
It gives JSON: the `labels`, the servers `by` which they are selected, and `why` each of the others does not select them.
`added` are the labels that the chart chose itself. The object notes them in an annotation, so that an upgrade with no
servers to go by can use them again, and then `kept` is true.
*/}}
{{- define "sched-exporter.adoption" -}}
{{- $lookup := "if you may not read this, set lookUpPrometheus=false" }}
{{- $namespace := .root.Release.Namespace }}
{{- $given := include "sched-exporter.strings" .given | fromJson }}
{{- $labels := include "sched-exporter.labelsWith" (list .root $given) | fromYaml }}
{{- $field := print .field "Selector" }}
{{- $namespaceField := print .field "NamespaceSelector" }}

{{- $watching := list }}
{{- $why := list }}
{{- range .servers }}
  {{- $title := printf "%s %s/%s" .kind .metadata.namespace .metadata.name }}
  {{- /* To the operator, an empty selector matches all. A missing one matches no object, and its own namespace. */}}
  {{- $watches := or (hasKey .spec $namespaceField) (eq .metadata.namespace $namespace) }}
  {{- with get .spec $namespaceField }}
    {{- /* With --create-namespace, it does not exist yet. */}}
    {{- $found := include $lookup (list "v1" "Namespace" "" $namespace) | fromJson }}
    {{- $ours := dig "metadata" "labels" (dict "kubernetes.io/metadata.name" $namespace) $found }}
    {{- $watches = include "sched-exporter.selects" (list . $ours) }}
  {{- end }}
  {{- if not (hasKey .spec $field) }}
    {{- $why = append $why (printf "%s has no %s." $title $field) }}
  {{- else if not $watches }}
    {{- $why = append $why (printf "%s does not watch the namespace %s: see its %s." $title $namespace $namespaceField) }}
  {{- else }}
    {{- $why = append $why (printf "%s selects %s" $title (get .spec $field | toJson)) }}
    {{- $watching = append $watching . }}
  {{- end }}
{{- end }}

{{- /* The choices, best first: the user's labels, the installed object's, none, those for this namespace, and any. */}}
{{- $choices := dict "0" list "1" list "2" list "3" list "4" list }}
{{- $installed := .installed }}
{{- $own := deepCopy $labels }}
{{- range $watching }}
  {{- $selector := get .spec $field }}
  {{- $completed := include "sched-exporter.completed" (list $selector $labels) | fromJson }}
  {{- range $name, $value := $given }}
    {{- $_ := set $completed $name $value }}
  {{- end }}
  {{- if include "sched-exporter.selects" (list $selector $completed) }}
    {{- $rank := "4" }}
    {{- if deepEqual $completed $labels }}
      {{- $rank = empty $given | ternary "2" "0" }}
    {{- else if include "sched-exporter.selects" (list $selector (dig "metadata" "labels" dict $installed)) }}
      {{- $rank = "1" }}
    {{- else if eq .metadata.namespace $namespace }}
      {{- $rank = "3" }}
    {{- end }}
    {{- $_ := set $choices $rank (append (get $choices $rank) $completed | uniq) }}
  {{- end }}
{{- end }}
{{- $best := coalesce (get $choices "0") (get $choices "1") (get $choices "2") (get $choices "3") (get $choices "4") | default list }}
{{- $kept := and (not .servers) (not (empty $installed)) }}
{{- if eq (len $best) 1 }}
  {{- $labels = first $best }}
{{- else if $kept }}
  {{- $labels = merge $labels (dig "metadata" "annotations" "sched-exporter/added-labels" "{}" $installed | fromJson) }}
{{- else if not (or .servers $given) }}
  {{- /* There is nothing to go by. This is the usual name of that chart's release. */}}
  {{- $_ := set $labels "release" "kube-prometheus-stack" }}
{{- end }}

{{- $by := list }}
{{- range $watching }}
  {{- if include "sched-exporter.selects" (list (get .spec $field) $labels) }}
    {{- $by = append $by . }}
  {{- end }}
{{- end }}
{{- $added := dict }}
{{- range $name, $value := $labels }}
  {{- if ne (get $own $name) $value }}{{ $_ := set $added $name $value }}{{ end }}
{{- end }}
{{- dict "labels" $labels "added" $added "by" $by "why" $why "kept" $kept | toJson }}
{{- end }}

{{/* Gives JSON, with the adoption of the `monitor` and of the `rules`. One that the chart does not create is missing. */}}
{{- define "sched-exporter.operator" -}}
{{- $monitor := include "sched-exporter.creates" (list . "PodMonitor" .Values.podMonitor.enabled) }}
{{- $rules := include "sched-exporter.creates" (list . "PrometheusRule" .Values.prometheusRule.enabled) }}
{{- $found := dict "Prometheus" list "PrometheusAgent" list }}
{{- $installed := dict }}
{{- $has_new := false }}
{{- range $kind, $creates := dict "PodMonitor" $monitor "PrometheusRule" $rules }}
  {{- $object := dict }}
  {{- if and $creates $.Release.IsUpgrade ($.Capabilities.APIVersions.Has (print "monitoring.coreos.com/v1/" $kind)) }}
    {{- $object = lookup "monitoring.coreos.com/v1" $kind $.Release.Namespace (include "sched-exporter.name" $) }}
  {{- end }}
  {{- $_ := set $installed $kind $object }}
  {{- if and $creates (empty $object) }}{{ $has_new = true }}{{ end }}
{{- end }}
{{- /* A plain upgrade must work for an account that is confined to its namespace, and a refused lookup cannot be caught. */}}
{{- $look_up := toString .Values.lookUpPrometheus }}
{{- if and (or $monitor $rules) (ne $look_up "false") (or $has_new (eq $look_up "true")) }}
  {{- range $kind, $version := dict "Prometheus" "monitoring.coreos.com/v1" "PrometheusAgent" "monitoring.coreos.com/v1alpha1" }}
    {{- if $.Capabilities.APIVersions.Has (print $version "/" $kind) }}
      {{- $list := include "if you may not read this, set lookUpPrometheus=false" (list $version $kind "" "") | fromJson }}
      {{- $_ := set $found $kind ($list.items | default list) }}
    {{- end }}
  {{- end }}
{{- end }}

{{- $result := dict }}
{{- $scrapers := list }}
{{- if $monitor }}
  {{- $servers := concat $found.Prometheus $found.PrometheusAgent }}
  {{- $adoption := dict "root" . "kind" "PodMonitor" "field" "podMonitor" "given" .Values.podMonitor.labels "servers" $servers "installed" $installed.PodMonitor }}
  {{- $_ := set $result "monitor" (include "sched-exporter.adoption" $adoption | fromJson) }}
  {{- range $result.monitor.by }}
    {{- if eq .kind "Prometheus" }}{{ $scrapers = append $scrapers . }}{{ end }}
  {{- end }}
{{- end }}
{{- if $rules }}
  {{- /* The rules belong where the series are. An agent evaluates none. */}}
  {{- $servers := $scrapers | default $found.Prometheus }}
  {{- $adoption := dict "root" . "kind" "PrometheusRule" "field" "rule" "given" .Values.prometheusRule.labels "servers" $servers "installed" $installed.PrometheusRule }}
  {{- $_ := set $result "rules" (include "sched-exporter.adoption" $adoption | fromJson) }}
{{- end }}
{{- toJson $result }}
{{- end }}

{{/* Gives "true" if the pods get the prometheus.io annotations. */}}
{{- define "sched-exporter.annotates" -}}
{{- if kindIs "bool" .Values.scrapeAnnotations }}
  {{- if .Values.scrapeAnnotations }}true{{ end }}
{{- else if and .Values.podMonitor.enabled (not (include "sched-exporter.creates" (list . "PodMonitor" .Values.podMonitor.enabled))) -}}
true
{{- end }}
{{- end }}
