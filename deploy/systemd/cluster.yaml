# /etc/shardwarden/shardwarden.yaml for each of three machines. The keys are the
# flags of "shardwarden serve --help". Only these two differ between machines:
id: node1
advertise: node1.example.net

listen: 0.0.0.0:7400
# The same on every machine. Make it with: shardwarden secret new
secret-file: /etc/shardwarden/cluster.secret
# Without these, shards' tokens cross the network unencrypted.
#tls-cert: /etc/shardwarden/tls.crt
#tls-key: /etc/shardwarden/tls.key

bootstrap-expect: 3
join: [node1.example.net:7400, node2.example.net:7400, node3.example.net:7400]
redis: redis://redis.example.net:6379
