{{- define "trimtab.role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}
metadata:
  {{- toYaml .metadata | nindent 2 }}
rules:
  {{- toYaml .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}Binding
metadata:
  {{- toYaml .metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ .kind }}
  name: {{ .metadata.name }}
subjects:
  - kind: ServiceAccount
    name: {{ .metadata.name }}
    namespace: {{ .home | quote }}
{{- end }}

{{- range $name, $rules := include "trimtab.services" . | fromYaml }}
{{- $metadata := include "trimtab.metadata" (list $ $name) | fromYaml }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- toYaml $metadata | nindent 2 }}
automountServiceAccountToken: {{ not (empty (concat $rules.cluster $rules.namespaced)) }}
{{- with concat $rules.cluster (ternary $rules.namespaced list (empty $.Values.namespaces)) }}
{{- include "trimtab.role" (dict "kind" "ClusterRole" "metadata" (omit $metadata "namespace") "rules" . "home" $.Release.Namespace) }}
{{- end }}
{{- if $rules.namespaced }}
{{- range uniq $.Values.namespaces }}
{{- include "trimtab.role" (dict "kind" "Role" "metadata" (merge (dict "namespace" .) $metadata) "rules" $rules.namespaced "home" $.Release.Namespace) }}
{{- end }}
{{- end }}
{{- end }}
