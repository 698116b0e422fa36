{{/* A service's settings, without the TRIMTAB_ prefix. Empty ones are left out. */}}
{{- define "trimtab.settings" -}}
{{- $ := first . }}
{{- $name := last . }}
{{- $values := get $.Values $name }}
{{- $nats := $.Values.nats -}}
LISTEN: 0.0.0.0:8080
LOG_LEVEL: {{ $.Values.logLevel }}
NAMESPACES: {{ join "," $.Values.namespaces | quote }}
OTLP_ENDPOINT: {{ $.Values.otlpEndpoint | quote }}
NATS_URL: {{ $nats.url | default (printf "nats://%s:4222" (include "trimtab.name" (list $ "nats"))) | quote }}
{{- if eq $nats.auth.kind "password" }}
NATS_USER: {{ $name }}
NATS_PASSWORD_FILE: /etc/trimtab/nats/secret
{{- else if eq $nats.auth.kind "credentials" }}
NATS_CREDENTIALS_FILE: /etc/trimtab/nats/secret
{{- end }}
{{- if $nats.tls.secret }}
NATS_CA_FILE: /etc/trimtab/nats/ca.crt
{{- end }}
{{- if $nats.tls.clientSecret }}
NATS_CERT_FILE: /etc/trimtab/nats/tls.crt
NATS_KEY_FILE: /etc/trimtab/nats/tls.key
{{- end }}
{{- if eq $name "watcher" }}
STREAM_REPLICAS: {{ $nats.replicas }}
{{- else if eq $name "recommender" }}
PERIOD: {{ $values.period }}
REPORTS_PER_SECOND: {{ $values.reportsPerSecond }}
PROMETHEUS_URL: {{ $values.prometheusUrl | quote }}
METRICS_CONFIG: /etc/trimtab/metrics/metrics.yaml
{{- else if eq $name "contention" }}
SOLVER: {{ $values.solver }}
{{- else if eq $name "resizer" }}
WRITES_PER_SECOND: {{ $values.writesPerSecond }}
{{- end }}
{{- end }}

{{/* Files that a pod reads once. A hash of them is on the pod, so that a change restarts it. */}}
{{- define "trimtab.config.service" -}}
{{ (get (first .).Values (last .)).metrics | default dict | toYaml }}
{{- end }}

{{- define "trimtab.config.nats" -}}
{{- $nats := (first .).Values.nats -}}
port: 4222
http_port: 8222
jetstream { store_dir: /data }
include "../nats-users/users.conf"
{{- $tls := "tls { cert_file: /etc/nats-tls/tls.crt, key_file: /etc/nats-tls/tls.key, ca_file: /etc/nats-tls/ca.crt }" }}
{{- if $nats.tls.secret }}
{{ $tls }}
{{- end }}
{{- if gt (int $nats.replicas) 1 }}
cluster {
  name: trimtab
  port: 6222
  no_advertise: true
  include "../nats-users/routes.conf"
  {{- if $nats.tls.secret }}
  {{ $tls }}
  {{- end }}
}
{{- end }}
{{- end }}
