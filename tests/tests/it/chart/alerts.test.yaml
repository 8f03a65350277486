# For `promtool test rules`, on the rules of the release `r` in the namespace `ns`.
# ALERTS shows all that fires, so each case also shows what does not.
rule_files: [rules.json]
tests:
  - name: a healthy release, with a standby that is behind and another release in trouble
    interval: 1m
    input_series:
      - &leader {series: 'nfd_master_leader{job="ns/r", instance="a"}', values: 1x60}
      - {series: 'nfd_master_leader{job="ns/r", instance="b"}', values: 0x60}
      - {series: 'nfd_master_leader{job="ns/other", instance="c"}', values: 1x60}
      - {series: 'nfd_master_nodes_with_held_loss{job="ns/r", instance="a"}', values: 0x60}
      - {series: 'nfd_master_nodes_with_held_loss{job="ns/r", instance="b"}', values: 9x60}
      - {series: 'nfd_master_nodes_with_held_eviction{job="ns/r", instance="b"}', values: 9x60}
      - {series: 'nfd_master_nodes_on_last_good_rules{job="ns/r", instance="b"}', values: 9x60}
      - {series: 'nfd_master_nodefeatures_awaiting_sets{job="ns/r", instance="b"}', values: 9x60}
      - {series: 'nfd_master_nodes_with_held_loss{job="ns/other", instance="c"}', values: 9x60}
      - {series: 'nfd_master_nodefeaturerule_processing_errors_total{job="ns/r", instance="a"}', values: 7x60}
      - {series: 'nfd_worker_publish_errors_total{job="ns/other", instance="d"}', values: 0+1x60}
      - {series: 'nfd_master_config_last_reload_successful{job="ns/r", instance="a"}', values: 1x60}
    promql_expr_test:
      - {eval_time: 60m, expr: &ever 'count by (alertname) (count_over_time(ALERTS{alertstate="firing"}[1h]))', exp_samples: []}

  - name: a change of leader, and single failures
    interval: 1m
    input_series:
      - {series: 'nfd_master_leader{job="ns/r", instance="a"}', values: 1x5 0x54}
      - {series: 'nfd_master_leader{job="ns/r", instance="b"}', values: 0x8 1x51}
      - {series: 'nfd_master_node_update_failures_total{job="ns/r", instance="b"}', values: 0x20 3x39}
      - {series: 'nfd_worker_publish_errors_total{job="ns/r", instance="w"}', values: 0x20 3x39}
    promql_expr_test:
      - {eval_time: 60m, expr: *ever, exp_samples: []}

  - name: only a standby is left
    interval: 1m
    input_series:
      - {series: 'nfd_master_leader{job="ns/r", instance="b"}', values: 0x60}
    promql_expr_test:
      - {eval_time: 9m, expr: &firing 'count by (alertname) (ALERTS{alertstate="firing"})', exp_samples: []}
      - {eval_time: 10m, expr: *firing, exp_samples: [{labels: '{alertname="NFDNoLeader"}', value: 1}]}

  - name: no master is left to scrape
    interval: 1m
    input_series:
      - {series: 'nfd_master_leader{job="ns/r", instance="a"}', values: 1x4 stale}
      - {series: 'nfd_master_leader{job="ns/other", instance="c"}', values: 1x60}
    promql_expr_test:
      - {eval_time: 15m, expr: *firing, exp_samples: [{labels: '{alertname="NFDNoLeader"}', value: 1}]}

  - name: a held loss is told long before it goes through
    interval: 1m
    input_series:
      - *leader
      - {series: 'nfd_master_nodes_with_held_loss{job="ns/r", instance="a"}', values: 13x9 0x9}
    alert_rule_test:
      - eval_time: 1m
        alertname: NFDLossHeld
        exp_alerts:
          - exp_labels: {severity: critical, namespace: ns}
            exp_annotations:
              summary: Many nodes are about to lose a label, resource or taint.
              description: The loss guard holds a change on 13 nodes, which goes through after guards.lossDelay unless it is undone. See the Events with the reason LossHeld.
    promql_expr_test:
      - {eval_time: 10m, expr: *firing, exp_samples: []}

  - name: the other states that last
    interval: 1m
    input_series:
      - *leader
      - {series: 'nfd_master_nodes_with_held_eviction{job="ns/r", instance="a"}', values: 4x60}
      - {series: 'nfd_master_nodes_on_last_good_rules{job="ns/r", instance="a"}', values: 4x60}
      - {series: 'nfd_master_nodefeatures_awaiting_sets{job="ns/r", instance="a"}', values: 4x60}
    promql_expr_test:
      - {eval_time: 4m, expr: *firing, exp_samples: []}
      - {eval_time: 14m, expr: *firing, exp_samples: [{labels: '{alertname="NFDEvictionHeld"}', value: 1}]}
      - eval_time: 15m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="NFDEvictionHeld"}', value: 1}
          - {labels: '{alertname="NFDRuleOnLastGoodVersion"}', value: 1}
          - {labels: '{alertname="NFDFeatureSetsMissing"}', value: 1}

  - name: a rule fails once
    interval: 1m
    input_series:
      - *leader
      - {series: 'nfd_master_nodefeaturerule_processing_errors_total{job="ns/r", instance="a"}', values: 0x4 1x55}
    promql_expr_test:
      - {eval_time: 5m, expr: *firing, exp_samples: [{labels: '{alertname="NFDRuleFailing"}', value: 1}]}
      - {eval_time: 21m, expr: *firing, exp_samples: []}

  - name: failures that go on are one alert, however many workers have them
    interval: 1m
    input_series:
      - *leader
      - {series: 'nfd_master_node_update_failures_total{job="ns/r", instance="a"}', values: 0+1x60}
      - {series: 'nfd_worker_publish_errors_total{job="ns/r", instance="v"}', values: 0+1x60}
      - {series: 'nfd_worker_publish_errors_total{job="ns/r", instance="w"}', values: 0+1x60}
    promql_expr_test:
      - eval_time: 20m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="NFDNodeUpdatesFailing"}', value: 1}
          - {labels: '{alertname="NFDWorkersCannotPublish"}', value: 1}

  - name: a lost card is told at once, a stopped worker after a while, and a new kernel never
    interval: 1m
    input_series:
      - *leader
      - {series: 'nfd_master_nodes_with_stopped_worker{job="ns/r", instance="a"}', values: 13x60}
      - {series: 'nfd_master_hardware_changes_total{job="ns/r", instance="a", reason="DeviceLost"}', values: 0x2 1x57}
      - {series: 'nfd_master_hardware_changes_total{job="ns/r", instance="a", reason="HardwareChanged"}', values: 0+1x60}
    promql_expr_test:
      - {eval_time: 5m, expr: *firing, exp_samples: [{labels: '{alertname="NFDHardwareFailed"}', value: 1}]}
      - {eval_time: 30m, expr: *firing, exp_samples: [{labels: '{alertname="NFDWorkersStopped"}', value: 1}]}

  - name: a refused config names its program
    interval: 1m
    input_series:
      - *leader
      - {series: 'nfd_master_config_last_reload_successful{job="ns/r", instance="a"}', values: 1x60}
      - {series: 'nfd_worker_config_last_reload_successful{job="ns/r", instance="v"}', values: 0x60}
      - {series: 'nfd_worker_config_last_reload_successful{job="ns/r", instance="w"}', values: 0x60}
    alert_rule_test:
      - eval_time: 5m
        alertname: NFDConfigRefused
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ns, program: worker}
            exp_annotations:
              summary: A config file was refused.
              description: 2 pods of the worker go on with the previous one. Their logs name the fault.
