{{- $repository := required "set image.repository to where you pushed the image" .Values.image.repository }}
{{- $security := .Values.securityContext | default dict | deepCopy }}
{{- $capabilities := $security.capabilities | default dict }}
{{- $_ := set $capabilities "add" (concat ($capabilities.add | default list) (.Values.extraCapabilities | default list) | uniq) }}
{{- $_ = set $security "capabilities" $capabilities -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ include "sched-exporter.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "sched-exporter.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "sched-exporter.selector" . | nindent 6 }}
  updateStrategy:
    rollingUpdate:
      maxUnavailable: 10%
  template:
    metadata:
      labels:
        {{- include "sched-exporter.labels" . | nindent 8 }}
        {{- if include "sched-exporter.annotates" . }}
        # The usual scrape config for annotations copies a pod's labels, and the rules find the exporter by this job.
        job: sched-exporter
        {{- end }}
      annotations: {{ include "sched-exporter.podAnnotations" . }}
    spec:
      # In a pid namespace of its own, the exporter could not find starved tasks outside its pod.
      hostPID: true
      automountServiceAccountToken: false
      enableServiceLinks: false
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      affinity: {{ include "sched-exporter.affinity" . }}
      priorityClassName: {{ .Values.priorityClassName | quote }}
      containers:
        - name: exporter
          {{- /* A number from a file is a float, which only toJson writes without an exponent. */}}
          image: "{{ $repository }}:{{ .Values.image.tag | default .Chart.AppVersion | toJson | trimAll "\"" }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - --web.listen-address=:{{ .Values.port }}
            - --path.sysfs=/host/sys
            - --path.rootfs=/host
            {{- if .Values.webConfigSecret }}
            - --web.config.file=/etc/sched_exporter/web.yml
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - name: metrics
              containerPort: {{ .Values.port }}
          readinessProbe:
            {{- if .Values.webConfigSecret }}
            # kubelet has neither a password nor a client certificate, so it can only check that the port is open.
            tcpSocket: {port: metrics}
            {{- else }}
            httpGet: {port: metrics, path: /-/ready}
            {{- end }}
            timeoutSeconds: 5
          # The port opens at once, but answers only when the probes are attached, which is slow on an overloaded node.
          startupProbe:
            {{- if .Values.webConfigSecret }}
            tcpSocket: {port: metrics}
            {{- else }}
            httpGet: {port: metrics, path: /-/healthy}
            {{- end }}
            timeoutSeconds: 5
            periodSeconds: 5
            failureThreshold: 120
          # A minute, like the watchdog of the systemd unit.
          livenessProbe:
            {{- if .Values.webConfigSecret }}
            tcpSocket: {port: metrics}
            {{- else }}
            httpGet: {port: metrics, path: /-/healthy}
            {{- end }}
            timeoutSeconds: 5
            periodSeconds: 10
            failureThreshold: 6
          securityContext: {{ toJson $security }}
          resources: {{ include "sched-exporter.resources" . }}
          volumeMounts:
            - name: sys
              mountPath: /host/sys
              readOnly: true
              {{- if semverCompare ">=1.31-0" .Capabilities.KubeVersion.Version }}
              # readOnly alone leaves the mounts below it writable, such as the cgroups.
              recursiveReadOnly: IfPossible
              {{- end }}
            # Pod names are read from the symbolic links themselves, so the logs that they point at are not mounted.
            - name: container-links
              mountPath: /host/var/log/containers
              readOnly: true
            {{- if .Values.webConfigSecret }}
            - name: web-config
              mountPath: /etc/sched_exporter
              readOnly: true
            {{- end }}
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - name: sys
          hostPath: {path: /sys, type: Directory}
        - name: container-links
          hostPath: {path: /var/log/containers, type: Directory}
        {{- with .Values.webConfigSecret }}
        - name: web-config
          secret: {secretName: {{ quote . }}}
        {{- end }}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
