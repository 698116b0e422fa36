apiVersion: v2
name: trimtab
description: Resizes pods in place to meet a latency target.
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.33.0-0"
