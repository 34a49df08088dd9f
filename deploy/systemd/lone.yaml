# /etc/shardwarden/shardwarden.yaml for one node that serves the shards of its own
# machine. The keys are the flags of "shardwarden serve --help". Without "redis",
# a restart keeps the registry and forgets intervals and marks.
listen: 127.0.0.1:7400
# Make it with: shardwarden secret new
secret-file: /etc/shardwarden/cluster.secret
