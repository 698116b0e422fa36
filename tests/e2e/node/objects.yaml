# For `kubectl logs`, `exec` and `port-forward`, and for Prometheus, which uses the same certificate.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: kubelet-clients}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:kubelet-api-admin"}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: kube-apiserver-kubelet-client}]
---
# There is no provisioner, only three volumes: enough for a NATS cluster. Each can be claimed once.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: local
  annotations: {storageclass.kubernetes.io/is-default-class: "true"}
provisioner: kubernetes.io/no-provisioner
---
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: PersistentVolume
    metadata: {name: local-0}
    spec:
      <<: &volume
        storageClassName: local
        accessModes: [ReadWriteOnce]
        capacity: {storage: 100Gi}
        nodeAffinity:
          required:
            nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: Exists}]}]
      local: {path: /var/lib/volumes/0}
  - apiVersion: v1
    kind: PersistentVolume
    metadata: {name: local-1}
    spec: {<<: *volume, local: {path: /var/lib/volumes/1}}
  - apiVersion: v1
    kind: PersistentVolume
    metadata: {name: local-2}
    spec: {<<: *volume, local: {path: /var/lib/volumes/2}}
