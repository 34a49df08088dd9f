# Required. No image is published: build deploy/Dockerfile and push it to a
# registry of your own.
image:
  repository: ""
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Required. The chart installs no Redis. Name a Secret, in the release's
# namespace, whose key holds a redis:// or rediss:// URL.
redis:
  secretName: ""
  secretKey: url

# Required. Name a Secret whose key holds what "shardwarden secret new" prints.
# Running nodes pick up a change to it.
clusterSecret:
  secretName: ""
  secretKey: secret

# A Secret of type kubernetes.io/tls, for HTTP, gRPC and NATS. Without it, shards'
# tokens cross the pod network unencrypted.
tls:
  secretName: ""

# Three nodes survive the loss of one, and five the loss of two. Further nodes do not vote.
replicas: 3

# How long a stopping node goes on answering while Services learn that it is unready.
drainDelaySeconds: 5

# The policy lets the nodes reach each other, and "clients" reach HTTP, gRPC and NATS.
# It has an effect only where the network plugin enforces policies.
networkPolicy:
  enabled: true
  # NetworkPolicy peers. Add Prometheus's namespace here too.
  clients:
    - podSelector:
        matchLabels:
          shardwarden-client: "true"

storage:
  size: 2Gi
  # Empty means the default class.
  className: ""

# Needs the Prometheus Operator.
podMonitor:
  enabled: false
  labels: {}
  # Required if enabled: a Secret whose key "token" holds a token with the role read.
  tokenSecretName: ""
  # How Prometheus verifies the nodes, if they have a certificate.
  tlsConfig: {}

clusterDomain: cluster.local

# Further flags of "shardwarden serve", such as --on-store-failure=allow, and the
# variables and files that they need.
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

resources:
  requests:
    cpu: 100m
    memory: 128Mi

podAnnotations: {}
nodeSelector: {}
tolerations: []
# Replaces the default, which prefers a different machine for each node.
affinity: {}
