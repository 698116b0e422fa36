{{- if not .Values.nats.url }}
{{- $part := list $ "nats" }}
{{- $name := include "trimtab.name" $part }}
{{- $nats := .Values.nats }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "trimtab.metadata" $part | nindent 2 }}
{{- $secret := include "trimtab.busSecret" . }}
{{- $rules := list
  (dict "apiGroups" (list "") "resources" (list "secrets") "verbs" (list "create"))
  (dict "apiGroups" (list "") "resources" (list "secrets") "verbs" (list "get" "patch") "resourceNames" (list $secret (printf "%s-viewer" $secret)))
  (dict "apiGroups" (list "") "resources" (list "serviceaccounts") "verbs" (list "get") "resourceNames" (list $secret))
}}
{{- include "trimtab.role" (dict "kind" "Role" "metadata" (include "trimtab.metadata" $part | fromYaml) "rules" $rules "home" .Release.Namespace) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "trimtab.metadata" $part | nindent 2 }}
data:
  nats.conf: |
    {{- include "trimtab.config.nats" $part | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "trimtab.metadata" $part | nindent 2 }}
spec:
  selector:
    {{- include "trimtab.selector" $part | nindent 4 }}
  ports:
    - {name: nats, port: 4222, appProtocol: tcp}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "trimtab.metadata" (list $ "routes") | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "trimtab.selector" $part | nindent 4 }}
  ports:
    - {name: routes, port: 6222, appProtocol: tcp}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "trimtab.metadata" $part | nindent 2 }}
spec:
  serviceName: {{ include "trimtab.name" (list $ "routes") }}
  replicas: {{ $nats.replicas }}
  podManagementPolicy: Parallel
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}
  selector:
    matchLabels:
      {{- include "trimtab.selector" $part | nindent 6 }}
  template:
    metadata:
      {{- include "trimtab.podMetadata" $part | nindent 6 }}
    spec:
      {{- include "trimtab.podSpec" $part | nindent 6 }}
      initContainers:
        # Passwords are made here and not by Helm, so that the chart renders the same every time.
        - name: users
          {{- include "trimtab.image" . | nindent 10 }}
          args:
            - bus-users
            - --secret={{ .Release.Namespace }}/{{ $secret }}
            - --into=/etc/nats-users
            {{- range until (int $nats.replicas) }}
            - --route={{ $name }}-{{ . }}.{{ include "trimtab.name" (list $ "routes") }}:6222
            {{- end }}
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 256Mi}
          {{- include "trimtab.containerSecurity" . | nindent 10 }}
          volumeMounts:
            - {name: users, mountPath: /etc/nats-users}
      containers:
        - name: nats
          image: {{ $nats.image | quote }}
          args: [--config, /etc/nats/nats.conf, --name, $(POD_NAME)]
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
          ports:
            - {name: nats, containerPort: 4222}
            - {name: routes, containerPort: 6222}
            - {name: monitor, containerPort: 8222}
          livenessProbe:
            httpGet: {path: "/healthz?js-enabled-only=true", port: monitor}
            initialDelaySeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /healthz, port: monitor}
            periodSeconds: 3
            timeoutSeconds: 3
          resources:
            {{- toYaml $nats.resources | nindent 12 }}
          {{- include "trimtab.containerSecurity" . | nindent 10 }}
          volumeMounts:
            - {name: config, mountPath: /etc/nats, readOnly: true}
            - {name: users, mountPath: /etc/nats-users, readOnly: true}
            - {name: data, mountPath: /data}
            {{- if $nats.tls.secret }}
            - {name: tls, mountPath: /etc/nats-tls, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ $name }}}
        - name: users
          emptyDir: {medium: Memory}
        {{- with $nats.tls.secret }}
        - name: tls
          secret: {secretName: {{ quote . }}}
        {{- end }}
        {{- if not $nats.storage.size }}
        - name: data
          emptyDir: {}
        {{- else }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: {{ quote $nats.storage.size }}}}
        {{- with $nats.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        {{- end }}
---
{{ include "trimtab.disruptionBudget" $part }}
{{- end }}
