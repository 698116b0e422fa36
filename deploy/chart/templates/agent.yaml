{{- if .Values.agent.enabled }}
{{- $part := list $ "agent" }}
{{- $values := .Values.agent }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "trimtab.metadata" $part | nindent 2 }}
automountServiceAccountToken: false
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "trimtab.metadata" $part | nindent 2 }}
spec:
  # The collector takes over from an agent that is away.
  updateStrategy:
    rollingUpdate: {maxUnavailable: 25%}
  selector:
    matchLabels:
      {{- include "trimtab.selector" $part | nindent 6 }}
  template:
    metadata:
      {{- include "trimtab.podMetadata" $part | nindent 6 }}
    spec:
      {{- omit (include "trimtab.podSpec" $part | fromYaml) "topologySpreadConstraints" | toYaml | nindent 6 }}
      containers:
        - name: agent
          {{- include "trimtab.image" $ | nindent 10 }}
          args: [run, agent]
          env:
            {{- $settings := include "trimtab.busSettings" $part | fromYaml }}
            {{- $_ := merge $settings (dict "LISTEN" "0.0.0.0:8080" "LOG_LEVEL" .Values.logLevel "CGROUP_ROOT" "/host/cgroup") }}
            {{- $node := dict "name" "TRIMTAB_NODE" "valueFrom" (dict "fieldRef" (dict "fieldPath" "spec.nodeName")) }}
            {{- include "trimtab.env" (list $settings (prepend $values.extraEnv $node)) | trim | nindent 12 }}
          ports:
            - {name: http, containerPort: 8080}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 30
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 15
            timeoutSeconds: 10
          resources:
            {{- toYaml $values.resources | nindent 12 }}
          {{- include "trimtab.containerSecurity" $ | nindent 10 }}
          volumeMounts:
            - {name: nats, mountPath: /etc/trimtab/nats, readOnly: true}
            # On cgroup v1 each controller is a mount of its own, which readOnly alone does not reach.
            - {name: cgroups, mountPath: /host/cgroup, readOnly: true, recursiveReadOnly: IfPossible}
      volumes:
        {{- include "trimtab.busVolume" $part | nindent 8 }}
        - name: cgroups
          hostPath: {path: /sys/fs/cgroup, type: Directory}
{{- if .Capabilities.APIVersions.Has "security.openshift.io/v1" }}
---
# OpenShift's restricted-v2, and a hostPath. Its own constraints that allow one allow much more.
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
metadata:
  name: {{ .Release.Namespace }}-{{ include "trimtab.name" $part }}
  labels:
    {{- include "trimtab.selector" $part | nindent 4 }}
users: ["system:serviceaccount:{{ .Release.Namespace }}:{{ include "trimtab.name" $part }}"]
volumes: [hostPath, projected, secret]
allowHostDirVolumePlugin: true
allowHostIPC: false
allowHostNetwork: false
allowHostPID: false
allowHostPorts: false
allowPrivilegeEscalation: false
allowPrivilegedContainer: false
readOnlyRootFilesystem: true
requiredDropCapabilities: [ALL]
seccompProfiles: [runtime/default]
runAsUser: {type: MustRunAsRange}
seLinuxContext: {type: MustRunAs}
fsGroup: {type: MustRunAs}
supplementalGroups: {type: RunAsAny}
{{- end }}
{{- end }}
