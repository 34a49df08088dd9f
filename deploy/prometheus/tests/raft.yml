# promtool test rules raft.yml
rule_files: [../alerts.yml]
evaluation_interval: 1m

tests:
  - name: the nodes lose their leader one after the other
    interval: 1m
    input_series:
      - series: shardwarden_raft_has_leader{job="shardwarden", instance="n1"}
        values: 0x20
      - series: shardwarden_raft_has_leader{job="shardwarden", instance="n2"}
        values: 1x4 0x15
    alert_rule_test:
      - {alertname: ShardwardenNoLeader, eval_time: 5m}
      - alertname: ShardwardenNoLeader
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, job: shardwarden}
            exp_annotations:
              summary: shardwarden has no leader
              description: Running nodes still judge calls, but nothing can be registered and a restarted node stays unready. Bring back a majority of the voters.

  - name: one node is cut off; a cluster with no leader at all is another alert
    interval: 1m
    input_series:
      - series: shardwarden_raft_has_leader{job="shardwarden", instance="n1"}
        values: 0x20
      - series: shardwarden_raft_has_leader{job="shardwarden", instance="n2"}
        values: 1x20
      - series: shardwarden_raft_has_leader{job="shardwarden-b", instance="m1"}
        values: 0x20
    alert_rule_test:
      - {alertname: ShardwardenNodeCutOff, eval_time: 1m}
      - alertname: ShardwardenNodeCutOff
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, job: shardwarden, instance: n1}
            exp_annotations:
              summary: n1 cannot hear the leader
              description: It judges calls by a registry that may be old. Check the network between the nodes.

  - name: two of three are left; four of five and a lone node are fine
    interval: 1m
    input_series:
      - series: shardwarden_raft_voters{job="shardwarden", instance="n1"}
        values: 3x20
      - series: shardwarden_raft_voters{job="shardwarden-b", instance="m1"}
        values: 5x20
      - series: shardwarden_raft_voters{job="shardwarden-c", instance="l1"}
        values: 1x20
      - series: shardwarden_raft_has_leader{job="shardwarden", instance="n1"}
        values: 1x20
      - series: shardwarden_raft_has_leader{job="shardwarden", instance="n2"}
        values: 1x20
      - series: shardwarden_raft_has_leader{job="shardwarden-b", instance="m1"}
        values: 1x20
      - series: shardwarden_raft_has_leader{job="shardwarden-b", instance="m2"}
        values: 1x20
      - series: shardwarden_raft_has_leader{job="shardwarden-b", instance="m3"}
        values: 1x20
      - series: shardwarden_raft_has_leader{job="shardwarden-b", instance="m4"}
        values: 1x20
      - series: shardwarden_raft_has_leader{job="shardwarden-c", instance="l1"}
        values: 1x20
    alert_rule_test:
      - {alertname: ShardwardenQuorumAtRisk, eval_time: 4m}
      - alertname: ShardwardenQuorumAtRisk
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, job: shardwarden}
            exp_annotations:
              summary: shardwarden cannot lose another node
              description: Bring back or replace the missing nodes before restarting any other.

  - name: an election every minute; a node that is starting reports term 0
    interval: 1m
    input_series:
      - series: shardwarden_raft_term{job="shardwarden", instance="n1"}
        values: 2x15 3+1x10
      - series: shardwarden_raft_term{job="shardwarden-b", instance="m1"}
        values: 0x15 40x10
    alert_rule_test:
      - {alertname: ShardwardenFrequentElections, eval_time: 21m}
      - alertname: ShardwardenFrequentElections
        eval_time: 22m
        exp_alerts:
          - exp_labels: {severity: warning, job: shardwarden}
            exp_annotations:
              summary: shardwarden has held more than six elections in 15 minutes
              description: Look for a starved CPU, a slow disk or a lossy network, or raise --election-timeout.

  - name: one node is stuck; another is always just behind
    interval: 1m
    input_series:
      - series: shardwarden_raft_applied_index{job="shardwarden", instance="n1"}
        values: 100x20
      - series: shardwarden_raft_applied_index{job="shardwarden", instance="n2"}
        values: 100+10x20
      - series: shardwarden_raft_applied_index{job="shardwarden", instance="n3"}
        values: 99+10x20
    alert_rule_test:
      - {alertname: ShardwardenNodeLagging, eval_time: 3m}
      - alertname: ShardwardenNodeLagging
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: warning, job: shardwarden, instance: n1}
            exp_annotations:
              summary: n1 is over a minute behind the other nodes
              description: It judges calls by old rules. Check its disk and its network.

  - name: one node's state comes to differ
    interval: 1m
    input_series:
      - series: shardwarden_raft_state_differs{job="shardwarden", instance="n1"}
        values: 0x4 1x15
      - series: shardwarden_raft_state_differs{job="shardwarden", instance="n2"}
        values: 0x20
    alert_rule_test:
      - {alertname: ShardwardenStateDiffers, eval_time: 5m}
      - alertname: ShardwardenStateDiffers
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, job: shardwarden, instance: n1}
            exp_annotations:
              summary: The state of n1 differs from another node's
              description: Run shardwarden doctor. It names the node to replace, and says how.

  - name: a disk is full for five minutes
    interval: 1m
    input_series:
      - series: shardwarden_disk_writable{job="shardwarden", instance="n1"}
        values: 1x4 0x4 1x10
      - series: shardwarden_disk_writable{job="shardwarden", instance="n2"}
        values: 1x20
    alert_rule_test:
      - {alertname: ShardwardenDiskUnwritable, eval_time: 5m}
      - alertname: ShardwardenDiskUnwritable
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: shardwarden, instance: n1}
            exp_annotations:
              summary: n1 cannot write to its disk
              description: Free some room, or repair the disk. The node then recovers by itself.
      - {alertname: ShardwardenDiskUnwritable, eval_time: 10m}
