global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  # The alerts and the dashboard take one job for one cluster, and need
  # "shardwarden" in its name.
  - job_name: shardwarden
    # A token with the role read.
    authorization:
      credentials_file: /prometheus/shardwarden.token
    static_configs:
      - targets: ["node1:7400", "node2:7410", "node3:7420"]
