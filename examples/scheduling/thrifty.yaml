apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
  - plugins:
      multiPoint:
        enabled:
          - {name: Thrifty, weight: 5}
    pluginConfig:
      - name: Thrifty
        args: {mostCents: 25}
