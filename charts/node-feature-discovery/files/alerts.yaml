# A rule file for Prometheus. The chart puts its own selector in the place of job="nfd".
# The master's gauges are read from the leader alone, since a standby may be behind.
groups:
  - name: node-feature-discovery
    rules:
      - alert: NFDNoLeader
        expr: absent(nfd_master_leader{job="nfd"} == 1)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: No nfd-master is writing to nodes.
          description: Nodes keep what they have, and new ones get nothing. Check the master's pods and its Lease.

      - alert: NFDLossHeld
        expr: max(nfd_master_nodes_with_held_loss{job="nfd"} and on (instance) nfd_master_leader{job="nfd"} == 1) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Many nodes are about to lose a label, resource or taint.
          description: The loss guard holds a change on {{ $value }} nodes, which goes through after guards.lossDelay unless it is undone. See the Events with the reason LossHeld.

      - alert: NFDEvictionHeld
        expr: max(nfd_master_nodes_with_held_eviction{job="nfd"} and on (instance) nfd_master_leader{job="nfd"} == 1) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A NoExecute taint waits to be released.
          description: The eviction guard keeps it from {{ $value }} nodes. `kubectl get nfr -o wide` names the rule, and the command that releases it.

      - alert: NFDRuleOnLastGoodVersion
        expr: max(nfd_master_nodes_on_last_good_rules{job="nfd"} and on (instance) nfd_master_leader{job="nfd"} == 1) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: An edit has broken a rule.
          description: Its last good version runs on {{ $value }} nodes. `kubectl get nfr -o wide` names it.

      - alert: NFDRuleFailing
        expr: sum(increase(nfd_master_nodefeaturerule_processing_errors_total{job="nfd"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A rule has failed in the last 15 minutes.
          description: "`kubectl get nfr -o wide` names it, and shows whether it still does."

      - alert: NFDFeatureSetsMissing
        expr: max(nfd_master_nodefeatures_awaiting_sets{job="nfd"} and on (instance) nfd_master_leader{job="nfd"} == 1) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: NodeFeatures refer to a NodeFeatureSet that no worker restores.
          description: The master cannot read {{ $value }} NodeFeatures, so their nodes keep what they have. Its log names the sets.

      - alert: NFDNodeUpdatesFailing
        expr: sum(increase(nfd_master_node_update_failures_total{job="nfd"}[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Writes to a Node keep failing.
          description: The master's log names the Node and what refuses them.

      - alert: NFDWorkersCannotPublish
        expr: count(increase(nfd_worker_publish_errors_total{job="nfd"}[10m]) > 0)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Workers keep failing to publish.
          description: The features of {{ $value }} nodes are going stale. The workers' logs say why.

      - alert: NFDWorkersStopped
        expr: max(nfd_master_nodes_with_stopped_worker{job="nfd"} and on (instance) nfd_master_leader{job="nfd"} == 1) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Workers were evicted or deleted, and have not come back.
          description: The features of {{ $value }} nodes are going stale. Check the DaemonSet's tolerations and Events.

      - alert: NFDHardwareFailed
        expr: sum by (reason) (increase(nfd_master_hardware_changes_total{job="nfd", reason=~"DeviceLost|DeviceDegraded"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A card, disk, link or port has failed in the last 15 minutes.
          description: The Events with the reason {{ $labels.reason }} name it.

      - alert: NFDConfigRefused
        expr: >-
          count by (program) (label_replace(
          {__name__=~"nfd_.+_config_last_reload_successful", job="nfd"} == 0,
          "program", "$1", "__name__", "nfd_(.+)_config_last_reload_successful"))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A config file was refused.
          description: "{{ $value }} pods of the {{ $labels.program }} go on with the previous one. Their logs name the fault."
