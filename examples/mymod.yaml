modules:
  - name: MyMod
    range: {min: 24173000, max: 24173099}
    rpcs:
      - name: Config
        id: 24173001
        direction: server_to_client
        target_type: PlayerBase
      - name: Interact
        id: 24173002
        direction: client_to_server
        target_type: MyModInteractable
        require_authenticated_sender: true
        require_alive_sender: true
        min_interval_ms: 500
        max_distance: 3.0
