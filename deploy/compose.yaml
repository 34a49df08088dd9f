# Three nodes, Redis, Prometheus and Grafana on one machine:
#   docker compose -f deploy/compose.yaml up --build -d
# The nodes need tokens. They have no certificate, and Grafana and Prometheus ask for
# no password, so every port is published on 127.0.0.1 only.
name: shardwarden

x-program: &program
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-node: &node
  <<: *program
  command:
    - serve
    - --config=/secrets/shardwarden.yaml
    - --bootstrap-expect=3
    - --join=node1:7400,node2:7410,node3:7420
    - --redis=redis://redis:6379
  depends_on:
    init: {condition: service_completed_successfully}
    redis: {condition: service_healthy}
  restart: unless-stopped
  stop_grace_period: 15s

services:
  # Writes the cluster secret and the first admin token, once.
  init:
    <<: *program
    command: [init, /secrets, --if-missing]
    healthcheck: {disable: true}
    volumes: ["secrets:/secrets"]

  # A node has the same port numbers inside and outside, so a Go client on this
  # machine finds its gRPC port. The last two variables are for the image's health
  # check, and for commands run with "docker compose exec".
  node1:
    <<: *node
    environment:
      SHARDWARDEN_ID: node1
      SHARDWARDEN_ADVERTISE: node1
      SHARDWARDEN_LISTEN: 0.0.0.0:7400
      SHARDWARDEN_SERVER: 127.0.0.1:7400
      SHARDWARDEN_SECRET_FILE: /secrets/cluster.secret
    ports: ["127.0.0.1:7400:7400", "127.0.0.1:7401:7401", "127.0.0.1:7403:7403"]
    volumes: ["node1:/data", "secrets:/secrets:ro"]

  node2:
    <<: *node
    environment:
      SHARDWARDEN_ID: node2
      SHARDWARDEN_ADVERTISE: node2
      SHARDWARDEN_LISTEN: 0.0.0.0:7410
      SHARDWARDEN_SERVER: 127.0.0.1:7410
      SHARDWARDEN_SECRET_FILE: /secrets/cluster.secret
    ports: ["127.0.0.1:7410:7410", "127.0.0.1:7411:7411", "127.0.0.1:7413:7413"]
    volumes: ["node2:/data", "secrets:/secrets:ro"]

  node3:
    <<: *node
    environment:
      SHARDWARDEN_ID: node3
      SHARDWARDEN_ADVERTISE: node3
      SHARDWARDEN_LISTEN: 0.0.0.0:7420
      SHARDWARDEN_SERVER: 127.0.0.1:7420
      SHARDWARDEN_SECRET_FILE: /secrets/cluster.secret
    ports: ["127.0.0.1:7420:7420", "127.0.0.1:7421:7421", "127.0.0.1:7423:7423"]
    volumes: ["node3:/data", "secrets:/secrets:ro"]

  redis:
    image: redis:8-alpine
    # Any other policy lets a full Redis drop open intervals and marks.
    command: [redis-server, --maxmemory-policy, noeviction, --appendonly, "yes"]
    healthcheck:
      test: [CMD, redis-cli, -e, ping]
      interval: 2s
      retries: 30
    restart: unless-stopped
    volumes: ["redis:/data"]

  # Writes a read token into Prometheus's volume. As the first to mount that volume, it
  # also makes user 65532 its owner.
  prometheus-token:
    <<: *program
    command: [token, create, prometheus, --role=read, --out=/data/shardwarden.token, --server=node1:7400, --secret-file=/secrets/cluster.secret]
    depends_on:
      node1: {condition: service_healthy}
    healthcheck: {disable: true}
    restart: on-failure
    volumes: ["secrets:/secrets:ro", "prometheus:/data"]

  prometheus:
    image: prom/prometheus:v3.5.0
    user: "65532:65532"
    depends_on: [prometheus-token]
    ports: ["127.0.0.1:9090:9090"]
    restart: unless-stopped
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - {type: volume, source: prometheus, target: /prometheus, volume: {nocopy: true}}

  grafana:
    image: grafana/grafana:12.0.2
    environment:
      # Anyone may look; there is no account that could change anything.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/shardwarden.json
    ports: ["127.0.0.1:3000:3000"]
    restart: unless-stopped
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro

volumes:
  secrets:
  node1:
  node2:
  node3:
  redis:
  prometheus:
