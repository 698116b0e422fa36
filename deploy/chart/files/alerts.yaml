# Each alert has a section of the same name in docs/paged.md.
groups:
  - name: trimtab
    rules:
      - alert: TrimtabServiceDown
        expr: |
          absent(trimtab_ready{component="watcher"}) or absent(trimtab_ready{component="collector"})
          or absent(trimtab_ready{component="recommender"}) or absent(trimtab_ready{component="contention"})
          or absent(trimtab_ready{component="resizer"}) or absent(trimtab_ready{component="aggregator"})
          or max by (component) (trimtab_ready) == 0
          or (max by (component) (max_over_time(trimtab_ready[1d])) unless max by (component) (trimtab_ready))
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No replica of trimtab's {{ $labels.component }} is ready."
      - alert: TrimtabPartitionsUnowned
        expr: sum by (component) (trimtab_partitions_held) < max by (component) (trimtab_partitions)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "No replica of trimtab's {{ $labels.component }} holds some of its work."
      - alert: TrimtabTargetMissed
        expr: max by (sla_namespace, sla) (trimtab_sla_target_met{reason!="Preview"}) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.sla_namespace }}/{{ $labels.sla }} misses its latency target."
      - alert: TrimtabSlaNotReady
        expr: max by (sla_namespace, sla) (trimtab_sla_ready) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "trimtab cannot serve {{ $labels.sla_namespace }}/{{ $labels.sla }}."
      - alert: TrimtabRolledBack
        expr: sum by (what) (increase(trimtab_rollbacks_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "trimtab took back a {{ $labels.what }} that did harm."
      - alert: TrimtabResizesRefused
        expr: sum(increase(trimtab_resizes_total{result=~"refused|withdrawn"}[10m])) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: The API server or a kubelet keeps refusing trimtab's resizes.
