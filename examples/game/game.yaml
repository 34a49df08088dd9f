modules:
  - name: Game
    range: {min: 7000, max: 7099}
    rpcs:
      - {name: Say, id: 7001, direction: client_to_server, min_interval_ms: 1000, rate_scope: identity, burst: 5}
      - {name: Chat, id: 7002, direction: server_to_all_clients}
      - {name: Invite, id: 7003, direction: client_to_server, relay: true, min_interval_ms: 600000, rate_scope: identity, burst: 2}
      # A key that repeats on time may still arrive a tick early. The tolerance forgives that.
      - {name: Swing, id: 7004, direction: client_to_server, min_interval_ms: 500, rate_scope: identity, tolerance_ms: 40}
      # A reward must never be paid twice, even if a shard dies, so the store decides.
      - {name: Daily, id: 7005, direction: client_to_server, min_interval_ms: 86400000, rate_scope: identity, authority: cluster, survives_disconnect: true}
