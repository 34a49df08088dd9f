# The mods of the simulated game. Trader and Radio are then updated by mods-updated.yaml.
modules:
  - name: Trader
    version: 1
    range: {min: 24174000, max: 24174049}
    rpcs:
      - {name: Stock, id: 24174001, direction: server_to_client}
      - {name: Buy, id: 24174002, direction: client_to_server, target_type: TraderNPC, require_alive_sender: true, min_interval_ms: 200}
      - {name: Sell, id: 24174003, direction: client_to_server, target_type: ItemBase, require_target_ownership: true, min_interval_ms: 400}
  - name: Radio
    version: 1
    range: {min: 24175000, max: 24175019}
    rpcs:
      - {name: Tune, id: 24175001, direction: client_to_server, target_type: Transmitter, min_interval_ms: 100}
      - {name: Broadcast, id: 24175002, direction: server_to_all_clients}
  - name: BaseBuilding
    range: {min: 24174100, max: 24174199}
    rpcs:
      - {name: Config, id: 24174101, direction: server_to_client}
      - name: PlaceWall
        id: 24174102
        direction: client_to_server
        target_type: Fence
        require_authenticated_sender: true
        require_alive_sender: true
        max_distance: 5
        min_interval_ms: 1000
      - {name: OpenGate, id: 24174103, direction: client_to_server, target_type: Fence, max_distance: 3, min_interval_ms: 250, tolerance_ms: 50}
      - {name: EnterCode, id: 24174104, direction: client_to_server, target_type: CodeLock, max_distance: 3, min_interval_ms: 3000, survives_disconnect: true}
  - name: Vehicles
    range: {min: 24174200, max: 24174229}
    reserved_ids: [70100, 70101, 70102]
    rpcs:
      - {name: Horn, id: 24174201, direction: client_to_server, target_type: CarScript, require_alive_sender: true}
      - {name: Lock, id: 24174202, direction: client_to_server, target_type: CarScript, require_target_ownership: true, max_distance: 2.5, shadow: true}
  - name: Medicine
    range: {min: 31000000, max: 31000099}
    rpcs:
      - {name: Bandage, id: 31000001, direction: client_to_server, target_type: PlayerBase, require_alive_sender: true, max_distance: 3}
      - {name: ClaimKit, id: 31000002, direction: client_to_server, min_interval_ms: 600000, rate_scope: identity, survives_disconnect: true}
