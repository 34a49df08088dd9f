# Trader gets stricter, and Radio tries a rule in shadow.
modules:
  - name: Trader
    version: 2
    range: {min: 24174000, max: 24174049}
    rpcs:
      - {name: Stock, id: 24174001, direction: server_to_client}
      - name: Buy
        id: 24174002
        direction: client_to_server
        target_type: TraderNPC
        require_alive_sender: true
        max_distance: 4
        min_interval_ms: 500
        burst: 3
      - {name: Sell, id: 24174003, direction: client_to_server, target_type: ItemBase, require_target_ownership: true, min_interval_ms: 400}
  - name: Radio
    version: 2
    range: {min: 24175000, max: 24175019}
    rpcs:
      - {name: Tune, id: 24175001, direction: client_to_server, target_type: Transmitter, require_alive_sender: true, max_distance: 2.2, min_interval_ms: 100, shadow: true}
      - {name: Broadcast, id: 24175002, direction: server_to_all_clients}
