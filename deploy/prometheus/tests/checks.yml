# promtool test rules checks.yml
rule_files: [../alerts.yml]
evaluation_interval: 1m

tests:
  - name: one node loses Redis; another misses it once
    interval: 1m
    input_series:
      - series: shardwarden_store_up{job="shardwarden", instance="n1"}
        values: 0x20
      - series: shardwarden_store_up{job="shardwarden", instance="n2"}
        values: 0 1x19
    alert_rule_test:
      - {alertname: ShardwardenStoreDown, eval_time: 0m}
      - alertname: ShardwardenStoreDown
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, job: shardwarden, instance: n1}
            exp_annotations:
              summary: n1 cannot use Redis
              description: Calls with an interval cannot be judged, and connects and marks fail. shardwarden doctor gives the cause.

  - name: errors go on; a single burst does not count
    interval: 1m
    input_series:
      - series: shardwarden_store_errors_total{job="shardwarden", instance="n1", operation="check"}
        values: 0+5x20
      - series: shardwarden_store_errors_total{job="shardwarden", instance="n2", operation="check"}
        values: 0 500x19
    alert_rule_test:
      - {alertname: ShardwardenStoreErrors, eval_time: 5m}
      - alertname: ShardwardenStoreErrors
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: shardwarden, instance: n1}
            exp_annotations:
              summary: Redis keeps failing requests from n1
              description: Redis may be full, slow or failing over. Check its memory and its log.

  - name: a tenth of the checks are slow on one node, and a thousandth on another
    interval: 1m
    input_series:
      - series: shardwarden_check_duration_seconds_bucket{job="shardwarden", instance="n1", le="0.0512"}
        values: 0+900x20
      - series: shardwarden_check_duration_seconds_bucket{job="shardwarden", instance="n1", le="0.1024"}
        values: 0+900x20
      - series: shardwarden_check_duration_seconds_bucket{job="shardwarden", instance="n1", le="0.2048"}
        values: 0+1000x20
      - series: shardwarden_check_duration_seconds_bucket{job="shardwarden", instance="n1", le="+Inf"}
        values: 0+1000x20
      - series: shardwarden_check_duration_seconds_bucket{job="shardwarden", instance="n2", le="0.0512"}
        values: 0+999x20
      - series: shardwarden_check_duration_seconds_bucket{job="shardwarden", instance="n2", le="0.1024"}
        values: 0+999x20
      - series: shardwarden_check_duration_seconds_bucket{job="shardwarden", instance="n2", le="0.2048"}
        values: 0+1000x20
      - series: shardwarden_check_duration_seconds_bucket{job="shardwarden", instance="n2", le="+Inf"}
        values: 0+1000x20
    alert_rule_test:
      - {alertname: ShardwardenSlowChecks, eval_time: 10m}
      - alertname: ShardwardenSlowChecks
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, job: shardwarden, instance: n1}
            exp_annotations:
              summary: Over 1% of the checks on n1 take more than 100 ms
              description: If store round trips are slow too, look at Redis; if not, at the CPU of the node.

  - name: two unknown ids a second; other refusals do not count
    interval: 1m
    input_series:
      - series: shardwarden_verdicts_total{job="shardwarden", instance="n1", rpc="unknown", reason="unregistered"}
        values: 0+120x30
      - series: shardwarden_verdicts_total{job="shardwarden-b", instance="m1", rpc="MyMod.Interact", reason="rate_limited"}
        values: 0+6000x30
    alert_rule_test:
      - {alertname: ShardwardenUnregisteredCalls, eval_time: 15m}
      - alertname: ShardwardenUnregisteredCalls
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: info, job: shardwarden}
            exp_annotations:
              summary: Shards of shardwarden keep receiving unregistered RPCs
              description: A manifest was not applied, or a player is probing ids. The logs of the nodes name the ids.

  - name: an inbox stays full; offline targets do not count
    interval: 30s
    input_series:
      - series: shardwarden_messages_total{job="shardwarden", instance="n1", step="send", outcome="full"}
        values: 0x10 5+5x20
      - series: shardwarden_messages_total{job="shardwarden", instance="n1", step="send", outcome="offline"}
        values: 0+100x30
    alert_rule_test:
      - {alertname: ShardwardenInboxFull, eval_time: 6m}
      - alertname: ShardwardenInboxFull
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job: shardwarden}
            exp_annotations:
              summary: Messages in shardwarden are turned away for lack of room
              description: A shard does not read its inbox, or reads too slowly. The logs of the nodes name it.
