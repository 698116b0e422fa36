{{- $metadata := include "trimtab.metadata" (list $ "monitoring") | fromYaml }}
{{- $_ := merge $metadata.labels .Values.monitoring.labels }}
{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "trimtab.metadata" (list $ "metrics") | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "trimtab.release" . | nindent 4 }}
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "trimtab.selector" (list $ "metrics") | nindent 6 }}
  endpoints:
    - {port: http, interval: 15s}
{{- end }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | fromYaml | toYaml | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- merge (dict "labels" (dict "grafana_dashboard" "1")) $metadata | toYaml | nindent 2 }}
data:
  trimtab.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
