modules:
  - name: Arena
    range: {min: 24176000, max: 24176099}
    rpcs:
      # The player's shard decides these inside its frame. The tolerance forgives a shot
      # that comes up to a tick early, and takes the time out of the next interval.
      - {name: Fire, id: 24176001, direction: client_to_server, min_interval_ms: 100, tolerance_ms: 30}
      - {name: Heal, id: 24176002, direction: client_to_server, min_interval_ms: 120000}
      # A reward must never be paid twice, even if a shard dies, so the store decides.
      - {name: OpenChest, id: 24176003, direction: client_to_server, min_interval_ms: 3600000, authority: cluster}
