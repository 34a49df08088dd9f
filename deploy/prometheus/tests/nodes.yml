# promtool test rules nodes.yml
rule_files: [../alerts.yml]
evaluation_interval: 1m

tests:
  - name: one node is down; a short restart and other jobs do not count
    interval: 1m
    input_series:
      - series: up{job="shardwarden", instance="n1"}
        values: 0x20
      - series: up{job="shardwarden", instance="n2"}
        values: 1 0 0 1x17
      - series: up{job="redis", instance="db"}
        values: 0x20
    alert_rule_test:
      - {alertname: ShardwardenNodeDown, eval_time: 1m}
      - alertname: ShardwardenNodeDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, job: shardwarden, instance: n1}
            exp_annotations:
              summary: n1 does not answer
              description: Start the node. If it is gone for good, run shardwarden cluster remove.

  - name: the last node goes down
    interval: 1m
    input_series:
      - series: up{job="shardwarden", instance="n1"}
        values: 0x20
      - series: up{job="shardwarden", instance="n2"}
        values: 1x4 0x15
      - series: up{job="redis", instance="db"}
        values: 1x20
    alert_rule_test:
      - {alertname: ShardwardenAllNodesDown, eval_time: 6m}
      - alertname: ShardwardenAllNodesDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No node answers
              description: No call with an interval can be judged. Start the nodes, or check that Prometheus scrapes them.

  - name: one node never catches up; another catches up slowly
    interval: 1m
    input_series:
      - series: shardwarden_ready{job="shardwarden", instance="n1"}
        values: 0x20
      - series: shardwarden_ready{job="shardwarden", instance="n2"}
        values: 0x3 1x16
    alert_rule_test:
      - {alertname: ShardwardenNodeNotReady, eval_time: 4m}
      - alertname: ShardwardenNodeNotReady
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, job: shardwarden, instance: n1}
            exp_annotations:
              summary: n1 runs, but is not ready
              description: Its /readyz and its log say why.

  - name: an upgrade is left half done
    interval: 1m
    input_series:
      - series: shardwarden_build_info{job="shardwarden", instance="n1", version="v1"}
        values: 1x70
      - series: shardwarden_build_info{job="shardwarden", instance="n2", version="v2"}
        values: 1x70
      - series: shardwarden_build_info{job="shardwarden-b", instance="m1", version="v1"}
        values: 1x70
      - series: shardwarden_build_info{job="shardwarden-b", instance="m2", version="v1"}
        values: 1x70
    alert_rule_test:
      - {alertname: ShardwardenVersionsDiffer, eval_time: 59m}
      - alertname: ShardwardenVersionsDiffer
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: warning, job: shardwarden}
            exp_annotations:
              summary: shardwarden has run mixed versions for an hour
              description: Finish the upgrade. shardwarden cluster status shows the version of each node.
