# One Prometheus job is one cluster. docs/operations.md has the procedures.
groups:
  - name: shardwarden-nodes
    rules:
      - alert: ShardwardenNodeDown
        expr: up{job=~".*shardwarden.*"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer"
          description: Start the node. If it is gone for good, run shardwarden cluster remove.

      - alert: ShardwardenAllNodesDown
        expr: absent(up{job=~".*shardwarden.*"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No node answers
          description: No call with an interval can be judged. Start the nodes, or check that Prometheus scrapes them.

      - alert: ShardwardenNodeNotReady
        expr: shardwarden_ready == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} runs, but is not ready"
          description: Its /readyz and its log say why.

      - alert: ShardwardenVersionsDiffer
        expr: count by (job) (count by (job, version) (shardwarden_build_info)) > 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} has run mixed versions for an hour"
          description: Finish the upgrade. shardwarden cluster status shows the version of each node.

  - name: shardwarden-raft
    rules:
      - alert: ShardwardenNoLeader
        expr: max by (job) (shardwarden_raft_has_leader) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} has no leader"
          description: Running nodes still judge calls, but nothing can be registered and a restarted node stays unready. Bring back a majority of the voters.

      - alert: ShardwardenNodeCutOff
        expr: shardwarden_raft_has_leader == 0 and on (job) max by (job) (shardwarden_raft_has_leader) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot hear the leader"
          description: It judges calls by a registry that may be old. Check the network between the nodes.

      - alert: ShardwardenQuorumAtRisk
        expr: |
          count by (job) (shardwarden_raft_has_leader == 1)
            < max by (job) (shardwarden_raft_voters)
            <= floor(max by (job) (shardwarden_raft_voters) / 2) + 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} cannot lose another node"
          description: Bring back or replace the missing nodes before restarting any other.

      - alert: ShardwardenFrequentElections
        expr: max by (job) (shardwarden_raft_term) - max by (job) (shardwarden_raft_term offset 15m > 0) > 6
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} has held more than six elections in 15 minutes"
          description: Look for a starved CPU, a slow disk or a lossy network, or raise --election-timeout.

      - alert: ShardwardenNodeLagging
        expr: |
          shardwarden_raft_applied_index
            < on (job) group_left max by (job) (shardwarden_raft_applied_index offset 1m)
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is over a minute behind the other nodes"
          description: It judges calls by old rules. Check its disk and its network.

      - alert: ShardwardenStateDiffers
        expr: shardwarden_raft_state_differs == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The state of {{ $labels.instance }} differs from another node's"
          description: Run shardwarden doctor. It names the node to replace, and says how.

      - alert: ShardwardenDiskUnwritable
        expr: shardwarden_disk_writable == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot write to its disk"
          description: Free some room, or repair the disk. The node then recovers by itself.

  - name: shardwarden-checks
    rules:
      - alert: ShardwardenStoreDown
        expr: shardwarden_store_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot use Redis"
          description: Calls with an interval cannot be judged, and connects and marks fail. shardwarden doctor gives the cause.

      - alert: ShardwardenStoreErrors
        expr: sum by (job, instance) (rate(shardwarden_store_errors_total[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Redis keeps failing requests from {{ $labels.instance }}
          description: Redis may be full, slow or failing over. Check its memory and its log.

      - alert: ShardwardenSlowChecks
        expr: histogram_quantile(0.99, sum by (job, instance, le) (rate(shardwarden_check_duration_seconds_bucket[5m]))) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of the checks on {{ $labels.instance }} take more than 100 ms
          description: If store round trips are slow too, look at Redis; if not, at the CPU of the node.

      - alert: ShardwardenInboxFull
        expr: sum by (job) (rate(shardwarden_messages_total{outcome="full"}[2m])) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Messages in {{ $labels.job }} are turned away for lack of room
          description: A shard does not read its inbox, or reads too slowly. The logs of the nodes name it.

      - alert: ShardwardenUnregisteredCalls
        expr: sum by (job) (rate(shardwarden_verdicts_total{reason="unregistered"}[5m])) > 1
        for: 15m
        labels: {severity: info}
        annotations:
          summary: Shards of {{ $labels.job }} keep receiving unregistered RPCs
          description: A manifest was not applied, or a player is probing ids. The logs of the nodes name the ids.

  - name: shardwarden-bus
    rules:
      - alert: ShardwardenBusDisconnected
        expr: shardwarden_bus_connected == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is not connected to NATS"
          description: Verdicts stay right, but listeners miss its events and it takes no requests from NATS.

      - alert: ShardwardenShardsSilent
        expr: max by (job) (shardwarden_shards_silent) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: A shard of {{ $labels.job }} has stopped sending heartbeats
          description: shardwarden doctor names it. Its players are cleared after --shard-timeout.
