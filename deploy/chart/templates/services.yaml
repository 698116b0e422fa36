{{- range $name, $_ := include "trimtab.services" . | fromYaml }}
{{- $part := list $ $name }}
{{- $values := get $.Values $name }}
{{- $nats := $.Values.nats }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "trimtab.metadata" $part | nindent 2 }}
spec:
  replicas: {{ $values.replicas }}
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
          args: [run, {{ $name }}]
          env:
            {{- range $setting, $value := include "trimtab.settings" $part | fromYaml }}
            {{- if $value }}
            - {name: TRIMTAB_{{ $setting }}, value: {{ quote $value }}}
            {{- end }}
            {{- end }}
            {{- with $values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: http, containerPort: 8080}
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
          volumeMounts:
            - {name: nats, mountPath: /etc/trimtab/nats, readOnly: true}
            {{- if eq $name "recommender" }}
            - {name: metrics, mountPath: /etc/trimtab/metrics, readOnly: true}
            {{- if $values.metricsSecret }}
            - {name: prometheus, mountPath: /etc/trimtab/prometheus, readOnly: true}
            {{- end }}
            {{- end }}
      volumes:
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
        {{- if eq $name "recommender" }}
        - name: metrics
          configMap: {name: {{ include "trimtab.name" $part }}}
        {{- with $values.metricsSecret }}
        - name: prometheus
          secret: {secretName: {{ quote . }}}
        {{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "trimtab.metadata" $part | nindent 2 }}
data:
  metrics.yaml: |
    {{- include "trimtab.config.service" $part | nindent 4 }}
        {{- end }}
---
{{ include "trimtab.disruptionBudget" $part }}
{{- end }}
