apiVersion: v1
kind: Namespace
metadata:
  name: trimtab
  labels:
    pod-security.kubernetes.io/enforce: restricted
