{{/* Templates that take (list $ "component") name or label one part of the release. */}}

{{- define "trimtab.prefix" -}}
{{ ternary .Release.Name (printf "%s-trimtab" .Release.Name) (contains "trimtab" .Release.Name) | trunc 40 | trimSuffix "-" }}
{{- end }}

{{- define "trimtab.name" -}}
{{ include "trimtab.prefix" (first .) }}-{{ last . }}
{{- end }}

{{- define "trimtab.release" -}}
app.kubernetes.io/name: trimtab
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "trimtab.selector" -}}
{{ include "trimtab.release" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "trimtab.metadata" -}}
name: {{ include "trimtab.name" . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "trimtab.selector" . | nindent 2 }}
{{- end }}

{{/* A part's values. The collector and the aggregator work for the recommender, so they fall back on its. */}}
{{- define "trimtab.values" -}}
{{- $values := deepCopy (get (first .).Values (last .)) }}
{{- if has (last .) (list "collector" "aggregator") }}
{{- $fallback := deepCopy (first .).Values.recommender }}
{{- /* A rule that keeps the recommender's pods apart would keep these off their nodes, and perhaps off all. */}}
{{- $_ := set $fallback "affinity" (pick $fallback.affinity "nodeAffinity") }}
{{- range $field := list "nodeSelector" "tolerations" "affinity" "priorityClassName" "podLabels" "podAnnotations" "extraEnv" }}
{{- $_ := set $values $field (get $values $field | default (get $fallback $field)) }}
{{- end }}
{{- $_ := set $values "resources" (mergeOverwrite $fallback.resources $values.resources) }}
{{- $_ := set $values "enabled" (and $values.enabled $fallback.enabled) }}
{{- end }}
{{- toYaml $values }}
{{- end }}

{{/* The enabled services, each with its RBAC rules. */}}
{{- define "trimtab.services" -}}
{{- $enabled := dict }}
{{- range $name, $rules := .Files.Get "files/roles.yaml" | fromYaml }}
{{- if (include "trimtab.values" (list $ $name) | fromYaml).enabled }}{{ $_ := set $enabled $name $rules }}{{ end }}
{{- end }}
{{- toYaml $enabled }}
{{- end }}

{{/* The API groups of the services that are turned off. Another project may be serving them. */}}
{{- define "trimtab.ignoredGroups" -}}
{{- $groups := list }}
{{- range $name, $role := .Files.Get "files/roles.yaml" | fromYaml }}
{{- if not (get $.Values $name).enabled }}{{ $groups = concat $groups $role.groups }}{{ end }}
{{- end }}
{{- join "," $groups }}
{{- end }}

{{- define "trimtab.image" -}}
image: {{ printf "%s:%s" .Values.image.repository .Values.image.tag | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

{{- define "trimtab.busSecret" -}}
{{ .Values.nats.auth.secret | default (include "trimtab.name" (list . "nats")) }}
{{- end }}

{{- define "trimtab.busUrl" -}}
{{ .Values.nats.url | default (printf "nats://%s:4222" (include "trimtab.name" (list . "nats"))) }}
{{- end }}
