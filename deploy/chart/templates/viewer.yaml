{{- /* How `trimtab status`, `top` and `explain` find the bus, and the rights that they need to. */}}
{{- $nats := .Values.nats }}
{{- $secret := include "trimtab.busSecret" . }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "trimtab.metadata" (list . "bus") | nindent 2 }}
data:
  url: {{ include "trimtab.busUrl" . | quote }}
  auth: {{ quote $nats.auth.kind }}
  secret: {{ quote $secret }}
  tlsSecret: {{ quote $nats.tls.secret }}
  clientSecret: {{ quote $nats.tls.clientSecret }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "trimtab.metadata" (list . "viewer") | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [configmaps, pods], verbs: [list]}
  - {apiGroups: [""], resources: [services], verbs: [get]}
  - {apiGroups: [""], resources: [secrets], verbs: [get], resourceNames: [{{ printf "%s-viewer" $secret | quote }}]}
  {{- if not $nats.url }}
  - apiGroups: [""]
    resources: [pods/portforward]
    verbs: [get, create]
    resourceNames:
      {{- range until (int $nats.replicas) }}
      - {{ include "trimtab.name" (list $ "nats") }}-{{ . }}
      {{- end }}
  {{- end }}
