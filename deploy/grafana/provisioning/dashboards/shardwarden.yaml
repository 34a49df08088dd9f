apiVersion: 1
providers:
  - name: shardwarden
    type: file
    options:
      path: /etc/grafana/dashboards
