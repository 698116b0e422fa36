{{/* What every pod of the release shares. It meets the restricted Pod Security Standard, as do all but the agent's. */}}

{{- define "trimtab.podMetadata" -}}
{{- $values := include "trimtab.values" . | fromYaml -}}
labels:
  {{- merge (include "trimtab.selector" . | fromYaml) $values.podLabels | toYaml | nindent 2 }}
annotations:
  {{- merge (dict "trimtab.io/config" (include (ternary "trimtab.config.nats" "trimtab.files" (eq (last .) "nats")) . | sha256sum | trunc 16)) $values.podAnnotations | toYaml | nindent 2 }}
{{- end }}

{{- define "trimtab.podSpec" -}}
{{- $values := include "trimtab.values" . | fromYaml -}}
serviceAccountName: {{ include "trimtab.name" . }}
enableServiceLinks: false
securityContext:
  {{- include "trimtab.podSecurity" . | nindent 2 }}
topologySpreadConstraints:
  - topologyKey: kubernetes.io/hostname
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        {{- include "trimtab.selector" . | nindent 8 }}
{{- range $field, $value := merge (pick $values "nodeSelector" "tolerations" "affinity" "priorityClassName") (pick (first .).Values "imagePullSecrets") }}
{{- if $value }}
{{ dict $field $value | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{/* Our image names its own user, so its pods need no ids. NATS's runs as root unless it is given some. */}}
{{- define "trimtab.podSecurity" -}}
{{- $ := first . }}
{{- $context := deepCopy $.Values.podSecurityContext }}
{{- $clusterAssignsIds := $.Capabilities.APIVersions.Has "security.openshift.io/v1" }}
{{- if and (eq (last .) "nats") (eq $.Values.nats.userIds "auto") (not $clusterAssignsIds) }}
{{- range $field := list "runAsUser" "runAsGroup" "fsGroup" }}
{{- if not (hasKey $context $field) }}{{ $_ := set $context $field 65532 }}{{ end }}
{{- end }}
{{- end }}
{{- toYaml $context }}
{{- end }}

{{- define "trimtab.containerSecurity" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* Takes (list SETTINGS EXTRA_VARIABLES). */}}
{{- define "trimtab.env" -}}
{{- /* Server-side apply refuses a name that comes twice, so only its last value is kept. */}}
{{- $lastIndex := dict }}
{{- range $index, $variable := last . }}{{ $_ := set $lastIndex $variable.name $index }}{{ end }}
{{- range $setting, $value := first . }}
{{- if and $value (not (hasKey $lastIndex (printf "TRIMTAB_%s" $setting))) }}
- {name: TRIMTAB_{{ $setting }}, value: {{ quote $value }}}
{{- end }}
{{- end }}
{{- range $index, $variable := last . }}
{{- if eq $index (get $lastIndex $variable.name) }}
{{- toYaml (list $variable) | nindent 0 }}
{{- end }}
{{- end }}
{{- end }}

{{- define "trimtab.busVolume" -}}
{{- $ := first . }}
{{- $name := last . }}
{{- $nats := $.Values.nats -}}
- name: nats
  projected:
    sources:
      {{- if ne $nats.auth.kind "none" }}
      - secret:
          name: {{ include "trimtab.busSecret" $ }}
          items: [{key: {{ $name }}, path: secret}]
      {{- end }}
      {{- with $nats.tls.secret }}
      - secret: {name: {{ quote . }}, items: [{key: ca.crt, path: ca.crt}]}
      {{- end }}
      {{- with $nats.tls.clientSecret }}
      - secret: {name: {{ quote . }}, items: [{key: tls.crt, path: tls.crt}, {key: tls.key, path: tls.key}]}
      {{- end }}
{{- end }}

{{- define "trimtab.disruptionBudget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "trimtab.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  # While NATS is away no service is ready, and that must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "trimtab.selector" . | nindent 6 }}
{{- end }}
