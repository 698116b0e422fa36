rule_files: [../../deploy/chart/files/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'trimtab_ready{component="watcher"}', values: 1x30}
      - {series: 'trimtab_ready{component="collector"}', values: 1x30}
      - {series: 'trimtab_ready{component="recommender",pod="a"}', values: 0x30}
      - {series: 'trimtab_ready{component="recommender",pod="b"}', values: 1x30}
      - {series: 'trimtab_ready{component="contention"}', values: 0x30}
      - {series: 'trimtab_partitions{component="recommender"}', values: 64x30}
      - {series: 'trimtab_partitions_held{component="recommender"}', values: 32x30}
      - {series: 'trimtab_partitions{component="watcher"}', values: 10x30}
      - {series: 'trimtab_partitions_held{component="watcher"}', values: 10x30}
      # The reason changes on the way, which must not restart the wait.
      - {series: 'trimtab_sla_target_met{sla_namespace="shop",sla="slow",reason="Resizing"}', values: 0x5 stale}
      - {series: 'trimtab_sla_target_met{sla_namespace="shop",sla="slow",reason="NodeFull"}', values: _x6 0x24}
      - {series: 'trimtab_sla_target_met{sla_namespace="shop",sla="trial",reason="Preview"}', values: 0x30}
      - {series: 'trimtab_sla_ready{sla_namespace="shop",sla="broken",reason="InvalidSpec"}', values: 0x30}
      - {series: 'trimtab_resizes_total{result="refused"}', values: 0+1x30}
    promql_expr_test:
      - expr: sum without (alertstate, severity) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: sum without (alertstate, severity) (ALERTS{alertstate="firing"})
        eval_time: 12m
        exp_samples:
          - {value: 1, labels: '{alertname="TrimtabServiceDown",component="contention"}'}
          - {value: 1, labels: '{alertname="TrimtabServiceDown",component="resizer"}'}
          - {value: 1, labels: '{alertname="TrimtabServiceDown",component="aggregator"}'}
          - {value: 1, labels: '{alertname="TrimtabPartitionsUnowned",component="recommender"}'}
          - {value: 1, labels: '{alertname="TrimtabTargetMissed",sla_namespace="shop",sla="slow"}'}
      - expr: count(ALERTS{alertstate="firing",alertname=~"TrimtabSlaNotReady|TrimtabResizesRefused"})
        eval_time: 25m
        exp_samples: [{value: 2, labels: "{}"}]
  # One rollback is enough, and the alert ends by itself.
  - interval: 1m
    input_series:
      - {series: 'trimtab_rollbacks_total{what="size"}', values: 0x4 1x25}
      - {series: 'trimtab_rollbacks_total{what="count"}', values: 3x30}
    promql_expr_test:
      - expr: sum by (what) (ALERTS{alertstate="firing",alertname="TrimtabRolledBack"})
        eval_time: 6m
        exp_samples: [{value: 1, labels: '{what="size"}'}]
      - expr: ALERTS{alertname="TrimtabRolledBack"}
        eval_time: 25m
        exp_samples: []
