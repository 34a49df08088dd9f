modules:
  - name: InSnapshot
    range: {min: 24173000, max: 24173099}
    reserved_ids: [-7, 0, 31337001]
    rpcs:
      - {name: Config, id: 24173001, direction: server_to_client, target_type: PlayerBase}
      - {name: Ankündigung, id: 24173002, direction: server_to_all_clients}
      - name: Interact
        id: 24173003
        direction: client_to_server
        target_type: Crate
        require_authenticated_sender: true
        require_alive_sender: true
        require_target_ownership: true
        min_interval_ms: 500
        max_distance: 3.25
        survives_disconnect: true
  - name: InLog
    range: {min: 24174000, max: 24174099}
    reserved_ids: [-8]
    rpcs:
      - name: Trade
        id: 24174001
        direction: client_to_server
        target_type: Trader
        require_authenticated_sender: true
        require_alive_sender: true
        require_target_ownership: true
        min_interval_ms: 2000
        max_distance: 1.5
        survives_disconnect: true
