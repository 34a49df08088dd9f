modules:
  - name: My Mod
    version: 2
    retire: [Older]
    range: {min: 100, max: 199}
    reserved_ids: [-5, 7]
    rpcs:
      - {name: Config, id: 100, direction: server_to_client}
      - {name: OpenDoor, id: 101, direction: client_to_server, require_alive_sender: true, max_distance: 3}
      - {name: open door, id: 102, direction: client_to_server, target_type: Door, min_interval_ms: 500, burst: 3}
      - {name: Trade, id: 103, direction: client_to_server, min_interval_ms: 500, shadow: true}
      - {name: Old, id: 104, direction: client_to_server, retired: true}
      - {name: Older, id: 106, direction: client_to_server}
      - {name: Weather, id: 105, direction: server_to_server}
      - {name: Fire, id: 107, direction: client_to_server, min_interval_ms: 100, tolerance_ms: 30}
      - {name: Buy, id: 108, direction: client_to_server, min_interval_ms: 100, authority: cluster}
      - {name: Legacy, id: 7, direction: client_to_server}
  - name: 2Lines
    reserved_ids: [0]
