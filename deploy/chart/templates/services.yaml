{{- $names := include "trimtab.services" . | fromYaml | keys | sortAlpha }}
{{- range $name := ternary (append $names "workbench") $names .Values.workbench.enabled }}
{{- $part := list $ $name }}
{{- $values := include "trimtab.values" $part | fromYaml }}
{{- $alone := eq $name "workbench" }}
{{- $settings := include (ternary "trimtab.workbenchSettings" "trimtab.settings" $alone) $part | fromYaml }}
{{- $files := include "trimtab.files" $part | fromYaml }}
{{- $secrets := include "trimtab.secrets" $part | fromYaml }}
{{- $ports := dict }}
{{- range $setting, $value := $settings }}
{{- if and (hasSuffix "_LISTEN" $setting) (hasPrefix "0.0.0.0:" $value) }}
{{- $_ := set $ports (trimSuffix "_LISTEN" $setting | lower) (trimPrefix "0.0.0.0:" $value) }}
{{- end }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "trimtab.metadata" $part | nindent 2 }}
spec:
  {{- if $alone }}
  replicas: 1
  strategy: {type: Recreate}
  {{- else }}
  replicas: {{ $values.replicas }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "trimtab.selector" $part | nindent 6 }}
  template:
    metadata:
      {{- include "trimtab.podMetadata" $part | nindent 6 }}
    spec:
      {{- include "trimtab.podSpec" $part | nindent 6 }}
      containers:
        - name: {{ $name }}
          {{- include "trimtab.image" $ | nindent 10 }}
          args: [run, {{ ternary "simulator" $name $alone }}]
          env:
            {{- include "trimtab.env" (list $settings $values.extraEnv) | trim | nindent 12 }}
          ports:
            - {name: http, containerPort: 8080}
            {{- range $port, $number := $ports }}
            - {name: {{ $port }}, containerPort: {{ $number }}}
            {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          resources:
            {{- toYaml $values.resources | nindent 12 }}
          {{- include "trimtab.containerSecurity" $ | nindent 10 }}
          {{- if or (not $alone) $files $values.tokenSecret }}
          volumeMounts:
            {{- if not $alone }}
            - {name: nats, mountPath: /etc/trimtab/nats, readOnly: true}
            {{- end }}
            {{- if $files }}
            - {name: config, mountPath: /etc/trimtab/config, readOnly: true}
            {{- end }}
            {{- range $folder, $secret := $secrets }}
            {{- if $secret }}
            - {name: {{ $folder }}, mountPath: /etc/trimtab/{{ $folder }}, readOnly: true}
            {{- end }}
            {{- end }}
      volumes:
          {{- end }}
        {{- if not $alone }}
        {{- include "trimtab.busVolume" $part | nindent 8 }}
        {{- end }}
        {{- if $files }}
        - name: config
          configMap: {name: {{ include "trimtab.name" $part }}}
        {{- end }}
        {{- range $folder, $secret := $secrets }}
        {{- if $secret }}
        - name: {{ $folder }}
          {{- /* The webhook fails open, so a certificate that is late must not keep the service from starting. */}}
          secret: {secretName: {{ quote $secret }}, optional: {{ eq $folder "webhook" }}}
        {{- end }}
        {{- end }}
{{- with $files }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "trimtab.metadata" $part | nindent 2 }}
data:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- if $ports }}
{{ include "trimtab.listeners" (list $ $ports $name) }}
{{- end }}
---
{{- if $alone }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "trimtab.metadata" $part | nindent 2 }}
automountServiceAccountToken: false
{{- else }}
{{ include "trimtab.disruptionBudget" $part }}
{{- end }}
{{- end }}
