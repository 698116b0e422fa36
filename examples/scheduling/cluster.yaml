# Three nodes in two zones, with a log agent on each and a database on one.
apiVersion: v1
kind: Node
metadata:
  name: node-a
  labels: {kubernetes.io/hostname: node-a, topology.kubernetes.io/zone: east, example.com/cents-per-hour: "19"}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: node-b
  labels: {kubernetes.io/hostname: node-b, topology.kubernetes.io/zone: east, example.com/cents-per-hour: "6"}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: node-c
  labels: {kubernetes.io/hostname: node-c, topology.kubernetes.io/zone: west, example.com/cents-per-hour: "38"}
status:
  allocatable: {cpu: "8", memory: 32Gi, pods: "110"}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: logs
spec:
  selector:
    matchLabels: {app: logs}
  template:
    metadata:
      labels: {app: logs}
    spec:
      containers:
        - name: agent
          image: logs:1
          resources:
            requests: {cpu: 500m, memory: 256Mi}
---
apiVersion: v1
kind: Pod
metadata:
  name: database
spec:
  nodeName: node-a
  containers:
    - name: database
      image: database:1
      resources:
        requests: {cpu: "2", memory: 8Gi}
