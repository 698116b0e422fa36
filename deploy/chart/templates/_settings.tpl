{{/* A service's settings, without the TRIMTAB_ prefix. Empty ones are left out. */}}
{{- define "trimtab.settings" -}}
{{- $ := first . }}
{{- $name := last . }}
{{- $values := get $.Values $name }}
{{- $ports := (get ($.Files.Get "files/roles.yaml" | fromYaml) $name).ports }}
{{- $files := include "trimtab.files" . | fromYaml }}
{{- $nats := $.Values.nats -}}
LISTEN: 0.0.0.0:8080
LOG_LEVEL: {{ $.Values.logLevel }}
NAMESPACES: {{ join "," $.Values.namespaces | quote }}
OTLP_ENDPOINT: {{ $.Values.otlpEndpoint | quote }}
{{ include "trimtab.busSettings" . }}
{{- if eq $name "watcher" }}
STREAM_REPLICAS: {{ $nats.replicas }}
IGNORED_GROUPS: {{ include "trimtab.ignoredGroups" $ | quote }}
{{- else if has $name (list "collector" "recommender") }}
PERIOD: {{ $.Values.recommender.period }}
{{- else if eq $name "aggregator" }}
PERIOD: {{ $.Values.recommender.period }}
REPORTS_PER_SECOND: {{ $.Values.recommender.reportsPerSecond }}
{{- else if eq $name "contention" }}
SOLVER: {{ $values.solver }}
{{- else if eq $name "resizer" }}
WRITES_PER_SECOND: {{ $values.writesPerSecond }}
{{- else if eq $name "horizontal" }}
PERIOD: {{ $.Values.recommender.period }}
WRITES_PER_SECOND: {{ $values.writesPerSecond }}
METRICS_RULES: /etc/trimtab/config/rules.yaml
{{- if $values.jobs.namespaces }}
GRPC_LISTEN: 0.0.0.0:{{ $ports.grpc }}
GRPC_ADDRESS: {{ include "trimtab.name" . }}.{{ $.Release.Namespace }}.svc:{{ $ports.grpc }}
JOB_ACCOUNT: {{ include "trimtab.name" (list $ "algorithm-job") }}
{{- $images := list }}
{{- range $type, $image := $values.jobs.images }}{{ $images = append $images (printf "%s=%s" $type $image) }}{{ end }}
JOB_IMAGES: {{ join "," $images | quote }}
{{- end }}
{{- if $values.webhook.enabled }}
WEBHOOK_LISTEN: 0.0.0.0:{{ $ports.webhook }}
WEBHOOK_CERTIFICATES: /etc/trimtab/webhook
{{- end }}
{{- else if eq $name "gameserver" }}
PERIOD: {{ $.Values.recommender.period }}
WRITES_PER_SECOND: {{ $values.writesPerSecond }}
PROBES: {{ quote $values.probes }}
HOST_PORTS: {{ quote $values.hostPorts }}
SDK_LISTEN: 0.0.0.0:{{ $ports.sdk }}
SDK_URL: http://{{ include "trimtab.name" . }}.{{ $.Release.Namespace }}.svc:{{ $ports.sdk }}
SDK_IMAGE: {{ (include "trimtab.image" $ | fromYaml).image | quote }}
{{- if $values.tokenSecret }}
API_LISTEN: 0.0.0.0:{{ $ports.api }}
TOKEN_FILE: /etc/trimtab/tokens/tokens
{{- end }}
{{- if $values.kedaNamespace }}
SCALER_LISTEN: 0.0.0.0:{{ $ports.scaler }}
{{- end }}
{{- else if eq $name "simulator" }}
API_LISTEN: "off"
{{- else if eq $name "console" }}
{{- if $values.tokenSecret }}
API_LISTEN: 0.0.0.0:{{ $ports.api }}
TOKEN_FILE: /etc/trimtab/tokens/tokens
{{- end }}
{{- if and $.Values.workbench.enabled $.Values.workbench.tokenSecret }}
WORKBENCH_URL: http://{{ include "trimtab.name" (list $ "workbench") }}:{{ ($.Files.Get "files/roles.yaml" | fromYaml).simulator.ports.api }}
WORKBENCH_TOKEN_FILE: /etc/trimtab/workbench/tokens
{{- end }}
{{- end }}
{{- if hasKey $files "metrics.yaml" }}
PROMETHEUS_URL: {{ $.Values.recommender.prometheusUrl | quote }}
METRICS_CONFIG: /etc/trimtab/config/metrics.yaml
{{- end }}
{{- if hasKey $files "scheduler.yaml" }}
SCHEDULER_CONFIG: /etc/trimtab/config/scheduler.yaml
{{- end }}
{{- end }}

{{- define "trimtab.busSettings" -}}
{{- $ := first . }}
{{- $name := last . }}
{{- $nats := $.Values.nats -}}
NATS_URL: {{ include "trimtab.busUrl" $ | quote }}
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
{{- end }}

{{/* The workbench is a simulator with no bus. Without tokens it listens inside its pod, for `kubectl port-forward`. */}}
{{- define "trimtab.workbenchSettings" -}}
{{- $ := first . }}
{{- $values := $.Values.workbench -}}
LISTEN: 0.0.0.0:8080
LOG_LEVEL: {{ $.Values.logLevel }}
ORIGINS: {{ join "," $values.origins | quote }}
{{- if $values.tokenSecret }}
API_LISTEN: 0.0.0.0:{{ ($.Files.Get "files/roles.yaml" | fromYaml).simulator.ports.api }}
TOKEN_FILE: /etc/trimtab/tokens/tokens
{{- end }}
{{- if $.Values.simulator.schedulerConfig }}
SCHEDULER_CONFIG: /etc/trimtab/config/scheduler.yaml
{{- end }}
{{- end }}

{{/* The Secrets that a service mounts, by their folders under /etc/trimtab. */}}
{{- define "trimtab.secrets" -}}
{{- $ := first . }}
{{- $name := last . }}
{{- $values := get $.Values $name -}}
tokens: {{ $values.tokenSecret | default "" | quote }}
{{- if and (eq $name "console") $.Values.workbench.enabled }}
workbench: {{ quote $.Values.workbench.tokenSecret }}
{{- end }}
{{- if has $name (list "collector" "horizontal" "console") }}
prometheus: {{ quote $.Values.recommender.metricsSecret }}
{{- end }}
{{- if ($values.webhook).enabled }}
webhook: {{ $values.webhook.secret | default (printf "%s-webhook" (include "trimtab.name" .)) | quote }}
{{- end }}
{{- end }}

{{/* Files that a pod reads once. A hash of them is on the pod, so that a change restarts it. */}}
{{- define "trimtab.files" -}}
{{- $values := (first .).Values }}
{{- $name := last . }}
{{- $files := dict }}
{{- if has $name (list "collector" "recommender" "aggregator" "horizontal" "console") }}
{{- $_ := set $files "metrics.yaml" (toYaml $values.recommender.metrics) }}
{{- end }}
{{- if eq $name "horizontal" }}
{{- $_ := set $files "rules.yaml" (toYaml $values.horizontal.rules) }}
{{- end }}
{{- if and (has $name (list "simulator" "workbench")) $values.simulator.schedulerConfig }}
{{- $_ := set $files "scheduler.yaml" (toYaml $values.simulator.schedulerConfig) }}
{{- end }}
{{- toYaml $files }}
{{- end }}

{{- define "trimtab.config.nats" -}}
{{- $nats := (first .).Values.nats -}}
port: 4222
http_port: 8222
jetstream { store_dir: /data }
{{- /* Passwords are made as a server starts. Naming the services here restarts it when a release adds one. */}}
# A user for each of: {{ (first .).Files.Get "files/roles.yaml" | fromYaml | keys | sortAlpha | join ", " }}, agent, viewer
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
