# No image is published. Build it with `make images`, push it, and name it here.
image:
  repository: trimtab
  tag: dev
  pullPolicy: IfNotPresent
imagePullSecrets: []

# For every pod. It names no user, so that OpenShift can assign one. Any user will do.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}

# Manage only these namespaces, with Roles in each. Pods and nodes are still read everywhere, since a node's
# free room depends on all its pods.
namespaces: []

crds:
  # They stay after an uninstall. Set this to false under Argo CD, which cannot tell whose a CRD is.
  install: true

logLevel: info
# Base URL of an OTLP/HTTP collector for traces.
otlpEndpoint: ""

watcher: &service
  enabled: true
  replicas: 2
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 1Gi}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  podLabels: {}
  podAnnotations: {}
  # A variable here replaces the chart's of the same name.
  extraEnv: []

# A DaemonSet that reads each node's cgroups every second. It mounts them as a hostPath, read-only, which not every cluster
# allows: `trimtab doctor` tells. Without it, usage comes from Prometheus or metrics-server, up to a minute late.
agent:
  enabled: false
  resources:
    requests: {cpu: 15m, memory: 64Mi}
    limits: {memory: 256Mi}
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: [{operator: Exists}]
  # These nodes have no cgroup tree to mount.
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchExpressions:
              - {key: eks.amazonaws.com/compute-type, operator: NotIn, values: [fargate]}
              - {key: type, operator: NotIn, values: [virtual-kubelet]}
  priorityClassName: ""
  podLabels: {}
  podAnnotations: {}
  extraEnv: []

# These two run only while the recommender is enabled. What is empty here they take from it: resources, nodeSelector,
# tolerations, affinity.nodeAffinity, priorityClassName, podLabels, podAnnotations and extraEnv.
collector: &companion
  <<: *service
  resources: {}

aggregator: *companion

# The collector and the aggregator read the settings below too.
recommender:
  <<: *service
  period: 5
  reportsPerSecond: 20
  # The horizontal service uses this Prometheus too.
  prometheusUrl: ""
  # The contents of the metrics file: defaultSource, prometheus and sources.
  metrics: {}
  # A Secret to mount at /etc/trimtab/prometheus, for the files that `metrics.prometheus` names.
  metricsSecret: ""

contention:
  <<: *service
  solver: fair

resizer:
  <<: *service
  writesPerSecond: 100

# Turned off, this service and the next leave their CRDs alone, so Kapacity or OpenKruise Game can keep running.
horizontal:
  <<: *service
  writesPerSecond: 50
  # Which series serve which metric, in prometheus-adapter's format: resourceRules, rules and externalRules.
  rules: {}
  jobs:
    # The namespaces in which portraits may run algorithm jobs.
    namespaces: []
    # The image of a job's `algorithm` container if it names none, by portrait type.
    images: {}
  webhook:
    # Adds the readiness gate to labelled pods. A gate written in the pod template needs no webhook.
    enabled: false
    # A Secret with tls.crt and tls.key, and the PEM of its CA. If it is empty, cert-manager issues one.
    secret: ""
    caBundle: ""

gameserver:
  <<: *service
  writesPerSecond: 400
  # Who runs the probes of service qualities: auto, own, kruise or "off".
  probes: auto
  hostPorts: 8000-9000
  # A Secret whose key `tokens` holds bearer tokens. It turns on allocation over HTTP, on port 8081.
  tokenSecret: ""
  # KEDA's namespace. It turns on the external scaler, on port 6000.
  kedaNamespace: ""

simulator:
  <<: *service
  # Your cluster's KubeSchedulerConfiguration, if it is not the default one.
  schedulerConfig: {}

# The simulator's editable cluster: one replica, in memory.
workbench:
  enabled: true
  # A Secret whose key `tokens` holds bearer tokens. Without it, reach port 1212 through `kubectl port-forward`.
  tokenSecret: ""
  # The web pages that may use its API.
  origins: []
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 2Gi}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  podLabels: {}
  podAnnotations: {}
  extraEnv: []

# Its simulator page reaches the workbench only if that has a tokenSecret.
console:
  <<: *service
  # Each replica draws its charts from its own memory.
  replicas: 1
  # A Secret whose key `tokens` holds bearer tokens. Without it, reach port 8090 through `kubectl port-forward`.
  tokenSecret: ""

nats:
  # Your own NATS, with JetStream, as nats://HOST:PORT. If this is empty, the chart runs one.
  url: ""
  # Servers of the bundled NATS, and copies of each stream: 1 or 3.
  replicas: 1
  auth:
    # password, or for your own NATS also credentials (.creds files) or none.
    kind: password
    # A Secret with a key per service. The bundled NATS makes one if this is empty.
    secret: ""
  tls:
    # A Secret with ca.crt and, for the bundled NATS, its tls.crt and tls.key.
    secret: ""
    # A Secret with tls.crt and tls.key, if your own NATS asks for a client certificate.
    clientSecret: ""

  # The rest is for the bundled NATS.
  image: nats:2.14-alpine
  # That image's own user is root. `auto` runs it with the ids 65532, unless podSecurityContext has others or the
  # cluster is OpenShift. `none` leaves them to the cluster or the image.
  userIds: auto
  storage:
    # Empty keeps the streams in an emptyDir. Losing them pauses control for one lease and moves no size.
    size: ""
    className: ""
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {memory: 1Gi}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  podLabels: {}
  podAnnotations: {}

networkPolicy:
  enabled: true
  # Who may scrape the services, as NetworkPolicy peers.
  metricsFrom:
    - namespaceSelector: {}
  # Who else may reach the bundled NATS, such as a matchmaker. They still need a password.
  busFrom: []

monitoring:
  # These two need the Prometheus Operator's CRDs.
  serviceMonitor: false
  alerts: false
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard: false
  # Added to all three, so that your Prometheus and Grafana select them.
  labels: {}
