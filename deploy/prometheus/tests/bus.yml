# promtool test rules bus.yml
rule_files: [../alerts.yml]
evaluation_interval: 1m

tests:
  - name: one node loses NATS; another reconnects
    interval: 1m
    input_series:
      - series: shardwarden_bus_connected{job="shardwarden", instance="n1"}
        values: 0x20
      - series: shardwarden_bus_connected{job="shardwarden", instance="n2"}
        values: 0 0 1x18
    alert_rule_test:
      - {alertname: ShardwardenBusDisconnected, eval_time: 1m}
      - alertname: ShardwardenBusDisconnected
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, job: shardwarden, instance: n1}
            exp_annotations:
              summary: n1 is not connected to NATS
              description: Verdicts stay right, but listeners miss its events and it takes no requests from NATS.

  - name: a shard falls silent, which every node reports
    interval: 1m
    input_series:
      - series: shardwarden_shards_silent{job="shardwarden", instance="n1"}
        values: 0x4 1x15
      - series: shardwarden_shards_silent{job="shardwarden", instance="n2"}
        values: 0x4 1x15
    alert_rule_test:
      - {alertname: ShardwardenShardsSilent, eval_time: 6m}
      - alertname: ShardwardenShardsSilent
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning, job: shardwarden}
            exp_annotations:
              summary: A shard of shardwarden has stopped sending heartbeats
              description: shardwarden doctor names it. Its players are cleared after --shard-timeout.
